"""Reads YAML that people write, and says on which line it is wrong.

PyYAML parses, and gives the positions. ruamel.yaml is slower and would need all of these hooks
too: it reads the commit 1234e56 and the mode 0755 as numbers, and limits no alias.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import yaml
from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

from aiops.core.errors import RefusedError
from aiops.core.field_errors import cause

MAX_BYTES = 2_000_000
MAX_DEPTH = 30
# These two are counted over the whole file, with aliases expanded. Keys count too.
MAX_NODES = 200_000
MAX_CHARACTERS = 5_000_000
# A site's configuration may be so many times larger: it comes from an admin, at the command line.
CONFIGURATION_SCALE = 10

_NO_BREAK = re.compile(r"(-|[\w-]+:)?[\u00a0\u202f\u3000]|[\w-]+[\u00a0\u202f]:")

Path = Sequence[str | int]
Model = TypeVar("Model", bound=BaseModel)


class FileError(RefusedError):
    """Each line of the message is `file:line: cause`."""

    def __init__(self, name: str, *problems: tuple[int, str]) -> None:
        super().__init__("\n".join(f"{name}:{line}: {cause}" for line, cause in problems))
        self.problems = problems


class _Loader(yaml.SafeLoader):
    """Dates and 22:00 stay text, for the schema to read; `no` and `on` can be names."""

    yaml_implicit_resolvers = {
        first: [(tag, form) for tag, form in forms if not tag.endswith(("timestamp", "value"))]
        for first, forms in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    # What is read is stored as JSON, which has none of these.
    yaml_constructors = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if not str(tag).endswith(("binary", "set", "timestamp", "omap", "pairs"))
    }
    depth = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        old_boolean = tag.endswith("bool") and value.lower() not in ("true", "false")
        old_number = tag.endswith(("int", "float")) and (
            ":" in value or (value.startswith("0") and value[1:2].isdigit())
        )
        return self.DEFAULT_SCALAR_TAG if old_boolean or old_number else tag

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _problem(
                _("nested more than %(max_depth)s levels deep") % {"max_depth": MAX_DEPTH},
                self.get_mark(),
            )
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def fetch_plain(self) -> None:
        """Where a key can start, YAML would read a key with a no-break space as a piece of text."""
        if self.allow_simple_key and _NO_BREAK.match(self.prefix(100)):
            raise _problem(_("this line has a no-break space; type a plain space"), self.get_mark())
        super().fetch_plain()

    def scan_flow_scalar(self, style: Any) -> Any:
        try:
            token = super().scan_flow_scalar(style)
            # JSON writes an emoji as two escapes, which this joins. Half of a pair raises.
            token.value = token.value.encode("utf-16", "surrogatepass").decode("utf-16")
            if "\0" not in token.value:
                return token
        except (ValueError, OverflowError):
            pass
        raise _problem(_("an escape here names no character of text"), self.get_mark())

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
            if not isinstance(value, int | float) or math.isfinite(value):
                return value
        except (ValueError, LookupError, TypeError, OverflowError):
            pass
        problem = _("this cannot be read as %(kind)s; quote it if it is text")
        raise _problem(problem % {"kind": node.tag.rpartition(":")[2]}, node.start_mark)


@dataclass(frozen=True)
class Document:
    name: str
    data: Any
    root: yaml.Node

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise self.errors(error) from None

    def errors(self, error: ValidationError, under: Path = ()) -> FileError:
        problems = error.errors(include_input=False)[:20]
        found = [self.error([*under, *each["loc"]], reworded(each)) for each in problems]
        return FileError(self.name, *dict.fromkeys(each.problems[0] for each in found))

    def error(self, path: Path, message: str) -> FileError:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        prefix = f"{where.lstrip('.')}: " if where else ""
        return FileError(self.name, (self.line(path), f"{prefix}{message}"))

    def line(self, path: Path) -> int:
        node, mark = self.root, self.root.start_mark
        for step in path:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if str(key.value).lower() == str(step).lower():
                        node, mark = value, key.start_mark
            elif isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
                node = node.value[step]
                mark = node.start_mark
        return mark.line + 1


def load(content: bytes, name: str, scale: int = 1) -> Document:
    """The one document in `content`. `scale` multiplies the limits on its size."""
    first, *others = load_all(content, name, scale)
    if others:
        raise others[0].error([], _("a second document starts here; the file must hold one"))
    return first


def load_all(content: bytes, name: str, scale: int = 1) -> list[Document]:
    if len(content) > MAX_BYTES * scale:
        raise FileError(name, (1, _("the file is larger than %s bytes") % f"{MAX_BYTES * scale:,}"))
    documents = []
    size: Counter[str] = Counter()
    try:
        _count_quickly(content, scale)
        loader = _Loader(content)
        while loader.check_node():
            root = loader.get_node()
            assert root is not None
            _check_tree(root, size, scale)
            if (data := loader.construct_document(root)) is not None:
                documents.append(Document(name, data, root))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FileError(name, _slip(content, line) or (line, str(error.problem))) from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise FileError(name, (line, _("not UTF-8 text (%s)") % error.reason)) from None
    if not documents:
        raise FileError(name, (1, _("the file is empty")))
    return documents


def dump(data: Any) -> str:
    return yaml.safe_dump(data, allow_unicode=True, sort_keys=False, width=100)


def _slip(content: bytes, line: int) -> tuple[int, str] | None:
    """What pasting leaves behind on this line or the one before, which YAML words obscurely."""
    start = max(line - 2, 0)
    for number, text in enumerate(content.splitlines()[start:line], start=start + 1):
        if text.startswith(b"```"):
            return number, _("this is a Markdown code fence; remove it")
        if text.lstrip(b" ").startswith(b"\t"):
            return number, _("this line is indented with a tab; indent it with spaces")
        if ":\u00a0".encode() in text:
            return number, _("a no-break space follows the colon; type a plain space")
        if re.search(rb"\bop: +[>!]", text):
            return number, _("put the comparison in quotes; YAML reads > and ! as its own signs")
    return None


def _count_quickly(content: bytes, scale: int) -> None:
    """libyaml finds too many values ten times sooner. The loader words all else better."""
    nodes = depth = 0
    with suppress(yaml.scanner.ScannerError, yaml.parser.ParserError, yaml.reader.ReaderError):
        for event in yaml.parse(content, yaml.CSafeLoader):
            nodes += isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                return
            if nodes > MAX_NODES * scale:
                raise _too_much(event.start_mark, scale)


def _too_much(mark: Any, scale: int) -> yaml.MarkedYAMLError:
    problem = _("over %(values)s values or %(levels)s levels, with aliases expanded")
    return _problem(problem % {"values": f"{MAX_NODES * scale:,}", "levels": MAX_DEPTH}, mark)


def _check_tree(root: yaml.Node, size: Counter[str], scale: int) -> None:
    pending = [(root, 1)]
    while pending:
        node, depth = pending.pop()
        size["nodes"] += 1
        size["characters"] += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if size["nodes"] > MAX_NODES * scale or depth > MAX_DEPTH:
            raise _too_much(node.start_mark, scale)
        if size["characters"] > MAX_CHARACTERS * scale:
            problem = _("over %(most)s characters, with aliases expanded")
            raise _problem(problem % {"most": f"{MAX_CHARACTERS * scale:,}"}, node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            pending.extend((item, depth + 1) for item in node.value)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _problem(_("a key must be plain text; quote the value"), key.start_mark)
                if key.value in seen:
                    raise _problem(_("%(key)s is given twice") % {"key": key.value}, key.start_mark)
                seen.add(key.value)
                pending += (key, depth + 1), (value, depth + 1)


def _problem(message: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=mark)


def reworded(problem: Any) -> str:
    return {
        "extra_forbidden": _("not a known key"),
        "missing": _("required, but missing"),
        "model_type": _("expected keys and values here"),
    }.get(problem["type"], cause(problem))
