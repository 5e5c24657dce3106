import click

from aiops import environment
from aiops.local.foreground import exit_on_signal, keep_watch
from aiops.local.ports import LOOPBACK
from aiops.local.stack import running_stack


@click.command()
@click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
def command(host: str, port: int) -> None:
    """Run the whole product in the foreground."""
    exit_on_signal(0)
    folder = environment.data_dir()
    click.echo(f"Starting, with data and logs in {folder} ...")
    with running_stack(folder, host, port) as stack:
        click.echo(f"AIOps is ready at {stack.public_url} (Ctrl-C stops it).")
        keep_watch(stack.supervisor)
