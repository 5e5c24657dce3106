from collections.abc import Iterator

from aiops.config.sections import LISTS, SETTINGS
from aiops.config.values import ModelField, editable_fields
from tools.reference.markdown import as_written, names, table

_HEAD = ["Key", "Default", "Meaning"]


def page() -> Iterator[str]:
    yield "# Configuration file"
    yield (
        "These are the sections that "
        "[`aiops apply`](../connect.md#keep-the-configuration-in-a-file) "
        "takes, besides `runbooks`, which is a list of [runbooks](../runbooks.md). The keys of a "
        "connection's or a target's `config` depend on [its kind](integrations.md). `aiops export` "
        "prints the present values. [Policy](../fix.md), [alerts](../alerts.md) and "
        "[paging](../on-call.md) have examples."
    )
    for section, model in SETTINGS.items():
        yield f"## settings.{section}"
        yield table(_HEAD, map(_row, editable_fields(model).values()))
    for section, records in LISTS.items():
        fields = records.fields
        yield f"## {section}"
        yield f"This is a list, and each item is known by its {names(records.key)}."
        yield table(_HEAD, map(_row, fields.values()))
        if further := [key for key in records.keys if key not in fields]:
            yield f"An item also takes {names(further)}."


def _row(field: ModelField) -> tuple[str, str, str]:
    meaning = [field.help_text]
    if field.is_relation:
        other = field.related_model._meta
        many = f"A list of {other.verbose_name_plural}, by name."
        meaning.insert(0, many if field.many_to_many else f"The name of the {other.verbose_name}.")
    elif 0 < len(list(field.choices or ())) < 30:
        meaning.append(f"One of {names(value for value, _ in field.flatchoices)}.")
    default = (
        as_written(field.get_default())
        if field.has_default()
        else ""
        if field.blank
        else "required"
    )
    said = " ".join(map(str, meaning)).strip()
    return f"`{field.name}`", default, said
