"""Takes a PromQL expression apart: which series it reads, and what an alert's rule compares."""

import re
from dataclasses import dataclass
from typing import Any

import promql_parser as syntax
from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError

MAX_LENGTH = 4000
# The parser recurses once for each operator or bracket, in native code.
_MAX_PARTS = 300

_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#[^\n]*""")
_COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}


@dataclass(frozen=True)
class Selector:
    text: str
    # The labels that it pins with `=`.
    pinned: dict[str, str]

    @property
    def metric(self) -> str:
        return self.text.partition("{")[0] or self.pinned.get("__name__", "")


@dataclass(frozen=True)
class Measure:
    """What a rule watches: an expression that has a value whether or not the rule fires."""

    text: str
    threshold: float | None = None


class Expression:
    def __init__(self, text: str) -> None:
        # The parser prints strings without their escapes, so it is given numbers in their place.
        self._strings: list[str] = []
        bare = _STRING_OR_COMMENT.sub(self._set_aside, text)
        if len(re.findall(r"[-+*/%^(<>]|[=!]=|\b(?:and|or|unless|atan2)\b", bare)) > _MAX_PARTS:
            raise RefusedError(
                _("The query has over %(max_parts)s operators and brackets.")
                % {"max_parts": _MAX_PARTS}
            )
        try:
            self._root = syntax.parse(bare)
        except ValueError as error:
            raise RefusedError(_("The query is not PromQL: %(error)s") % {"error": error}) from None

    def selectors(self) -> list[Selector]:
        """Those that read the present: one with an offset is old on purpose."""
        found = {
            self._text(node): {
                matcher.name: self._text(f'"{matcher.value}"')[1:-1]
                for matcher in node.matchers.matchers
                if matcher.op == syntax.MatchOp.Equal
            }
            for node in _selectors(self._root)
        }
        return [Selector(text, pinned) for text, pinned in found.items()]

    def measures(self) -> list[Measure]:
        """One for each alternative of the rule."""
        return self._measures(self._root)

    def _measures(self, node: Any) -> list[Measure]:
        node = _unwrapped(node)
        if isinstance(node, syntax.Call) and node.func.name in ("absent", "absent_over_time"):
            argument = node.args[0]
            if isinstance(argument, syntax.MatrixSelector):
                argument = argument.vector_selector
            return [Measure(inner.text) for inner in self._measures(argument)]
        if not isinstance(node, syntax.BinaryExpr):
            return [Measure(self._text(node))]
        operator = str(node.op)
        if operator == "or":
            return self._measures(node.lhs) + self._measures(node.rhs)
        if operator in ("and", "unless"):
            return self._measures(node.lhs)
        if operator not in _COMPARISONS or (node.modifier and node.modifier.return_bool):
            return [Measure(self._with_zero(node))]
        watched, limit = (
            (node.rhs, node.lhs) if _constant(node.lhs) is not None else (node.lhs, node.rhs)
        )
        return [Measure(inner.text, _constant(limit)) for inner in self._measures(watched)]

    def _with_zero(self, node: Any) -> str:
        """A share of one metric is 0, not unknown, when there is traffic and no error series."""
        text, ratio = self._text(node), node
        if str(node.op) == "*":
            ratio = _unwrapped(node.rhs if _constant(node.lhs) is not None else node.lhs)
        if not isinstance(ratio, syntax.BinaryExpr) or str(ratio.op) != "/":
            return text
        names = [{found.name for found in _selectors(side)} for side in (ratio.lhs, ratio.rhs)]
        if len(names[0]) != 1 or names[0] != names[1]:
            return text
        return f"({text}) or 0 * (({self._text(ratio.rhs)}) > 0)"

    def _set_aside(self, found: re.Match[str]) -> str:
        if found[0].startswith("#"):
            return ""
        self._strings.append(found[0])
        return f'"s{len(self._strings) - 1}"'

    def _text(self, node: Any) -> str:
        return re.sub(r'"s(\d+)"', lambda found: self._strings[int(found[1])], str(node))


def _unwrapped(node: Any) -> Any:
    while isinstance(node, syntax.ParenExpr):
        node = node.expr
    return node


def _constant(node: Any) -> float | None:
    node = _unwrapped(node)
    if isinstance(node, syntax.NumberLiteral):
        return node.val
    if isinstance(node, syntax.BinaryExpr):
        left, right = _constant(node.lhs), _constant(node.rhs)
        if left is not None and right:
            results = {"*": left * right, "/": left / right, "+": left + right, "-": left - right}
            return results.get(str(node.op))
    return None


def _selectors(root: Any) -> list[Any]:
    found = []

    def visit(node: Any) -> None:
        selector = node.vector_selector if isinstance(node, syntax.MatrixSelector) else node
        if isinstance(selector, syntax.VectorSelector) and not (selector.offset or selector.at):
            found.append(selector)

    syntax.walk(root, visit)
    return found
