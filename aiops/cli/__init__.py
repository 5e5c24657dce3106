"""The `aiops` command. Each subcommand is a module, imported only when it is used."""

import os
import secrets
from contextlib import suppress
from importlib import import_module
from typing import Any

import click
import django
from django.conf import settings
from django.db.backends.signals import connection_created
from django.db.utils import OperationalError, ProgrammingError

from aiops import environment
from aiops.core import language
from aiops.core.errors import RefusedError

# Each is the `command` of the module of its name, or of the one given below.
_COMMANDS = (
    *("access", "admin", "apply", "ask", "audit", "backup", "chat", "connect", "demo", "diagnose"),
    *("doctor", "download", "eval", "export", "import", "knowledge", "migrate", "rank", "restore"),
    *("rotate", "runbook", "scheduler", "source", "token", "up", "web", "worker", "write-key"),
)
_MODULES = {"eval": "evaluate", "import": "legacy_import", "write-key": "write_key"}
# These start servers of their own, or need none, so Django is not set up for them.
_STANDALONE = {"backup", "demo", "migrate", "rank", "restore", "rotate", "up", "web", "write-key"}
# These read only what they are given, also where no data folder can be made, as in CI.
_KEYLESS = (["runbook", "check"], ["runbook", "schema"], ["diagnose"])


def _learn_site_language(**_: Any) -> None:
    """For what a command records. Some never connect, and some find no tables yet."""
    with suppress(ProgrammingError):
        language.refresh()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if any(args[: len(it)] == it for it in _KEYLESS) and not settings.configured:
            os.environ["AIOPS_SECRET_KEY"] = secrets.token_urlsafe()
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if cmd_name not in _STANDALONE:
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
            django.setup()
            connection_created.connect(_learn_site_language)
        return import_module(f"aiops.cli.{_MODULES.get(cmd_name, cmd_name)}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RefusedError as error:
            raise click.ClickException(str(error)) from error
        except OperationalError as error:
            raise click.ClickException(environment.database_advice(error)) from error


@click.group(cls=_Commands)
@click.version_option(package_name="aiops")
def main() -> None:
    """From alerts to a root cause, a verified fix and a runbook."""
