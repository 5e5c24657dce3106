import json
from pathlib import Path

import click

from aiops.core.yamlfile import FileError
from runbooks.schema import read_definitions


@click.group()
def command() -> None:
    """Work with runbook files."""


@command.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
def check(files: tuple[Path, ...]) -> None:
    """Validate runbooks, and print each as a line of JSON. Needs no server."""
    failed = False
    for path in files:
        try:
            for definition in read_definitions(path.read_bytes(), str(path)):
                click.echo(json.dumps(definition.model_dump(mode="json"), ensure_ascii=False))
        except FileError as error:
            click.echo(error, err=True)
            failed = True
    if failed:
        raise SystemExit(1)
