"""Which service and operation adds the time, or first returns the error. Pure."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import comb
from statistics import median
from typing import NamedTuple

from aiops.connectors.traces import Span, Trace
from incidents.evidence.traces import trees
from incidents.evidence.traces.trees import Hop, Node

# Fewer requests than this show nothing, neither what is usual nor what is wrong.
FEWEST = 3
# A slow request takes this many times the usual, and this many seconds longer.
_SLOW_FACTOR, _SLOW_SECONDS = 1.5, 0.05
# It also lies this many median deviations out, so that an uneven operation is not always slow.
_SLOW_DEVIATIONS = 5
_CHANCE = 0.01
# Of outliers, which have no total to be a share of: so many, and so many times those before.
_FEWEST_OUTLIERS, _OUTLIER_FACTOR = 5, 4


class Fault(StrEnum):
    # The operation itself.
    FAILS = "fails"
    SLOW = "slow"
    # A call, with no error in the service that it goes to, or no span from there at all.
    CALL_FAILS = "call fails"
    SLOW_CALL = "slow call"
    # The time lies between a call and its answer.
    DELAYED = "delayed"
    # The operation is as fast as ever, and done more often for each request.
    REPEATED = "repeated"


@dataclass(frozen=True)
class Sample:
    # As they came, so that shares mean something.
    traces: Sequence[Trace] = ()
    # Searched for because they failed or were slow, in windows of equal length.
    outliers: Sequence[Trace] = ()


@dataclass(frozen=True)
class Culprit:
    fault: Fault
    service: str
    # The span, and the request that it is in, of one typical trace.
    node: Node
    request: Node
    # The requests that it spoils, and how many were read; 0 if they were searched for.
    count: int
    total: int
    # For each request: the time that it adds, and how often it is done now and was before.
    added_seconds: float = 0
    times: float = 0
    usual_times: float = 0

    @property
    def fails(self) -> bool:
        return self.fault in (Fault.FAILS, Fault.CALL_FAILS)


@dataclass(frozen=True)
class Comparison:
    service: str
    # How many of its requests were read from before, and from since.
    normal: int
    total: int
    failed: int
    # None if too few of them have earlier ones to be compared with.
    slow: int | None
    # The one of failures, and then that of slowness.
    culprits: list[Culprit]
    calls: frozenset[tuple[str, str]]
    # No request that is faster than this is slow. 0 if nothing tells.
    slow_from: float


@dataclass
class _Usual:
    """Of the good requests for one operation."""

    slow_from: float
    seconds: dict[Hop, float]
    times: dict[Hop, float]


class _Case(NamedTuple):
    """A request, and the span that spoils it."""

    added: float
    node: Node
    request: Node


_Blame = Callable[[Node], Iterable[_Case]]


def compare(
    service: str, before: Sample, during: Sample, admits: Callable[[Span], bool] = lambda span: True
) -> Comparison:
    """Of the service's own requests and all beneath them. `admits` keeps out its namesakes'."""
    parts = (before.traces, during.traces, before.outliers, during.outliers)
    nodes = [[node for trace in part for node in trees.nodes_of(trace)] for part in parts]
    requests = [
        [it for it in part if trees.is_request(it, service) and admits(it.span)] for part in nodes
    ]
    beneath = [node for part in requests for request in part for node in request.walk()]
    trees.name_callees(beneath)
    earlier, recent, odd_earlier, odd_recent = requests
    good = [it for it in earlier if not it.span.failed]
    usual = _usual(good)
    tolerated = {node.step for it in good for node in it.walk() if node.span.failed}

    def of_failure(request: Node) -> Iterator[_Case]:
        if request.span.failed:
            yield _Case(0, trees.first_error(request, tolerated), request)

    def of_swallowed_error(request: Node) -> Iterator[_Case]:
        origins = (trees.first_error(it, tolerated) for it in request.walk() if it.span.failed)
        yield from {it.step: _Case(0, it, request) for it in origins}.values()

    def of_slowness(request: Node) -> Iterator[_Case]:
        if _is_slow(request, usual):
            yield _slowest(request, usual[request.step])

    def culprit(blame: _Blame) -> Culprit | None:
        cases, total = _risen(blame, earlier, recent), len(recent)
        if not cases:
            cases, total = _new_outliers(blame, odd_earlier, odd_recent), 0
        return _culprit(cases, total, usual if blame is of_slowness else None) if cases else None

    # Good requests have errors in them too, so those count only against a known past.
    failing = culprit(of_failure) or (culprit(of_swallowed_error) if usual else None)
    comparable = sum(it.step in usual for it in recent)
    return Comparison(
        service,
        normal=len(earlier),
        total=len(recent),
        failed=sum(it.span.failed for it in recent),
        slow=sum(_is_slow(it, usual) for it in recent) if comparable >= FEWEST else None,
        culprits=list(filter(None, [failing, culprit(of_slowness)])),
        calls=frozenset((it.span.service, callee) for it, callee in trees.calls_in(beneath)),
        slow_from=max((it.slow_from for it in usual.values()), default=0),
    )


def _usual(good: Iterable[Node]) -> dict[Hop, _Usual]:
    """By operation, so that more calls of one that was always slow are no slowness."""
    by_step = defaultdict(list)
    for request in good:
        by_step[request.step].append(request)
    found = {}
    for step, requests in by_step.items():
        if len(requests) >= FEWEST:
            middle = median(it.span.seconds for it in requests)
            deviation = median(abs(it.span.seconds - middle) for it in requests)
            margin = max(_SLOW_SECONDS, _SLOW_DEVIATIONS * deviation)
            found[step] = _Usual(
                max(_SLOW_FACTOR * middle, middle + margin),
                _medians([trees.seconds_by_step(trees.own_seconds(it)) for it in requests]),
                _medians([dict(trees.times_by_step(it)) for it in requests]),
            )
    return found


def _medians(rows: Sequence[dict[Hop, float]]) -> dict[Hop, float]:
    steps = {step for row in rows for step in row}
    return {step: median(row.get(step, 0) for row in rows) for step in steps}


def _is_slow(request: Node, usual: dict[Hop, _Usual]) -> bool:
    return request.step in usual and request.span.seconds > usual[request.step].slow_from


def _slowest(request: Node, usual: _Usual) -> _Case:
    """Not the step that takes longest, but the one that has grown most."""
    own = trees.own_seconds(request)
    added, step = max(
        (seconds - usual.seconds.get(step, 0), step)
        for step, seconds in trees.seconds_by_step(own).items()
    )
    node = max((it for it in own if it.step == step), key=lambda it: own[it])
    return _Case(added, node, request)


def _tally(blame: _Blame, requests: Iterable[Node]) -> dict[Hop, list[_Case]]:
    found = defaultdict(list)
    for request in requests:
        for case in blame(request):
            found[case.node.step].append(case)
    return found


def _risen(blame: _Blame, earlier: Sequence[Node], recent: Sequence[Node]) -> list[_Case]:
    """Those of the step that spoils the most requests, of the steps that spoil more than before."""
    old = _tally(blame, earlier)
    risen = (
        cases
        for step, cases in _tally(blame, recent).items()
        if len(cases) >= FEWEST
        and _is_more(len(cases), len(recent), len(old.get(step, ())), len(earlier))
    )
    return max(risen, key=len, default=[])


def _is_more(now: int, of_now: int, then: int, of_then: int) -> bool:
    """By Fisher's exact test. With no past to speak of, whatever fails is news."""
    if of_then < FEWEST:
        return True
    both = now + then
    as_many = sum(comb(of_now, n) * comb(of_then, both - n) for n in range(now, both + 1))
    return as_many / comb(of_now + of_then, both) < _CHANCE


def _new_outliers(blame: _Blame, earlier: Sequence[Node], recent: Sequence[Node]) -> list[_Case]:
    old = _tally(blame, earlier)
    new = (
        cases
        for step, cases in _tally(blame, recent).items()
        if len(cases) >= max(_FEWEST_OUTLIERS, _OUTLIER_FACTOR * len(old.get(step, ())))
    )
    return max(new, key=len, default=[])


def _culprit(cases: list[_Case], total: int, usual: dict[Hop, _Usual] | None) -> Culprit:
    """`usual` is given if they are slow, and not if they fail."""
    added, node, request = sorted(cases, key=lambda it: it.added)[len(cases) // 2]
    # A database may have no spans but its callers', filed under its own name.
    is_call = node.is_call and node.callee != node.span.service
    service = node.callee or node.span.service
    if usual is None:
        fault = Fault.CALL_FAILS if is_call else Fault.FAILS
        return Culprit(fault, service, node, request, len(cases), total)
    times, before = trees.times_by_step(request)[node.step], usual[request.step]
    usual_times, usual_seconds = (it.get(node.step, 0) for it in (before.times, before.seconds))
    fault = (Fault.DELAYED if node.answer else Fault.SLOW_CALL) if is_call else Fault.SLOW
    if times >= max(2 * usual_times, usual_times + FEWEST) and (
        not usual_seconds
        or (added + usual_seconds) / times < 2 * usual_seconds / max(usual_times, 1)
    ):
        fault, service = Fault.REPEATED, _repeater(node, request, before)
    return Culprit(fault, service, node, request, len(cases), total, added, times, usual_times)


def _repeater(node: Node, request: Node, usual: _Usual) -> str:
    """The service of the nearest span above that is not repeated itself."""
    times = trees.times_by_step(request)
    steady = (
        it for it in node.ancestors() if times[it.step] < 2 * max(usual.times.get(it.step, 0), 1)
    )
    return next(steady, request).span.service
