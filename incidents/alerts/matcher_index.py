"""Finds which of many lists of matchers an alert matches, at about the cost of trying one.

A set of lists is a number, with a bit for each. Each label's value rules some out.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from operator import or_
from typing import Any

import re2

from incidents.alerts.matchers import SENT_AS, Matcher, Matchers

_REMEMBERED = 8192
_ROOMY = re2.Options()
_ROOMY.max_mem, _ROOMY.never_capture, _ROOMY.log_errors = 32 << 20, True, False


class MatcherIndex:
    def __init__(self, lists: Sequence[Matchers]) -> None:
        self._everything = (1 << len(lists)) - 1
        # A list's second matcher on a label is in a second column, and so on.
        columns: dict[tuple[str, int], dict[Matcher, int]] = defaultdict(lambda: defaultdict(int))
        for place, matchers in enumerate(lists):
            seen: Counter[str] = Counter()
            for matcher in matchers:
                columns[matcher.name, seen[matcher.name]][matcher] |= 1 << place
                seen[matcher.name] += 1
        self._columns: dict[str, list[_Column]] = {}
        for (name, _), users in columns.items():
            self._columns.setdefault(name, []).append(_Column(users))
        self._if_empty = {name: self._rule_out(name, "", None) for name in self._columns}
        self._ruled_out = lru_cache(_REMEMBERED)(self._rule_out)
        self._start = lru_cache(_REMEMBERED)(self._start_with)

    def matching(self, labels: Mapping[str, str]) -> int:
        left, names = self._start(tuple(labels))
        for name, sent_as in names:
            if not left:
                break
            left &= ~self._ruled_out(name, labels.get(name, ""), labels.get(sent_as))
        return left

    def _start_with(self, present: tuple[str, ...]) -> tuple[int, list[tuple[str, str]]]:
        """The lists that no missing label rules out, and the labels that are left to look at."""
        given = {*present, *(name.removeprefix(SENT_AS) for name in present)}
        missing = (lists for name, lists in self._if_empty.items() if name not in given)
        names = [(name, SENT_AS + name) for name in self._columns if name in given]
        return self._everything & ~reduce(or_, missing, 0), names

    def _rule_out(self, name: str, value: str, sent: str | None) -> int:
        ruled_out = 0
        for column in self._columns[name]:
            fitting = column.fitting(value) | (column.fitting(sent) if sent else 0)
            ruled_out |= fitting ^ column.positive
        return ruled_out


class _Column:
    """Matchers on one label, each with the lists that have it. No list has two of them."""

    def __init__(self, users: Mapping[Matcher, int]) -> None:
        self.positive = 0
        self._values: dict[str, int] = defaultdict(int)
        self._patterns: list[tuple[Matcher, int]] = []
        for matcher, lists in users.items():
            self.positive |= 0 if matcher.operator.startswith("!") else lists
            if "~" in matcher.operator:
                self._patterns.append((matcher, lists))
            else:
                self._values[matcher.value] |= lists
        self._set = _compiled([it.value for it, _ in self._patterns]) if self._patterns else None

    def fitting(self, value: str) -> int:
        """The lists whose matcher has this value, or a pattern for it."""
        found = self._values.get(value, 0)
        if self._set and (numbers := self._set.Match(value)):
            return reduce(or_, (self._patterns[n - 1][1] for n in numbers if n), found)
        return reduce(or_, (lists for it, lists in self._patterns if it.fits(value)), found)


def _compiled(patterns: list[str]) -> Any:
    """A set that runs out of memory reports no match, so its first pattern matches anything."""
    with suppress(re2.error):
        together = re2.Set.FullMatchSet(_ROOMY)
        for pattern in ("(?s).*", *patterns):
            together.Add(pattern)
        together.Compile()
        return together
    return None


def positions(lists: int) -> Iterator[int]:
    """The lowest first."""
    while lists:
        lowest = lists & -lists
        yield lowest.bit_length() - 1
        lists ^= lowest
