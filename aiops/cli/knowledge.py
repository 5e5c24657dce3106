from pathlib import Path

import click

from aiops.core.errors import RefusedError
from aiops.core.roles import COMMAND_LINE
from learning.knowledge import SUFFIXES, add_file


@click.group()
def command() -> None:
    """Manage the knowledge base."""


@command.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def add(paths: tuple[Path, ...]) -> None:
    """Add or update Markdown and text files, or all of them in a folder."""
    failed = False
    for path in map(Path.resolve, paths):
        files = [f for f in path.rglob("*") if f.suffix.lower() in SUFFIXES and f.is_file()]
        if path.is_dir() and not files:
            raise RefusedError(f"{path} holds no {', '.join(SUFFIXES)} file.")
        for file in sorted(files) or [path]:
            name = file.relative_to(path.parent).as_posix()
            try:
                document = add_file(file, name, actor=COMMAND_LINE)
                count = document.chunks.count()
                click.echo(f"{document}: {count} passage{'' if count == 1 else 's'}")
            except (RefusedError, OSError) as error:
                click.echo(error, err=True)
                failed = True
    if failed:
        raise SystemExit(1)
