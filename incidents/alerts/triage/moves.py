"""Alerts that go from one incident to another are told of in both."""

from collections.abc import Iterable

from aiops.audit import trail
from aiops.core.language import recorded
from aiops.core.roles import Actor

MOVED_OUT, MOVED_IN, SPLIT, ABSORBED = (
    "alerts_moved_out",
    "alerts_moved_in",
    "incident_split",
    "incident_absorbed",
)
# Each has the id of the other incident in its context.
EVENTS = (MOVED_OUT, MOVED_IN, SPLIT, ABSORBED)
_NAMED = 3


def record(
    giver_id: int, taker_id: int, names: Iterable[str], actor: Actor, *, split: bool = False
) -> None:
    ordered = sorted(set(names))
    alerts = ", ".join(ordered[:_NAMED])
    if len(ordered) > _NAMED:
        alerts += recorded(" and %(count)s more", count=len(ordered) - _NAMED)
    gave = recorded("Moved %(alerts)s to #%(new)s.", alerts=alerts, new=taker_id)
    took = recorded("Took %(alerts)s from #%(old)s.", alerts=alerts, old=giver_id)
    kind = trail.Kind.RESPONSE if split else trail.Kind.INTAKE
    for event, summary, here, there in (
        (SPLIT if split else MOVED_OUT, gave, giver_id, taker_id),
        (MOVED_IN, took, taker_id, giver_id),
    ):
        trail.record(kind, event, actor, summary, incident_id=here, context={"other": there})
