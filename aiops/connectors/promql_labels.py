"""Works out which labels a query's results would have, without running it.

Every comparison is taken to hold, and the two sides of an operator to match.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import re2

from aiops.connectors.promql import (
    Expression,
    Selector,
    Tokens,
    cut,
    split_binary,
    unquoted,
    unwrapped,
)
from aiops.connectors.promql_tokens import Token, tokenize

Labels = Mapping[str, str]
# None stands for a scalar or a string.
_Result = list[Labels] | None

_AGGREGATIONS = {
    *("sum", "min", "max", "avg", "group", "count", "count_values", "stddev", "stdvar", "quantile"),
}
_SCALARS = {"scalar", "time", "pi", "inf", "nan"}


def result_labels(query: str, series_of: Callable[[Selector], Sequence[Labels]]) -> list[Labels]:
    """Empty if the query can give nothing with these series. Raises RefusedError."""
    text, tokens = tokenize(query)
    found = _Reader(text, series_of).labels(tokens)
    return [{}] if found is None else found


class _Reader:
    def __init__(self, text: str, series_of: Callable[[Selector], Sequence[Labels]]) -> None:
        self._text, self._series_of = text, series_of

    def labels(self, tokens: Tokens) -> _Result:
        tokens = unwrapped(tokens)
        left, operator, right = split_binary(tokens)
        if operator:
            between = tokens[len(left) + 1 : len(tokens) - len(right)]
            return _joined(self.labels(left), operator, _label_lists(between), self.labels(right))
        if len(powers := cut(tokens, "^")) > 1:
            return self._first_vector(powers)
        if not tokens or tokens[0].kind in ("number", "string") or tokens[0].word in _SCALARS:
            return None
        if tokens[0].kind == "sign":
            return self.labels(tokens[1:])
        if tokens[0].kind == "(":
            return self.labels(tokens[:1])
        if len(tokens) > 1 and (tokens[1].kind == "(" or tokens[1].word in ("by", "without")):
            return self._call(tokens)
        selector = self._selector(tokens)
        return [{**labels, **_pinned(selector)} for labels in self._series_of(selector)]

    def _selector(self, tokens: Tokens) -> Selector:
        last = tokens[1] if len(tokens) > 1 and tokens[1].kind == "{" else tokens[0]
        found = Expression(self._text[tokens[0].start : last.end]).selectors()
        return found[0] if found else Selector("", {})

    def _first_vector(self, parts: Sequence[Tokens]) -> _Result:
        return next((found for part in parts if (found := self.labels(part)) is not None), None)

    def _call(self, tokens: Tokens) -> _Result:
        name, lists = tokens[0].word, _label_lists(tokens)
        after_name = tokens[1] if tokens[1].kind == "(" else tokens[min(3, len(tokens) - 1)]
        arguments = cut(after_name.inner, ",")
        if name in ("absent", "absent_over_time"):
            inner = unwrapped(arguments[0])
            is_selector = inner and all(it.kind in "{[" for it in inner[1:])
            return [_pinned(self._selector(inner)) if is_selector else {}]
        if (found := self._first_vector(arguments)) is None:
            return [{}]
        texts = [unquoted(it[0]) for it in arguments if len(it) == 1 and it[0].kind == "string"]
        if name in _AGGREGATIONS:
            if "without" in lists:
                return [_without(labels, lists["without"]) for labels in found]
            return [_only(labels, lists.get("by", [])) for labels in found]
        if name == "histogram_quantile":
            return [_without(labels, ["le"]) for labels in found]
        if name == "label_replace" and len(texts) == 4:
            return [_replaced(labels, *texts) for labels in found]
        if name == "label_join" and len(texts) > 2:
            target, glue, *sources = texts
            return [{**it, target: glue.join(it.get(s, "") for s in sources)} for it in found]
        return found


def _joined(left: _Result, operator: str, lists: dict[str, list[str]], right: _Result) -> _Result:
    if left is None or right is None:
        return right if left is None else left
    if operator in ("or", "default"):
        return left + right
    if operator in ("unless", "ifnot"):
        return left
    if not (left and right):
        return []
    if operator in ("and", "if"):
        return left
    for side, many, one in ("group_left", left, right), ("group_right", right, left):
        if side in lists:
            return [{**labels, **_only(one[0], lists[side])} for labels in many]
    if "on" in lists:
        return [_only(labels, lists["on"]) for labels in left]
    return [_without(labels, lists.get("ignoring", [])) for labels in left]


def _label_lists(tokens: Tokens) -> dict[str, list[str]]:
    """By the word before each, such as `by` or `group_left`."""

    def names(group: Token | None) -> list[str]:
        inner = group.inner if group and group.kind == "(" else []
        return [unquoted(it) for it in inner if it.kind != "sign"]

    pairs = zip(tokens, [*tokens[1:], None], strict=False)
    return {word.word: names(group) for word, group in pairs if word.kind == "name"}


def _pinned(selector: Selector) -> Labels:
    return _without({name: it for name, it in selector.pinned.items() if it}, ["__name__"])


def _only(labels: Labels, names: Sequence[str]) -> Labels:
    return {name: value for name, value in labels.items() if name in names}


def _without(labels: Labels, names: Sequence[str]) -> Labels:
    return {name: value for name, value in labels.items() if name not in names}


def _replaced(labels: Labels, target: str, replacement: str, source: str, pattern: str) -> Labels:
    with suppress(re2.error, IndexError):
        if found := re2.fullmatch(pattern, labels.get(source, "")):
            value = re2.sub(r"\$\{?(\d+)\}?", lambda it: found.group(int(it[1])) or "", replacement)
            return {**labels, target: value} if value else _without(labels, [target])
    return labels
