import click

from aiops.audit import chain
from aiops.commands.audit import KnownHead
from aiops.core.roles import COMMAND_LINE


@click.group()
def command() -> None:
    """Check the audit log."""


@command.command()
@click.option("--head", default="", help="An earlier `aiops audit head`, to detect a cut tail.")
def verify(head: str) -> None:
    """Exit with 0 if the log is whole and agrees with every incident's state."""
    if problems := KnownHead.parse({"head": head}).run(COMMAND_LINE)["problems"]:
        raise click.ClickException("\n".join(problems))
    click.echo("The audit log is whole, and agrees with every incident's state.")


@command.command()
def head() -> None:
    """Print the newest link of the chain. Keep it where this installation cannot write."""
    chain.seal()
    click.echo(chain.head() or "")
