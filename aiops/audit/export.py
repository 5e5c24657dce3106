"""The audit trail as files, a line at a time."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.audit.search import AuditSearch
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role

COLUMNS = [field.attname for field in AuditEntry._meta.concrete_fields if field.editable]
FORMATS = {"csv": "text/csv", "jsonl": "application/jsonl"}


def download(search: AuditSearch, suffix: str, *, actor: Actor) -> StreamingHttpResponse:
    """All that the search finds, oldest first. Who took what is itself on the record."""
    actor.require(Role.ADMIN)
    asked = {name: str(value) for name, value in search.form.cleaned_data.items() if value}
    summary = recorded("Exported audit entries")
    trail.record(trail.Kind.CONFIGURATION, "audit_exported", actor, summary, context=asked)
    return StreamingHttpResponse(
        as_csv(search.qs) if suffix == "csv" else as_json_lines(search.qs),
        content_type=f"{FORMATS[suffix]}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="audit.{suffix}"'},
    )


def as_json_lines(entries: QuerySet[AuditEntry]) -> Iterator[str]:
    for entry in entries.order_by("pk").values(*COLUMNS).iterator():
        yield _json(entry) + "\n"


def as_csv(entries: QuerySet[AuditEntry]) -> Iterator[str]:
    # Without the byte order mark, Excel garbles all that is not ASCII.
    yield "\ufeff" + _line(COLUMNS)
    for entry in entries.order_by("pk").values_list(*COLUMNS).iterator():
        yield _line(map(_cell, entry))


def _cell(value: Any) -> str:
    if value is None:
        return ""
    text = _json(value) if isinstance(value, dict | list) else str(value)
    # A spreadsheet would run these as formulas.
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text


def _line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()


def _json(value: Any) -> str:
    return json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False)
