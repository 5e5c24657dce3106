import inspect
from collections.abc import Iterator

import click

from aiops.cli import main
from tools.reference.markdown import names, table


def page() -> Iterator[str]:
    yield "# Command line"
    yield "In a checkout, `./run ARGS` does the same as `aiops ARGS`. Each command has `--help`."
    yield from _commands(click.Context(main, info_name="aiops"))


def _commands(context: click.Context) -> Iterator[str]:
    command = context.command
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _commands(click.Context(command.get_command(context, name), context, name))
        return
    yield f"## {context.command_path}"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        # Click's mark for lines that it must not wrap.
        yield f"```text{paragraph[1:]}\n```" if paragraph[:1] == "\b" else paragraph
    records = (it.get_help_record(context) for it in command.params if isinstance(it, click.Option))
    if options := list(filter(None, records)):
        yield table(
            ["Option", "Meaning"], ((names([it.replace("|", ", ")]), text) for it, text in options)
        )
