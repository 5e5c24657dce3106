import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from aiops.core import yamlfile
from aiops.core.errors import RefusedError
from aiops.core.roles import COMMAND_LINE
from learning import knowledge
from learning.drafting.from_document import import_prose
from runbooks import files
from runbooks.json_schema import json_schema
from runbooks.lint import lint_queries

_paths = click.argument(
    "paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)


@click.group()
def command() -> None:
    """Check, import and export runbook files."""


@command.command()
@_paths
def check(paths: tuple[Path, ...]) -> None:
    """Validate runbooks, and print each as a line of JSON. Needs no server."""
    failed = False
    for path in paths:
        # A folder is read as its import would read it, so a name that two files have is found.
        definitions, problems = files.read_files(map(_read, _expanded([path])))
        for definition in definitions:
            click.echo(json.dumps(definition.model_dump(mode="json"), ensure_ascii=False))
            for warning in lint_queries(definition):
                click.echo(f"{definition.name}: warning: {warning}", err=True)
        for problem in problems:
            click.echo(problem, err=True)
            failed = True
    if failed:
        raise SystemExit(1)


@command.command()
def schema() -> None:
    """Print the JSON Schema of a runbook. Needs no server."""
    click.echo(json.dumps(json_schema(), indent=2))


@command.command("import")
@_paths
@click.option("--activate", is_flag=True, help="For YAML that was reviewed in git.")
def import_(paths: tuple[Path, ...], activate: bool) -> None:
    """Put YAML runbooks up for review, and Markdown ones into the knowledge base.

    With a model, a Markdown runbook also becomes a draft. A folder stands for its YAML files.
    """
    prose = [path for path in paths if path.suffix.lower() in knowledge.SUFFIXES and path.is_file()]
    written = [path for path in paths if path not in prose]
    definitions, problems = files.read_files(map(_read, _expanded(written)))
    if problems:
        raise RefusedError("\n".join(["Nothing was imported.", *problems]))
    for version, new in files.import_runbooks(definitions, actor=COMMAND_LINE, activate=activate):
        click.echo(f"{version}: {version.status}{'' if new else ', unchanged'}")
        for remark in files.remarks_on(version):
            click.echo(remark, err=True)
    for path in prose:
        imported = import_prose(path.name, _read(path)[1], actor=COMMAND_LINE)
        draft = imported.version
        outcome = f"{draft}: {draft.status}" if draft else f"No draft: {imported.reason}"
        click.echo(f"{imported.document} is in the knowledge base. {outcome}")


@command.command()
@click.argument("names", nargs=-1)
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write NAME.yaml for each into this folder.",
)
@click.option("--library", is_flag=True, help="Include the shipped runbooks.")
def export(names: tuple[str, ...], folder: Path | None, library: bool) -> None:
    """Print active runbooks as YAML: those named, or all of the site's own."""
    versions = files.exported(names, with_library=library)
    if folder is None:
        click.echo("---\n".join(each.as_yaml() for each in versions), nl=False)
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for each in versions:
            (path := folder / f"{each.runbook}.yaml").write_text(each.as_yaml(), encoding="utf-8")
            click.echo(path)
    except OSError as error:
        raise RefusedError(f"{error.filename}: {error.strerror}") from None


def _expanded(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        inside = [each for each in path.rglob("*") if each.suffix.lower() in files.SUFFIXES]
        if path.is_dir() and not inside:
            raise RefusedError(f"{path} holds no YAML file.")
        yield from sorted(inside) or [path]


def _read(path: Path) -> tuple[str, bytes]:
    """One byte past the limit is enough to refuse a file."""
    try:
        with path.open("rb") as file:
            return str(path), file.read(yamlfile.MAX_BYTES + 1)
    except OSError as error:
        raise RefusedError(f"{path}: {error.strerror}") from None
