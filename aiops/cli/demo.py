import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from aiops import environment
from aiops.core.errors import RefusedError
from aiops.demo.installation import running_demo, suits_a_demo
from aiops.demo.responder import Responder, api_client
from aiops.demo.scenarios import SCENARIOS
from aiops.local.foreground import exit_on_signal, keep_watch


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="Of the console.  [default: 8000]")
@click.option(
    "--check",
    "scenario",
    type=click.Choice(list(SCENARIOS), case_sensitive=False),
    help="Break the shop, play the responder, and exit 0 if the incident ends as it should.",
)
def command(port: int | None, scenario: str | None) -> None:
    """Run the product beside a small shop that you can break."""
    if scenario:
        exit_on_signal(1)
        _check(scenario, port)
    else:
        exit_on_signal(0)
        _show(port or 8000)


def _show(port: int) -> None:
    with _folder(reuse=True) as folder, running_demo(folder, port) as demo:
        click.echo(f"Break the shop at {demo.panel.url}")
        click.echo(f"AIOps is ready at {demo.stack.url} (Ctrl-C stops it).")
        keep_watch(demo.stack.supervisor)


def _check(scenario: str, port: int | None) -> None:
    with _folder(reuse=False) as folder, running_demo(folder, port) as demo:
        token = demo.aiops("token", "add", "demo-responder", "--role", "approver")
        with api_client(demo.stack.url, token) as client:
            responder = Responder(client, click.echo)
            click.echo(f"Playing {scenario} ...")
            started, failure = time.monotonic(), ""
            try:
                SCENARIOS[scenario](demo, responder)
                demo.aiops("audit", "verify")
            except RefusedError as error:
                failure = str(error)
                click.echo(f"Failed: {failure}\n{_complaints(folder)}", err=True)
            seconds = round(time.monotonic() - started, 1)
    outcome = {name: responder.incident.get(name) for name in ("status", "tier", "model_calls")}
    click.echo(json.dumps({"scenario": scenario, "ok": not failure, **outcome, "seconds": seconds}))
    if failure:
        raise click.exceptions.Exit(1)


@contextmanager
def _folder(reuse: bool) -> Iterator[Path]:
    named = environment.data_dir()
    if reuse and os.environ.get("AIOPS_DATA_DIR") and suits_a_demo(named):
        click.echo(f"Starting the demo, with AIOPS_DATA_DIR={named} ...")
        yield named
        return
    with tempfile.TemporaryDirectory(prefix="aiops-demo-", ignore_cleanup_errors=True) as folder:
        click.echo(f"Starting the demo, with AIOPS_DATA_DIR={folder} (removed afterwards) ...")
        yield Path(folder)


def _complaints(folder: Path) -> str:
    """The end of each log that holds a traceback."""
    logs = {path: path.read_text(errors="replace") for path in sorted(folder.glob("logs/*.log"))}
    return "\n".join(
        f"{path.name} ends with:\n{text[-3000:]}"
        for path, text in logs.items()
        if "Traceback" in text
    )
