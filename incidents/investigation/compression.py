"""Cuts a probe's output down for a model. The evidence itself stays whole.

The probe's arguments have filtered it at the source. Here it is selected by column, path or log
template, and what is still too long is summarised by the cheap model, or else loses the lines
that say least.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import Field

from aiops.connectors.llm import ModelError
from aiops.core.types import JsonObject, Schema
from incidents.evidence.log_templates import MAX_LINE, fold, is_trouble
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Signal
from incidents.investigation.gateway import Gateway

LONGEST_OUTPUT = 2000
_LONGEST_LINE = 500
_LONGEST_SUMMARY = 700
_LONGEST_TO_SUMMARISE = 6000
_LONGEST_VALUE = 200
_CHART_POINTS = 10
_MOST_SERIES = 6
_LIBRARY_FRAME = re.compile(r"^File .*(site|dist)-packages/|^at .*(node_modules/|java\.base/)")
# An exception, a frame of the program's own, or a line that has a time of its own.
_TELLING = re.compile(r"^[\w.]+(: |$)|^File |\d\d:\d\d")
_FIGURES = re.compile(r"[0-9a-f]*\d[0-9a-f.]*")
_INSTRUCTIONS = (
    "Summarise this output of a diagnostic probe for an engineer who is looking for a fault. "
    "Keep exact names, figures and error messages. Add nothing that it does not say."
)


class Summary(Schema):
    summary: str = Field(max_length=_LONGEST_SUMMARY)


def excerpt(evidence: Evidence, select: str = "", gateway: Gateway | None = None) -> JsonObject:
    shown = {
        "id": evidence.pk,
        "probe": evidence.probe,
        "args": evidence.args,
        "kind": evidence.data.get("kind", evidence.signal),
        "about": evidence.component,
        "error": evidence.error,
        "summary": evidence.summary,
        "values": {
            name: _brief(value)
            for name, value in evidence.values.items()
            # The output has those lines.
            if not (name == "text" and evidence.data.get("lines"))
        },
    }
    if evidence.probe == "finding" and evidence.values.get("logged"):
        # Beside logged errors, `holds: false` would read as if the fault had been ruled out.
        shown["values"] = {name: value for name, value in evidence.values.items() if value}
    lines = _lines(evidence, select.strip())
    if not lines and (lines := _lines(evidence, "")):
        shown["note"] = "Nothing matches your select, so it was not applied."
    output = "\n".join(lines)
    if len(output) > LONGEST_OUTPUT and gateway:
        data = {"probe": evidence.probe, "output": output[:_LONGEST_TO_SUMMARISE]}
        with suppress(ModelError):
            reply = gateway.ask(Summary, "summarise a probe", _INSTRUCTIONS, data, "cheap")
            return shown | {"output_summarised": reply.summary}
    return shown | {"output": _fitted(lines) if len(output) > LONGEST_OUTPUT else output}


def without_repeats(excerpts: Iterable[JsonObject]) -> list[JsonObject]:
    """A log that was read several times shows each kind of line once, where it comes first."""
    seen: dict[tuple[str, str], int] = {}
    result = []
    for each in excerpts:
        if each.get("kind") != Signal.LOG or not each.get("output"):
            result.append(each)
            continue
        places = {
            line: seen.setdefault((each["about"], _gist(line)), each["id"])
            for line in each["output"].split("\n")
        }
        lines = [line for line, place in places.items() if place == each["id"]]
        if others := sorted(set(places.values()) - {each["id"]}):
            ids = ", ".join(map(str, others))
            lines.append(f"… {len(places) - len(lines)} lines like those of evidence {ids}")
        result.append(each | {"output": "\n".join(lines)})
    return result


def _gist(line: str) -> str:
    """Short numbers stay, since a status or an error's code tells two lines apart."""
    text = line.partition("] ")[2].partition(" (first ")[0] or line
    return _FIGURES.sub(lambda found: found[0] if len(found[0]) in (3, 4) else "", text)


def _brief(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.4g}")
    return value[:_LONGEST_VALUE] if isinstance(value, str) else value


def _lines(evidence: Evidence, select: str) -> list[str]:
    data = evidence.data
    short = {key: it for key, it in evidence.values.items() if len(str(it)) <= _LONGEST_VALUE}
    rows = [dict(zip(data["columns"], row, strict=False)) for row in data.get("rows", [])[:2]]
    if evidence.probe == "finding" or rows == [short]:
        # The summary and the values say all of it.
        return []
    if evidence.signal == Signal.LOG and not select:
        return _without_frames(data.get("lines", []))
    if evidence.signal == Signal.LOG or data.get("verbatim"):
        # A log's probe has folded it, and knew more of each line than is left now.
        return _matching(data.get("lines", []), select)
    return selected(data, select)


def _without_frames(lines: list[str]) -> list[str]:
    """A stack trace folds into a line for each frame and its source, with the trace's own times."""
    times = {line.rpartition(" (first ")[2] for line in lines if "Traceback (most" in line}

    def is_frame(line: str) -> bool:
        text, _, when = line.partition("] ")[2].rpartition(" (first ")
        return bool(_LIBRARY_FRAME.search(text)) or (when in times and not _TELLING.search(text))

    return [line for line in lines if not is_frame(line)]


def _fitted(lines: list[str]) -> str:
    """Whole lines in their order. A heading and those that speak of an error are the last to go."""
    half = _LONGEST_LINE // 2
    # An error's reason often stands at the end of its line.
    lines = [it if len(it) <= _LONGEST_LINE else f"{it[:half]}…{it[-half:]}" for it in lines]
    kept, room = [], LONGEST_OUTPUT
    for place in sorted(range(len(lines)), key=lambda at: at > 0 and not is_trouble(lines[at])):
        room -= len(lines[place]) + 1
        if room < 0:
            break
        kept.append(place)
    rest = len(lines) - len(kept)
    more = [f"… {rest} more lines; ask again with select"] if rest else []
    return "\n".join([*(lines[place] for place in sorted(kept)), *more])


def selected(data: JsonObject, select: str) -> list[str]:
    if "series" in data:
        lines = _matching([_line_of(series) for series in data["series"]], select)
        rest = len(lines[_MOST_SERIES:])
        return lines[:_MOST_SERIES] + ([f"… {rest} more series"] if rest else [])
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
    """Times are UTC. Of a run of equal values, only the first and the last are given."""
    points = series["points"]
    sampled = points[:: -max(len(points) // _CHART_POINTS, 1)][::-1]
    figures = ["-" if value is None else f"{value:.3g}" for _, value in sampled]
    told = (
        f"{datetime.fromtimestamp(at, UTC):%H:%M:%S}={figures[place]}"
        for place, (at, _) in enumerate(sampled)
        if place in (0, len(sampled) - 1) or len(set(figures[place - 1 : place + 2])) > 1
    )
    return f"{series['label']}: {' '.join(told)}"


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
