"""Who is on call: a pure function of layers, overrides and the time. People are user ids."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from itertools import count, pairwise
from zoneinfo import ZoneInfo

from incidents.oncall.restrictions import Restriction

_INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True)
class Span:
    """From `start` until just before `end`."""

    start: datetime
    end: datetime
    user: int


@dataclass(frozen=True)
class Cover(Span):
    """An override. It takes the place of one person or, without `replaces`, of everybody."""

    replaces: int | None = None


@dataclass(frozen=True)
class Shift:
    """A time in which the same people are on call. With nobody, it is a gap."""

    start: datetime
    end: datetime
    users: frozenset[int]
    overridden: bool = False


@dataclass(frozen=True)
class Turns:
    """A rotation. Its shifts are measured on the wall clock, so hand-overs keep their time."""

    users: Sequence[int]
    starts_at: datetime
    shift: timedelta
    zone: ZoneInfo
    ends_at: datetime | None = None
    restrictions: Sequence[Restriction] = ()

    def spans(self, start: datetime, end: datetime) -> Iterator[Span]:
        start, end = max(start, self.starts_at), min(end, self.ends_at or end)
        if self.users and start < end:
            for opens, closes in self._open_hours(start, end):
                yield from self._turns(max(opens, start), min(closes, end))

    def _open_hours(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
        if not self.restrictions:
            yield start, end
        # Yesterday's hours can reach into today.
        first = datetime.combine(_wall(start, self.zone), time()) - timedelta(days=1)
        for days in range((end - start).days + 4):
            midnight = first + timedelta(days=days)
            for hours in self.restrictions:
                if midnight.weekday() in hours.days:
                    opens, closes = midnight + hours.start, midnight + hours.end
                    yield _moment(opens, self.zone), _moment(closes, self.zone)

    def _turns(self, start: datetime, end: datetime) -> Iterator[Span]:
        first = _wall(self.starts_at, self.zone)
        for turn in count(max((_wall(start, self.zone) - first) // self.shift, 0)):
            if start >= end:
                return
            hand_over = _moment(first + (turn + 1) * self.shift, self.zone)
            if hand_over > start:
                yield Span(start, min(hand_over, end), self.users[turn % len(self.users)])
                start = hand_over


def resolve(
    layers: Sequence[Sequence[Span]], overrides: Sequence[Cover], start: datetime, end: datetime
) -> list[Shift]:
    """Shifts that fill the time without overlap.

    The last layer that has somebody counts. Overrides are then applied, the oldest first.
    """
    every = [*(span for layer in layers for span in layer), *overrides]
    inner = {edge for span in every for edge in (span.start, span.end) if start < edge < end}
    edges = sorted({start, end} | inner) if start < end else []
    slots = [Shift(begin, finish, frozenset()) for begin, finish in pairwise(edges)]

    def within(span: Span) -> range:
        return range(bisect_left(edges, span.start), min(bisect_left(edges, span.end), len(slots)))

    for layer in layers:
        staffed: dict[int, set[int]] = {}
        for span in layer:
            for index in within(span):
                staffed.setdefault(index, set()).add(span.user)
        for index, users in staffed.items():
            slots[index] = replace(slots[index], users=frozenset(users))
    for cover in overrides:
        for index in within(cover):
            slots[index] = _covered(slots[index], cover)
    return _joined(slots)


def spans_of(shifts: Sequence[Shift]) -> list[Span]:
    """Each person's unbroken times on call, in the order in which they begin."""
    spans: list[Span] = []
    latest: dict[int, int] = {}
    for shift in shifts:
        for user in sorted(shift.users):
            if user in latest and spans[latest[user]].end == shift.start:
                spans[latest[user]] = replace(spans[latest[user]], end=shift.end)
            else:
                latest[user] = len(spans)
                spans.append(Span(shift.start, shift.end, user))
    return spans


def instant(at: datetime) -> tuple[datetime, datetime]:
    """The start and the end that ask about one moment."""
    return at, at + _INSTANT


def _covered(slot: Shift, cover: Cover) -> Shift:
    if cover.replaces is None:
        return replace(slot, users=frozenset([cover.user]), overridden=True)
    if cover.replaces in slot.users:
        return replace(slot, users=slot.users - {cover.replaces} | {cover.user}, overridden=True)
    return slot


def _joined(slots: list[Shift]) -> list[Shift]:
    shifts: list[Shift] = []
    for slot in slots:
        if shifts and (shifts[-1].users, shifts[-1].overridden) == (slot.users, slot.overridden):
            shifts[-1] = replace(shifts[-1], end=slot.end)
        else:
            shifts.append(slot)
    return shifts


def _wall(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def _moment(wall: datetime, zone: ZoneInfo) -> datetime:
    """When the clock first shows this time or, if it skips it, when it jumps past."""
    late, early = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if late <= early:
        return late
    early = early.replace(microsecond=0)
    seconds = range(int((late - early).total_seconds()) + 1)
    jump = bisect_left(seconds, wall, key=lambda n: _wall(early + timedelta(seconds=n), zone))
    return early + timedelta(seconds=jump)
