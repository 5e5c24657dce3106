"""Takes secrets out of text on its way to a log, a page, a model or the audit trail."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import re2

from aiops.core.redaction import named
from aiops.core.redaction.shapes import SHAPES

MASK = "[redacted]"

# Nearly all text has nothing to mask, and is done with in one pass.
_ROOMY = re2.Options()
_ROOMY.max_mem, _ROOMY.never_capture = 32 << 20, True
_ANY_SHAPE = re2.compile("|".join(f"(?:{shape.pattern})" for shape in SHAPES), _ROOMY)
_ANYTHING = re2.compile(f"(?:{named.NAMED.pattern})|{_ANY_SHAPE.pattern}", _ROOMY)
_WHICH_SHAPES = re2.Set.SearchSet(_ROOMY)
for _shape in SHAPES:
    _WHICH_SHAPES.Add(_shape.pattern)
_WHICH_SHAPES.Compile()


def redact(text: str) -> str:
    """Also replaces what PostgreSQL cannot store: NUL and unpaired surrogates."""
    text = storable(text)
    return _masked_again(text) if len(text) <= _SHORT else _masked(text)


def _masked(text: str) -> str:
    parts, done = [], 0
    for start, end in sorted(secret_spans(text)):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


# The same names, keys and sentences pass again and again.
_SHORT, _masked_again = 300, lru_cache(maxsize=4096)(_masked)


def storable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def secret_spans(text: str) -> list[named.Span]:
    """Of a `storable` text. They may overlap."""
    raw = text.encode()
    if not _ANYTHING.search(raw):
        return []
    spans = list(named.spans(text)) if named.NAMED.search(raw) else []
    if _ANY_SHAPE.search(raw):
        # A set that runs out of memory reports no match.
        found = _WHICH_SHAPES.Match(raw) or range(len(SHAPES))
        spans += [span for number in found for span in SHAPES[number].spans(text)]
    return spans


def redact_json(value: Any, name: str = "") -> Any:
    """`name` is that of the field which holds the value."""
    match value:
        case str():
            text = redact(value)
            return MASK if name and named.names_secret(redact(name), text) else text
        case dict():
            # A variable of a container, a header or a tag: {"name": "DB_PASSWORD", "value": ...}.
            called = value.get("name") or value.get("Name")
            names = dict.fromkeys(("value", "Value"), called) if isinstance(called, str) else {}
            return {
                redact(str(key)): redact_json(item, names.get(key, str(key)))
                for key, item in value.items()
            }
        case list() | tuple():
            return [redact_json(item, _option(value, at) or name) for at, item in enumerate(value)]
    return value


def _option(arguments: Sequence[Any], at: int) -> str:
    """The option whose value stands at this place, if the list is a command's arguments."""
    option = arguments[at - 1] if at else ""
    takes_it = isinstance(option, str) and option.startswith("--") and "=" not in option
    return option if takes_it and not str(arguments[at]).startswith("--") else ""
