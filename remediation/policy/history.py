"""What other plans did to the real things behind some targets, under whichever target's name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

from aiops.connectors.models import Connection
from aiops.core.bulk import Reading, Rows, Values
from incidents.catalog.models import Target
from incidents.catalog.places import ANYWHERE, Place
from incidents.catalog.target_identity import overlap, registered_identity
from remediation.models import PolicySettings, Step

Identities = Mapping[Target, list[str]]

# The plan's own.
STEPS = Rows.where(Step, "plan_id = %(plan)s ORDER BY position")
_RECENT = Values(f"""
    SELECT target_id, target_name, identity FROM remediation_step
    WHERE kind = '{Step.Kind.ACTION}' AND started_at > %(cooled)s AND plan_id <> %(plan)s
    ORDER BY started_at
""")
_HELD = Values("""
    SELECT held.target_id, plan.incident_id, ARRAY(
        SELECT identity FROM remediation_step
        WHERE plan_id = plan.id AND target_id = held.target_id) AS planned
    FROM remediation_reservation held
    JOIN remediation_execution execution ON execution.id = execution_id
    JOIN remediation_plan plan ON plan.id = plan_id AND plan.id <> %(plan)s
""")
_STRIKES = Values("""
    SELECT execution_id, strike.component, step.target_id, step.identity
    FROM remediation_strike strike
    JOIN remediation_execution execution ON execution.id = execution_id
    LEFT JOIN remediation_step step ON step.plan_id = execution.plan_id
        AND step.component = strike.component AND step.started_at IS NOT NULL
    WHERE strike.at > %(struck)s
""")
_INVOLVED = f"""id = ANY(ARRAY(
    SELECT target_id FROM remediation_step WHERE plan_id = %(plan)s
    UNION SELECT target_id FROM remediation_reservation
    UNION SELECT target_id FROM ({_RECENT.sql}) recent WHERE identity = '[]'
    UNION SELECT target_id FROM ({_STRIKES.sql}) struck))"""
_TARGETS = Rows.where(Target, f"{_INVOLVED} ORDER BY name")
_CONNECTIONS = Rows.where(
    Connection,
    "id = ANY(ARRAY(SELECT unnest(ARRAY[connection_id, write_connection_id]) "
    f"FROM catalog_target WHERE {_INVOLVED}))",
)
QUERIES = STEPS, _RECENT, _HELD, _STRIKES, _TARGETS, _CONNECTIONS


def parameters(
    settings: PolicySettings, now: datetime, plan_id: int = 0, cooldown: timedelta = timedelta(0)
) -> dict[str, Any]:
    """Those of `QUERIES`."""
    cooled = now - max(settings.cooldown, cooldown)
    return {"plan": plan_id, "cooled": cooled, "struck": now - settings.breaker_window}


class Held(NamedTuple):
    target_name: str
    incident_id: int


class History:
    def __init__(self, reading: Reading) -> None:
        self._reading, self.steps = reading, reading.rows(STEPS)
        connections = {it.pk: it for it in reading.rows(_CONNECTIONS)}
        self._targets = {it.pk: it for it in reading.rows(_TARGETS)}
        for target in self._targets.values():
            target.connection = connections[target.connection_id]
            target.write_connection = connections.get(target.write_connection_id or 0)

    def own_targets(self) -> list[Target]:
        ours = {step.target_id for step in self.steps}
        return [target for pk, target in self._targets.items() if pk in ours]

    def identities_of(self, targets: Iterable[Target]) -> Identities:
        """With what their systems said when the plan was made: none is asked under a lock."""
        planned: dict[int | None, list[str]] = defaultdict(list)
        for step in self.steps:
            planned[step.target_id] += step.identity
        return {target: [*registered_identity(target), *planned[target.pk]] for target in targets}

    def last_actions(self, identities: Identities) -> dict[str, str]:
        """By the name of our target, the name under which it was last acted on."""
        return {
            target.name: step["target_name"]
            for step in self._reading.values(_RECENT)
            for theirs in [self._identity(step)]
            for target, ours in identities.items()
            if overlap(ours, theirs)
        }

    def reservations(self, identities: Identities) -> dict[str, Held]:
        """By the name of our target."""
        return {
            target.name: Held(other.name, held["incident_id"])
            for held in self._reading.values(_HELD)
            for other in [self._targets[held["target_id"]]]
            for theirs in [[*registered_identity(other), *chain(*held["planned"])]]
            for target, ours in identities.items()
            if overlap(ours, theirs)
        }

    def breakers(self, settings: PolicySettings) -> "Breakers":
        failures = [
            _Failure(
                strike["execution_id"],
                strike["component"],
                target.resource.place if target else ANYWHERE,
                self._identity(strike),
            )
            for strike in self._reading.values(_STRIKES)
            for target in [self._targets.get(strike["target_id"])]
        ]
        return Breakers(failures, settings.breaker_failures)

    def _identity(self, step: Mapping[str, Any]) -> list[str]:
        """A step from before an upgrade has only its target."""
        target = self._targets.get(step["target_id"])
        return step["identity"] or (registered_identity(target) if target else [])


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

    def __init__(self, failures: list[_Failure], most: int) -> None:
        self._failures, self._most = failures, most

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
