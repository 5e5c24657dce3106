"""Compares three states of a form: as it was opened, as it was sent, and as it would open now."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.forms.formsets import BaseFormSet
from django.http import QueryDict
from django.utils.crypto import salted_hmac
from django.utils.datastructures import MultiValueDict

# A digest of each input's value, by its name within the form.
Digests = dict[str, str]
# Those of a form, or of each row of a formset by the row's id.
Shown = dict[str, Digests]
Part = forms.BaseForm | BaseFormSet[Any]
_UNSEEN = "(replaces)"


@dataclass
class Merge:
    """What was sent, with the others' changes wherever the sender changed nothing."""

    data: QueryDict
    is_stale: bool = False
    # Where both made a change: the label, and the value that is stored now.
    clashes: list[tuple[str, str]] = field(default_factory=list)


def shown_in(part: Part, query: QueryDict) -> Shown:
    """The stored values in a form. What the address has filled in is not stored."""
    if isinstance(part, BaseFormSet):
        return {_row_id(row, n): _digests(row, query) for n, row in enumerate(part.initial_forms)}
    digests = {} if getattr(part, "only_suggests", False) else _digests(part, query)
    return {"": digests} if digests else {}


def merge_into(merge: Merge, part: Part, opened: Shown, sent: QueryDict) -> None:
    if isinstance(part, BaseFormSet):
        _merge_rows(merge, part, opened, sent)
    else:
        _merge_form(merge, part, opened.get("", {}), sent, part.prefix)


def _merge_form(
    merge: Merge, form: forms.BaseForm, opened: Digests, sent: QueryDict, sent_prefix: str | None
) -> None:
    if _UNSEEN in opened and opened[_UNSEEN] != _digest([str(getattr(form, "replaces", ""))]):
        merge.is_stale = True
    for bound, name, widget, stored in _inputs(form):
        mine = _as_sent(widget, sent, f"{sent_prefix}-{name}" if sent_prefix else name)
        if opened.get(name) in (None, _digest(stored)) or _digest(mine) == _digest(stored):
            continue
        merge.is_stale = True
        if _digest(mine) == opened[name]:
            merge.data.setlist(form.add_prefix(name), stored)
        else:
            merge.clashes.append((str(bound.label), _readable(widget, stored)))


def _merge_rows(merge: Merge, rows: BaseFormSet[Any], opened: Shown, sent: QueryDict) -> None:
    """The rows that are stored now come first, then those that only the sender has."""
    total = sent.get(rows.add_prefix("TOTAL_FORMS"), "")
    count = min(int(total[:9]) if total.isdecimal() else 0, rows.absolute_max)
    sent_as = {row_id: rows.add_prefix(n) for n, row_id in enumerate(opened)}
    cells: dict[str, dict[str, list[str]]] = {rows.add_prefix(n): {} for n in range(count)}
    for key, values in sent.lists():
        prefix, _dash, name = key.rpartition("-")
        if prefix in cells:
            cells[prefix][name] = values
            del merge.data[key]

    def put(prefix: str, values: dict[str, list[str]]) -> None:
        for name, value in values.items():
            merge.data.setlist(f"{prefix}-{name}", value)

    stored = {_row_id(row, n): row for n, row in enumerate(rows.initial_forms)}
    merge.is_stale |= list(stored) != list(opened)
    for row_id, row in stored.items():
        if row_id in opened:
            put(row.prefix, cells.pop(sent_as[row_id], {}))
            _merge_form(merge, row, opened[row_id], sent, sent_as[row_id])
        else:
            put(row.prefix, {name: value for _, name, _, value in _inputs(row)})
    widgets = {name: widget for _, name, widget, _ in _inputs(rows.empty_form)}
    for row_id in opened.keys() - stored.keys():
        prefix = sent_as[row_id]
        edited = any(
            _digest(_as_sent(widgets[name], sent, f"{prefix}-{name}")) != digest
            for name, digest in opened[row_id].items()
            if name in widgets
        )
        # Somebody has removed it. It comes back as a new row only if work on it would be lost.
        if edited and "DELETE" not in cells.get(prefix, {}):
            cells.get(prefix, {}).pop(_id_name(rows.empty_form), None)
        else:
            cells.pop(prefix, None)
    for number, added in enumerate(cells.values(), len(stored)):
        put(rows.add_prefix(number), added)
    merge.data[rows.add_prefix("INITIAL_FORMS")] = str(len(stored))
    merge.data[rows.add_prefix("TOTAL_FORMS")] = str(len(stored) + len(cells))


def _id_name(row: forms.BaseForm) -> str:
    return row.instance._meta.pk.name if isinstance(row, forms.ModelForm) else ""


def _row_id(row: forms.BaseForm, number: int) -> str:
    return str(row.instance.pk if isinstance(row, forms.ModelForm) else number)


def _digests(form: forms.BaseForm, query: QueryDict) -> Digests:
    digests = {
        name: _digest(value)
        for bound, name, _widget, value in _inputs(form)
        if bound.name in form.initial and bound.html_name not in query
    }
    if (unseen := getattr(form, "replaces", None)) is not None:
        digests[_UNSEEN] = _digest([str(unseen)])
    return digests


def _inputs(form: forms.BaseForm) -> Iterator[tuple[forms.BoundField, str, Any, list[str]]]:
    """Each input's field, name and widget, and what a browser would send if it were left alone."""
    for bound in form:
        if bound.field.disabled or bound.field.widget.needs_multipart_form:
            continue
        # The admin wraps the widget of a relation.
        widget: Any = getattr(bound.field.widget, "widget", bound.field.widget)
        value = bound.field.prepare_value(bound.initial)
        if isinstance(widget, forms.MultiWidget):
            values: Any = value if isinstance(value, list) else widget.decompress(value)
            for suffix, each, it in zip(widget.widgets_names, widget.widgets, values, strict=False):  # type: ignore[attr-defined]
                yield bound, bound.name + suffix, each, _as_shown(each, it)
        else:
            yield bound, bound.name, widget, _as_shown(widget, value)


def _as_shown(widget: Any, value: Any) -> list[str]:
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if widget.check_test(value) else []
    shown = widget.format_value(value)
    return [str(it) for it in (shown if isinstance(shown, list) else [shown]) if it is not None]


def _as_sent(widget: Any, sent: QueryDict, name: str) -> list[str]:
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if widget.value_from_datadict(sent, MultiValueDict(), name) else []
    return sent.getlist(name)


def _digest(values: list[str]) -> str:
    plain = sorted(filter(None, (value.replace("\r\n", "\n").strip() for value in values)))
    return salted_hmac("form input", json.dumps(plain), algorithm="sha256").hexdigest()[:12]


def _readable(widget: Any, values: list[str]) -> str:
    names = {str(value): str(label) for value, label in getattr(widget, "choices", ())}
    return ", ".join(names.get(value, value) for value in values) or "–"
