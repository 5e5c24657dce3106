"""What the editor's forms do to a runbook, which may be half written and need not be valid."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from aiops.core import yamlfile
from aiops.core.errors import RefusedError, describe
from aiops.core.types import JsonObject
from incidents.evidence.checks import Check
from incidents.evidence.probes import PROBES
from remediation.actions import catalogue
from runbooks.parameters import Parameter
from runbooks.schema import Definition, Detect, Diagnose, RunbookStep

MAX_EDITS = 2000

# Keys and positions, joined by dots. A position also names a parameter, whose name can change.
Path = Annotated[str, Field(pattern=r"^[a-z_]+(\.(\w+)){0,24}$", max_length=300)]
InputKind = Literal["text", "lines", "scalar", "mapping", "name"]
# An empty field means "not given", so a value that is the empty text needs a spelling.
EMPTY_TEXT = '""'

# Without its key, a step would be of no kind.
_KEPT_WHEN_EMPTY = ("action", "human", "probe")
_BLANK: dict[str, Any] = {
    "check": lambda: {"probe": ""},
    "action": lambda: {"action": ""},
    "sequence": lambda: {"sequence": []},
    "parallel": lambda: {"parallel": []},
    "condition": lambda: {"condition": {"probe": ""}, "then": []},
    "human": lambda: {"human": ""},
}


class Set(BaseModel):
    op: Literal["set"]
    path: Path
    kind: InputKind
    text: str

    def apply(self, data: JsonObject) -> str:
        *above, key = self.path.split(".")
        parent = _descend(data, above, dict)
        if self.kind == "name":
            _rename(parent, _key(parent, key), self.text.strip())
            return self.path
        value = _value(self.kind, self.text)
        if value == "" and key not in _KEPT_WHEN_EMPTY:
            parent.pop(key, None)
        else:
            parent[key] = "" if (self.kind, value) == ("scalar", EMPTY_TEXT) else value
        if key in ("probe", "action"):
            _keep_what_still_fits(parent, key)
        return self.path


class Add(BaseModel):
    op: Literal["add"]
    path: Path
    kind: Literal["check", "action", "sequence", "parallel", "condition", "human", "parameter"]

    def apply(self, data: JsonObject) -> str:
        if self.kind == "parameter":
            items = _descend(data, self.path.split("."), dict)
            items[_unused("value", items)] = {}
        else:
            items = _descend(data, self.path.split("."), list)
            items.append(_BLANK[self.kind]())
        return f"{self.path}.{len(items) - 1}"


class Remove(BaseModel):
    op: Literal["remove"]
    path: Path

    def apply(self, data: JsonObject) -> str:
        *above, position = self.path.split(".")
        items = _descend(data, above, None)
        del items[_key(items, position)]
        return ".".join(above)


class Move(BaseModel):
    op: Literal["move"]
    path: Path
    into: Path
    # It goes before the item that has this position now, or else last.
    index: int = Field(ge=0, lt=2**31)

    def apply(self, data: JsonObject) -> str:
        if f"{self.into}.".startswith(f"{self.path}."):
            raise RefusedError(_("A step cannot be moved into itself."))
        *above, position = self.path.split(".")
        source, target = _descend(data, above, list), _descend(data, self.into.split("."), list)
        old = int(position)
        item = source.pop(old)
        target.insert(self.index - (source is target and old < self.index), item)
        return _path_of(item, data) or self.into


_EDITS: TypeAdapter[list[Set | Add | Remove | Move]] = TypeAdapter(
    Annotated[
        list[Annotated[Set | Add | Remove | Move, Field(discriminator="op")]],
        Field(max_length=MAX_EDITS),
    ]
)


def apply_edits(data: JsonObject, edits_as_json: str) -> str:
    """Change `data`, and return the path of what was changed last; empty if nothing was."""
    last = ""
    try:
        for edit in _EDITS.validate_json(edits_as_json):
            last = edit.apply(data)
    except ValidationError as error:
        raise RefusedError(describe(error)) from None
    except (LookupError, TypeError, ValueError):
        raise RefusedError(_("That part is no longer in the runbook.")) from None
    return last


def tidied(item: Any) -> Any:
    """With keys in the schema's order, and without the empty ones that edits leave behind."""
    if isinstance(item, list):
        return [tidied(each) for each in item]
    if not isinstance(item, dict):
        return item
    schemas = (Definition, Detect, Diagnose, Check, RunbookStep, Parameter)
    order = next((it.model_fields for it in schemas if item.keys() <= it.model_fields.keys()), item)
    return {
        key: item[key] if key == "args" else tidied(item[key])
        for key in order
        if key in item and not (key in ("args", "parameters") and item[key] == {})
    }


def _descend(data: JsonObject, steps: list[str], wanted: type | None) -> Any:
    """The list or mapping at a path. What is missing on the way is made."""
    node: Any = data
    for depth, step in enumerate(steps, start=1):
        key = _key(node, step)
        child = node[key] if isinstance(node, list) else node.get(key)
        kind = wanted if depth == len(steps) else None
        if not isinstance(child, kind or (dict, list)):
            child = node[key] = (kind or dict)()
        node = child
    return node


def _key(node: Any, step: str) -> Any:
    if isinstance(node, list):
        return int(step)
    return list(node)[int(step)] if step.isdecimal() else step


def _value(kind: InputKind, text: str) -> Any:
    """Text that does not parse stays as typed, for the schema to say what is wrong with it."""
    text = text.strip()
    if kind == "lines" and text:
        return [line.strip() for line in text.splitlines() if line.strip()]
    if kind == "scalar":
        with suppress(ValueError):
            if isinstance(value := from_json(text, allow_inf_nan=False), int | float):
                return value
    if kind == "mapping":
        with suppress(RefusedError):
            if isinstance(value := yamlfile.load(text.encode(), "").data, dict):
                return value
    return text


def _keep_what_still_fits(item: JsonObject, key: str) -> None:
    """After another probe or action is chosen."""
    chosen: Any = (PROBES if key == "probe" else catalogue()).get(item[key])
    if chosen and isinstance(args := item.get("args"), dict):
        item["args"] = {name: value for name, value in args.items() if name in chosen.model_fields}
    if chosen and key == "probe" and str(item.get("field")) not in chosen.gives:
        item.pop("field", None)


def _rename(mapping: JsonObject, old: str, new: str) -> None:
    new = _unused(new, mapping.keys() - {old})
    renamed = {new if name == old else name: value for name, value in mapping.items()}
    mapping.clear()
    mapping.update(renamed)


def _unused(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name


def _path_of(wanted: Any, node: Any, path: str = "") -> str:
    if node is wanted:
        return path.removeprefix(".")
    if not isinstance(node, dict | list):
        return ""
    children = node.items() if isinstance(node, dict) else enumerate(node)
    return next(filter(None, (_path_of(wanted, it, f"{path}.{key}") for key, it in children)), "")
