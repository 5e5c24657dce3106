"""What `aiops diagnose` prints."""

import json
from collections.abc import Iterator, Sequence

import click

from aiops.cli.terminal import plain, wrapped
from aiops.core.types import JsonObject

_MOST_LINES = 8
_MOST_NAMES = 30


def as_json(report: JsonObject) -> str:
    return json.dumps(report, indent=2, ensure_ascii=False)


def as_text(report: JsonObject, name: str) -> str:
    blocks = [list(_cause(number, it)) for number, it in enumerate(report["causes"], 1)]
    if not blocks:
        verdict = f"Nothing is wrong with {name}" if name else "Nothing is wrong"
        blocks.append([click.style(plain(f"{verdict}, as far as could be read."), fg="green")])
    well = report["healthy"]
    more = f" and {len(well) - _MOST_NAMES} more" if len(well) > _MOST_NAMES else ""
    blocks += [
        list(_section("Also noticed", report["also_noticed"])),
        list(_section("No sign holds on", [", ".join(well[:_MOST_NAMES]) + more] if well else [])),
        list(_section("Not read", report["unread"])),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _cause(number: int, cause: JsonObject) -> Iterator[str]:
    sure = "confirmed" if cause["confirmed"] else "likely"
    title = f"{cause['failure_mode']} ({sure})" if cause["failure_mode"] else "cause not found"
    where = "/".join(filter(None, [cause["cluster"], cause["namespace"], cause["component"]]))
    heading = plain(f"{number}. {where}: {title}" if where else f"{number}. {title}")
    yield click.style(heading, fg="red" if cause["confirmed"] else "yellow", bold=True)
    yield wrapped(cause["summary"], "   ")
    for label, lines in (
        ("Breaks", cause["breaks"]),
        ("Alerts", [", ".join(cause["alerts"])]),
        ("Evidence", cause["evidence"]),
        ("Next", [cause["advice"]]),
    ):
        for place, line in enumerate(_few([it for it in lines if it])):
            yield wrapped(line, f"   {'' if place else f'{label}:':<10}")


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield click.style(f"{title}:", bold=True)
        yield from (wrapped(line, "   ") for line in _few(lines))


def _few(lines: Sequence[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], *([f"And {rest} more: see --json."] if rest > 0 else [])]
