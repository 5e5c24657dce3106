import os

import click

from aiops.local.launch import PYTHON_MODULE, python_path
from aiops.local.ports import LOOPBACK
from aiops.local.stack import web_command


@click.command()
@click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
def command(host: str, port: int) -> None:
    """Run the web server alone: webhooks, the API and the console."""
    argv = PYTHON_MODULE + web_command(host, port)
    os.execve(argv[0], argv, os.environ | python_path())
