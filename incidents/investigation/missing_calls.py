"""The calls that an incident shows, and the catalogue lacks."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db import transaction

from aiops.audit import trail
from aiops.core.roles import Actor, Role
from incidents.catalog.models import Dependency, Service
from incidents.catalog.places import Place, closest
from incidents.catalog.services import load_services
from incidents.investigation.look.signs import Harm, Tier
from incidents.investigation.looking import finding_of, sight_of_cause
from incidents.investigation.models import Look

SHOWN_BY = "incident"


class MissingCall(NamedTuple):
    caller: Service
    callee: Service

    def __str__(self) -> str:
        return f"{self.caller.name} → {self.callee.name}"


def missing_calls(look: Look, place: Place) -> list[MissingCall]:
    """Those that a caller's errors name, and those from an alerting service to a broken store."""
    sight = sight_of_cause(look)
    cause, shown = finding_of(look, sight), set(sight.seen_calls)
    # Where a store's caller is known, the alerting service may only be further up.
    called = {callee for _, callee in sight.calls | sight.seen_calls}
    harmful = cause and cause.harm in (Harm.BREAKS, Harm.SLOWS)
    if cause and harmful and cause.tier == Tier.BACKEND and cause.component not in called:
        alerting = {it.resource.service for it in sight.complaints if it.tier == Tier.SERVICE}
        shown |= {(service, cause.component) for service in alerting - {"", cause.component}}
    if not (shown := shown - sight.calls):
        return []
    names = {name for call in shown for name in call}
    known = Dependency.objects.filter(caller__name__in=names, guessed=False)
    shown -= set(known.values_list("caller__name", "callee__name"))
    rows = {name: closest(its, place) for name, its in load_services(names).by_name.items()}
    one = {name: found[0] for name, found in rows.items() if len(found) == 1}
    return [MissingCall(one[a], one[b]) for a, b in sorted(shown) if a in one and b in one]


@transaction.atomic
def add_calls(calls: Iterable[MissingCall], *, actor: Actor, shown_by: str = SHOWN_BY) -> None:
    actor.require(Role.ADMIN)
    for caller, callee in calls:
        call, new = Dependency.objects.get_or_create(
            caller=caller, callee=callee, found_by=None, defaults={"shown_by": shown_by}
        )
        if new:
            trail.record_change(call, actor, None, trail.snapshot(call))
