"""Which of several services of one name is meant. Pure."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple, Protocol, TypeVar


class Place(NamedTuple):
    """Where a name is unique. An empty part is one that nobody named."""

    environment: str = ""
    cluster: str = ""
    namespace: str = ""

    def covers(self, other: "Place") -> bool:
        return all(ours in ("", theirs) for ours, theirs in zip(self, other, strict=True))

    def fits(self, other: "Place") -> bool:
        """They differ in no part that both name."""
        return all(a == b or not (a and b) for a, b in zip(self, other, strict=True))

    def agreement(self, other: "Place") -> tuple[int, ...]:
        """How many parts both name alike, and then which: the environment weighs most."""
        environment, cluster, namespace = (
            bool(ours) and ours == theirs for ours, theirs in zip(self, other, strict=True)
        )
        return environment + cluster + namespace, environment, namespace

    def __str__(self) -> str:
        return "/".join(filter(None, self))


ANYWHERE = Place()


class Placed(Protocol):
    @property
    def place(self) -> Place: ...


P = TypeVar("P", bound=Placed)


def by_closeness(namesakes: Iterable[P], place: Place) -> list[list[P]]:
    """Those that fit, in groups that `place` cannot tell apart, the most exact group first."""

    def closeness(each: P) -> tuple[int, ...]:
        return *each.place.agreement(place), each.place.count("")

    fitting = sorted((n for n in namesakes if n.place.fits(place)), key=closeness, reverse=True)
    return [list(group) for _, group in groupby(fitting, closeness)]


def closest(namesakes: Iterable[P], place: Place) -> list[P]:
    return next(iter(by_closeness(namesakes, place)), [])
