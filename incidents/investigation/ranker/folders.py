"""Reads recorded cases. docs/diagnosis.md describes the files."""

import csv
import gzip
import io
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, TypeAdapter, ValidationError

from aiops.core.errors import RefusedError, describe
from incidents.investigation.ranker.case import (
    Case,
    Floats,
    LogLine,
    Series,
    ServiceChange,
    onset_before,
)

MOST_BYTES = 256 * 2**20
_NO_SAMPLE = {"", "null", "none", "na", "n/a", "#n/a", "-"}

# Unix seconds or milliseconds, or ISO 8601, which is UTC unless it says otherwise.
_Time = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]
_TIME: TypeAdapter[datetime] = TypeAdapter(_Time)


class _Record(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)


class _Alert(_Record):
    service: str
    metric: str | None = None
    time: _Time


class _Change(_Record):
    time: _Time
    service: str
    summary: str = "a change"


class _Description(_Record):
    alert: _Alert
    edges: list[tuple[str, str]] | None = None
    changes: list[_Change] | None = None


class _Line(_Record):
    time: _Time
    service: str
    level: str | None = None
    message: str | None = None


def case_folders(folder: Path) -> list[Path]:
    """`folder` itself if it is a case, else the cases in it."""

    def is_case(path: Path) -> bool:
        return any(_find(path, name) for name in ("case.json", "metrics.csv"))

    found = [folder] if is_case(folder) else sorted(filter(is_case, folder.iterdir()))
    if not found:
        raise RefusedError(f"{folder} has no case.json, and no folder in it has one.")
    return found


def read_case(folder: Path) -> Case:
    with _reading(folder, "case.json") as text:
        described = _Description.model_validate_json(text)
    with _reading(folder, "metrics.csv") as text:
        times, series, values = _metrics(text)
    logs = []
    if _find(folder, "logs.jsonl"):
        with _reading(folder, "logs.jsonl") as text:
            logs = list(_logs(text))
    step = float(np.median(np.diff(np.unique(times)))) if times[0] < times[-1] else 0
    return Case(
        alert_service=described.alert.service,
        alert_metric=described.alert.metric or "",
        onset=onset_before(described.alert.time.timestamp(), step, times[0]),
        times=times,
        series=series,
        values=values,
        calls=described.edges or [],
        logs=logs,
        changes=[
            ServiceChange(c.time.timestamp(), c.service, c.summary) for c in described.changes or []
        ],
    )


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / f"{name}.gz", folder / name) if path.is_file()), None)


@contextmanager
def _reading(folder: Path, name: str) -> Iterator[str]:
    """Gives the file's text, and puts its name to whatever is wrong with it."""
    path = _find(folder, name)
    if path is None:
        raise RefusedError(f"{folder} has no {name} or {name}.gz.")
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ValueError(f"it holds more than {MOST_BYTES // 2**20} MiB")
        yield content.decode("utf-8-sig")
    except ValidationError as error:
        raise RefusedError(f"{path}: {describe(error)}") from None
    except UnicodeDecodeError:
        raise RefusedError(f"{path}: it is not UTF-8 text") from None
    except (ValueError, OSError, EOFError, zlib.error, csv.Error) as error:
        raise RefusedError(f"{path}: {error}") from None


def _metrics(text: str) -> tuple[Floats, list[Series], Floats]:
    reader = csv.reader(io.StringIO(text, newline=""))
    rows = (row for row in reader if any(map(str.strip, row)))
    header = [name.strip() for name in next(rows, [""])]
    # A spreadsheet can leave empty columns at the end.
    while len(header) > 1 and not header[-1]:
        header.pop()
    if header[0].lower() != "time":
        raise ValueError("the first column must be named time, with commas between columns")
    series = [Series(*map(str.strip, name.rpartition("|")[::2])) for name in header[1:]]
    for name, named in zip(header[1:], series, strict=True):
        if not all(named):
            raise ValueError(f"the column {name!r} is not named service|metric")
    times, table = [], []
    for row in rows:
        with _at_line(reader.line_num):
            if len(row) < len(header) or any(map(str.strip, row[len(header) :])):
                raise ValueError(f"{len(row)} cells, where the header has {len(header)}")
            times.append(_TIME.validate_python(row[0].strip()).timestamp())
            table.append(np.array([_number(cell) for cell in row[1 : len(header)]]))
    if not times:
        raise ValueError("it has no rows")
    order = np.argsort(times, kind="stable")
    values = np.array(table)[order]
    return np.array(times)[order], series, np.where(np.isfinite(values), values, np.nan)


def _number(cell: str) -> float:
    return math.nan if cell.strip().lower() in _NO_SAMPLE else float(cell)


def _logs(text: str) -> Iterator[LogLine]:
    for number, written in enumerate(text.split("\n"), start=1):
        if written.strip():
            with _at_line(number):
                line = _Line.model_validate_json(written)
            yield LogLine(line.time.timestamp(), line.service, line.level or "", line.message or "")


@contextmanager
def _at_line(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        cause = describe(error) if isinstance(error, ValidationError) else str(error)[:200]
        raise ValueError(f"line {number}: {cause}") from None
