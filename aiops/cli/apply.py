from typing import BinaryIO

import click

from aiops.config.apply import apply_document
from aiops.core import yamlfile
from aiops.core.roles import COMMAND_LINE


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
def command(file: BinaryIO, dry_run: bool) -> None:
    """Set connections, catalogue, routes, runbooks and policy from a YAML file."""
    scale = yamlfile.CONFIGURATION_SCALE
    document = yamlfile.load(file.read(yamlfile.MAX_BYTES * scale + 1), file.name, scale)
    applied = apply_document(document, actor=COMMAND_LINE, dry_run=dry_run)
    for change in applied.changes:
        click.echo(change)
    for reason in applied.skipped:
        click.echo(f"! {reason}")
    for source, token in applied.tokens.items():
        click.echo(f"The token of source {source}, shown only now: {token}")
    count = f"{len(applied.changes)} change{'' if len(applied.changes) == 1 else 's'}"
    click.echo(f"{count} would be made." if dry_run else f"{count} made.")
