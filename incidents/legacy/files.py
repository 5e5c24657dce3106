"""Turns a CSV or JSON file into numbered rows of text under our own column names."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from aiops.core.errors import RefusedError
from aiops.core.text import as_typed
from incidents.catalog.resource import RESOURCE_PARTS

LARGEST_FILE = 100 * 2**20
_HEADER_WITHIN = 20

# Where a file has several names for one column, the first listed is read.
_COLUMNS = {
    "id": "externalid key issuekey incidentid incidentnumber number id tinyid ticketid 编号",
    # A pager's export has nothing but a description or a message.
    "title": "title summary shortdescription subject name incidenttitle incidentname 标题 "
    "message description",
    "description": "description details 描述",
    "status": "status state incidentstate incidentstatus currentstatus 状态",
    "severity": "severity priority priorityname urgency 级别 优先级",
    "team": "team assignmentgroup teamname teams 团队",
    "created_at": "createdat created openedat opened startedat createdon createdatdate "
    "createddate createdtime creationdate openedon syscreatedon starttime reportedat 创建时间",
    "resolved_at": "resolvedat resolved closedat closed endedat resolvedon resolveddate "
    "resolutiondate resolvedtime solvedat closedon closeddate closedtime endtime 解决时间",
} | {part: part for part in RESOURCE_PARTS}
_COLUMNS["service"] += " servicename businessservice affectedservice impactedservice 服务"
_COLUMNS["host"] += " hostname"
# Exports fill in one or another: an urgency and no priority, or a closing time and no resolve.
_ANY_OF = ("severity", "resolved_at", "service")


@dataclass
class Row:
    # As "line 7" or "item 3".
    place: str
    values: dict[str, str] = field(default_factory=dict)
    unread_columns: list[str] = field(default_factory=list)
    problem: str = ""


def read_rows(content: bytes, encoding: str) -> list[Row]:
    if len(content) > LARGEST_FILE:
        raise RefusedError(f"The file is over {LARGEST_FILE // 2**20} MB: split it.")
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise RefusedError(
            f"The file cannot be decoded ({error}). Save it as UTF-8, or give its --encoding."
        ) from None
    if not text.strip():
        raise RefusedError("The file is empty.")
    return list(_json_rows(text) if _starts_json(text) else _csv_rows(text))


def _starts_json(text: str) -> bool:
    return text.lstrip().startswith(("[", "{"))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _own_names(names: list[str]) -> dict[str, int]:
    """Where each of our columns is among `names`."""
    plain = list(map(_plain, names))
    found = {}
    for column, spellings in _COLUMNS.items():
        if spelling := next((each for each in spellings.split() if each in plain), None):
            if plain.count(spelling) > 1:
                raise RefusedError(f"The column {spelling!r} is there twice: remove one.")
            found[column] = plain.index(spelling)
    if "title" in found and found["title"] == found.get("description"):
        del found["description"]
    return found


@lru_cache(maxsize=64)
def _places(names: tuple[str, ...], column: str) -> list[int]:
    plain = list(map(_plain, names))
    return [plain.index(each) for each in _COLUMNS[column].split() if each in plain]


def _row(place: str, names: list[str], columns: dict[str, int], cells: list[str]) -> Row:
    unread = [n for at, n in enumerate(names) if at not in columns.values() and cells[at].strip()]
    values = {column: _tidy(column, cells[at]) for column, at in columns.items()}
    for column in _ANY_OF:
        if not values.get(column):
            others = (cells[at] for at in _places(tuple(names), column))
            values[column] = _tidy(column, next((cell for cell in others if cell.strip()), ""))
    return Row(place, values, unread)


def _tidy(column: str, cell: str) -> str:
    """Undo what spreadsheets and terminals do to a value, so that a saved copy adds nothing."""
    text = as_typed(cell).strip()
    if column in ("status", "severity"):
        text = unicodedata.normalize("NFKC", text)
    return re.sub(r"^(\d+)\.0$", r"\1", text) if column in ("id", "severity") else text


def _json_rows(text: str) -> Iterator[Row]:
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"The file is not valid JSON: {error}") from None
    if isinstance(items, dict):
        lists = [items[key] for key in items if _plain(key) in ("incidents", "results", "data")]
        items = lists[0] if lists else [items]
    if not isinstance(items, list):
        raise RefusedError("The file must hold a list of incidents.")
    for number, item in enumerate(items, 1):
        if isinstance(item, dict):
            names = list(item)
            yield _row(f"item {number}", names, _own_names(names), list(map(_text, item.values())))
        else:
            yield Row(f"item {number}", problem="it is not an object")


def _text(value: Any) -> str:
    """Exports give a service or a team as an object with a name."""
    if isinstance(value, dict):
        value = value.get("name") or value.get("summary") or value
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _csv_rows(text: str) -> Iterator[Row]:
    csv.field_size_limit(LARGEST_FILE)
    lines = list(io.StringIO(text, newline=None))
    skipped, delimiter, names = _find_header(lines)
    columns = _own_names(names)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    start = skipped + 1
    try:
        for cells in reader:
            place, start = f"line {start}", skipped + reader.line_num + 1
            if not "".join(cells).strip() or cells == names:
                continue
            if "".join(cells[len(names) :]).strip():
                yield Row(
                    place, problem=f"it has too many cells; quote any that hold {delimiter!r}"
                )
            else:
                yield _row(place, names, columns, cells + [""] * (len(names) - len(cells)))
    except csv.Error as error:
        yield Row(f"line {start}", problem=f"its quotes do not pair up ({error})")


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Spreadsheets put a title above the header, and choose the delimiter by locale."""
    candidates = [
        (skipped, delimiter, names)
        for skipped, line in enumerate(lines[:_HEADER_WITHIN])
        for delimiter in ",;\t|"
        for names in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        if set(map(_plain, names)) & set(_COLUMNS["title"].split())
    ]
    _refuse_wrapping(lines[: candidates[0][0] if candidates else _HEADER_WITHIN], bool(candidates))
    if not candidates:
        raise RefusedError("The file has no header row with a 'title' column.")
    known = set(" ".join(_COLUMNS.values()).split())
    return max(
        candidates, key=lambda each: (len(known & set(map(_plain, each[2]))), len(each[2]) > 1)
    )


def _refuse_wrapping(above: list[str], has_header: bool) -> None:
    """What pasting puts around a file. A closing fence would be read as one more incident."""
    for number, line in enumerate(above, 1):
        if line.lstrip().startswith("```"):
            raise RefusedError(f"line {number}: this is a Markdown code fence; remove both fences.")
        if not has_header and _starts_json(line):
            raise RefusedError(f"line {number}: JSON starts here; remove what is above it.")
