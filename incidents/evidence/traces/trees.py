"""A request as a tree of spans: where its time goes, and where its error begins. Pure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from aiops.connectors.traces import Span, Trace
from incidents.evidence.log_templates import template_of

# Seconds by which a span may seem to outlast the start of the one that follows it.
_OVERLAP = 0.001


class Hop(NamedTuple):
    """What is alike from one request to the next."""

    service: str
    operation: str
    # Of a call: the service that it goes to or, if that is not known, its address.
    to: str = ""


@dataclass(eq=False)
class Node:
    span: Span
    trace_id: str
    # On its parent's clock.
    start: float
    parent: "Node | None" = field(default=None, repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    # The service that it calls, if it is a call and anything tells.
    callee: str = ""

    @property
    def end(self) -> float:
        return self.start + self.span.seconds

    @property
    def is_call(self) -> bool:
        return self.span.kind == "client"

    @property
    def step(self) -> Hop:
        to = (self.callee or self.span.address) if self.is_call else ""
        return Hop(self.span.service, template_of(self.span.operation), to)

    @property
    def answer(self) -> "Node | None":
        """The other service's side of a call."""
        return next((it for it in self.children if it.span.service != self.span.service), None)

    def awaited(self) -> list["Node"]:
        """Not the work that it only set off, such as a queue's."""
        return [it for it in self.children if it.span.kind != "consumer" and it.start <= self.end]

    def walk(self) -> Iterator["Node"]:
        """Itself and all that it waited for, each before its children."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.awaited())

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def nodes_of(trace: Trace) -> list[Node]:
    """A span whose parent was lost is a root. Spans that are each other's parents are dropped."""
    spans = {span.id: span for span in trace.spans}
    below = defaultdict(list)
    for span in sorted(spans.values(), key=lambda it: it.start):
        below[span.parent if span.parent in spans else None].append(span)
    nodes = [Node(span, trace.id, span.start) for span in below[None]]
    for node in nodes:
        node.children = [
            Node(it, trace.id, _start_of(it, node), node) for it in below[node.span.id]
        ]
        nodes += node.children
        if node.is_call:
            node.callee = node.answer.span.service if node.answer else node.span.peer
    return nodes


def _start_of(span: Span, parent: Node) -> float:
    """Machines' clocks differ. A server that answered in time did so within the call."""
    start = span.start + parent.start - parent.span.start
    slack = parent.span.seconds - span.seconds
    answers = parent.is_call and span.kind == "server" and not parent.span.failed
    if answers and slack >= 0 and not 0 <= start - parent.start <= slack:
        return parent.start + slack / 2
    return start


def name_callees(nodes: Iterable[Node]) -> None:
    """A call that got no answer went to the service that answers the others to its address."""
    calls = [it for it in nodes if it.is_call]
    known = defaultdict(set)
    for call in (it for it in calls if it.callee):
        known[call.span.service, call.span.address or call.span.operation].add(call.callee)
    for call in (it for it in calls if not it.callee):
        if len(names := known[call.span.service, call.span.address or call.span.operation]) == 1:
            (call.callee,) = names


def is_request(node: Node, service: str) -> bool:
    """The span by which a trace first enters the service."""
    return node.span.service == service and all(
        it.span.service != service for it in node.ancestors()
    )


def calls_in(nodes: Iterable[Node]) -> Iterator[tuple[Node, str]]:
    """Each span that leads into another service, with that service."""
    for node in nodes:
        others = {it.span.service for it in node.children if it.span.kind != "consumer"}
        yield from ((node, it) for it in {*others, node.callee} - {node.span.service, ""})


def own_seconds(request: Node) -> dict[Node, float]:
    """The critical path: how long each span alone kept the request waiting.

    They add up to the request's duration. Of calls that ran side by side, the last to end counts.
    """
    own: dict[Node, float] = {}
    pending = [(request, request.start, request.end)]
    while pending:
        node, start, end = pending.pop()
        own[node], cursor = end - start, end
        for child in sorted(node.awaited(), key=lambda it: -it.end):
            first, last = max(child.start, start), min(child.end, cursor)
            if last > first and (cursor == end or child.end <= cursor + _OVERLAP):
                pending.append((child, first, last))
                own[node], cursor = own[node] - (last - first), first
    return own


def seconds_by_step(own: Mapping[Node, float]) -> dict[Hop, float]:
    total: dict[Hop, float] = defaultdict(float)
    for node, seconds in own.items():
        total[node.step] += seconds
    return dict(total)


def times_by_step(request: Node) -> Counter[Hop]:
    return Counter(node.step for node in request.walk())


def first_error(request: Node, tolerated: Set[Hop]) -> Node:
    """Where a failed request's error began. `tolerated` steps fail in good requests too."""
    node = request
    while True:
        beneath = list(_outcomes(node))
        last_success = {it.step: it.start for it in beneath if not it.span.failed}
        failed = [
            it
            for it in beneath
            if it.span.failed
            and not (it.step in tolerated and last_success.get(it.step, it.start) > it.start)
        ]
        if not failed:
            return node
        # The first to fail has the others cancelled.
        node = min(failed, key=lambda it: (it.step in tolerated, it.end))


def _outcomes(node: Node) -> Iterator[Node]:
    """Many programs mark only calls and answers as failed, and not the spans between them."""
    pending = node.awaited()[::-1]
    while pending:
        child = pending.pop()
        if child.span.failed or child.span.kind or not child.children:
            yield child
        else:
            pending += reversed(child.awaited())
