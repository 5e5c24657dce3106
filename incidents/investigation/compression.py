"""Cuts a probe's output down for a model. The evidence itself stays whole.

The probe's arguments have filtered it at the source. Here it is selected by column, path or log
template, and what is still too long is summarised by the cheap model, or else cut off.
"""

import json
from contextlib import suppress

from pydantic import Field

from aiops.connectors.llm import ModelError
from aiops.core.types import JsonObject, Schema
from incidents.evidence.log_templates import MAX_LINE, fold
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Signal
from incidents.investigation.gateway import Gateway

LONGEST_OUTPUT = 700
_LONGEST_TO_SUMMARISE = 6000
_LONGEST_VALUE = 200
_CHART_POINTS = 8
_INSTRUCTIONS = (
    "Summarise this output of a diagnostic probe for an engineer who is looking for a fault. "
    "Keep exact names, figures and error messages. Add nothing that it does not say."
)


class Summary(Schema):
    summary: str = Field(max_length=LONGEST_OUTPUT)


def excerpt(evidence: Evidence, select: str = "", gateway: Gateway | None = None) -> JsonObject:
    shown = {
        "id": evidence.pk,
        "probe": evidence.probe,
        "args": evidence.args,
        "about": evidence.component,
        "error": evidence.error,
        "summary": evidence.summary,
        "values": {
            name: value[:_LONGEST_VALUE] if isinstance(value, str) else value
            for name, value in evidence.values.items()
        },
    }
    if evidence.signal == Signal.LOG:
        # Its probe has folded it, and knew more of each line than is left now.
        output = "\n".join(_matching(evidence.data.get("lines", []), select.strip()))
    else:
        output = "\n".join(selected(evidence.data, select.strip()))
    if len(output) > LONGEST_OUTPUT and gateway:
        data = {"probe": evidence.probe, "output": output[:_LONGEST_TO_SUMMARISE]}
        with suppress(ModelError):
            reply = gateway.ask(Summary, "summarise a probe", _INSTRUCTIONS, data, "cheap")
            return shown | {"output_summarised": reply.summary}
    if len(output) > LONGEST_OUTPUT:
        output = f"{output[:LONGEST_OUTPUT]}… ({len(output)} characters; narrow it with select)"
    return shown | {"output": output}


def selected(data: JsonObject, select: str) -> list[str]:
    if "series" in data:
        return _matching([_line_of(series) for series in data["series"]], select)
    if "rows" in data:
        names, wanted = data["columns"], [name.strip() for name in select.split(",")]
        if set(wanted) <= set(names):
            places, select = [names.index(name) for name in wanted], ""
        else:
            places = list(range(len(names)))
        header, *rows = (" | ".join(str(r[i]) for i in places) for r in (names, *data["rows"]))
        return [header, *_matching(rows, select)] if rows else []
    lines = data.get("lines", [])
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        part = json.loads("\n".join(lines))
        for key in filter(None, select.removeprefix("$").split(".")):
            part = part[int(key) if isinstance(part, list) else key]
        return [json.dumps(part, ensure_ascii=False, separators=(",", ":"))]
    return _folded(_matching(lines, select))


def _line_of(series: JsonObject) -> str:
    points = series["points"]
    sampled = points[:: -max(len(points) // _CHART_POINTS, 1)][::-1]
    figures = " ".join("-" if value is None else f"{value:.3g}" for _, value in sampled)
    return f"{series['label']}: {figures}"


def _matching(lines: list[str], select: str) -> list[str]:
    return [line for line in lines if select.casefold() in line.casefold()]


def _folded(lines: list[str]) -> list[str]:
    """The first line of each template, with how many there are like it."""
    templates = {t.example: t for t in fold(((None, line) for line in lines), 0, likeness=1)}
    return [
        f"{line} (x{found.count}){found.ranges}" if found.count > 1 else line
        for line in lines
        if (found := templates.pop(line[:MAX_LINE].strip(), None))
    ]
