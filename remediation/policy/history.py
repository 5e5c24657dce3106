"""What other plans did to the real things behind some targets, under whichever target's name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef

from incidents.catalog.models import Target
from incidents.catalog.places import ANYWHERE, Place
from incidents.catalog.target_identity import overlap, registered_identity
from remediation.models import PolicySettings, Reservation, Step, Strike

Identities = Mapping[Target, list[str]]


def identities_of(targets: Iterable[Target], plan_id: int) -> Identities:
    """With what their systems said when the plan was made, since none is asked under a lock."""
    identities = {target: registered_identity(target) for target in targets}
    by_id = {target.pk: its for target, its in identities.items()}
    steps = Step.objects.filter(plan=plan_id, target__in=by_id)
    for target_id, identity in steps.values_list("target", "identity"):
        by_id[target_id] += identity
    return identities


def last_actions(identities: Identities, plan_id: int, since: datetime) -> dict[str, Step]:
    """By the name of our target."""
    steps = Step.objects.filter(kind=Step.Kind.ACTION, started_at__gt=since).exclude(plan=plan_id)
    return {
        target.name: step
        for step in steps.select_related("target").order_by("started_at")
        for theirs in [_identity(step)]
        for target, ours in identities.items()
        if overlap(ours, theirs)
    }


def reservations(identities: Identities, plan_id: int) -> dict[str, Reservation]:
    """By the name of our target."""
    others = Reservation.objects.exclude(execution__plan=plan_id).annotate(
        planned=ArraySubquery(
            Step.objects.filter(plan=OuterRef("execution__plan"), target=OuterRef("target")).values(
                "identity"
            )
        )
    )
    related = "target__connection", "target__write_connection", "execution__plan"
    return {
        target.name: held
        for held in others.select_related(*related)
        for theirs in [[*registered_identity(held.target), *chain(*held.planned)]]
        for target, ours in identities.items()
        if overlap(ours, theirs)
    }


@dataclass(frozen=True)
class _Failure:
    execution_id: int
    component: str
    place: Place
    identity: list[str]

    def counts_against(self, component: str, place: Place, identity: list[str]) -> bool:
        alike = component == self.component and place.fits(self.place)
        return alike or overlap(identity, self.identity)


class Breakers:
    """A failed fix counts against its service or machine, and against the thing that it changed."""

    def __init__(self, settings: PolicySettings, now: datetime) -> None:
        self._most = settings.breaker_failures
        recent = Strike.objects.filter(at__gt=now - settings.breaker_window)
        strikes = list(recent.values_list("execution", "execution__plan", "component"))
        ran = Step.objects.filter(plan__in=[plan for _, plan, _ in strikes]).exclude(
            started_at=None
        )
        steps: dict[tuple[int, str], list[Step | None]] = defaultdict(list)
        for step in ran.select_related("target"):
            steps[step.plan_id, step.component].append(step)
        self._failures = [
            _Failure(execution, component, _place(step), _identity(step) if step else [])
            for execution, plan, component in strikes
            for step in steps[plan, component] or [None]
        ]

    def open(self) -> list[str]:
        """The components that it would take a reset of."""
        tripped = (self._blamed(f.component, f.place, f.identity) for f in self._failures)
        return sorted(set().union(*tripped))

    def open_for(self, target: Target, identity: list[str]) -> list[str]:
        return sorted(
            self._blamed(target.component or target.name, target.resource.place, identity)
        )

    def _blamed(self, component: str, place: Place, identity: list[str]) -> set[str]:
        counted = [f for f in self._failures if f.counts_against(component, place, identity)]
        enough = len({failure.execution_id for failure in counted}) >= self._most
        return {failure.component for failure in counted if enough}


def _identity(step: Step) -> list[str]:
    """A step from before an upgrade has only its target."""
    return step.identity or (registered_identity(step.target) if step.target else [])


def _place(step: Step | None) -> Place:
    return step.target.resource.place if step and step.target else ANYWHERE
