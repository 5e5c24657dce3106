"""Commits fact events as versioned snapshots, and keeps the incident's own columns in step."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from aiops.core import clock, rows
from aiops.core.bulk import Changes, Reading, Rows
from incidents.catalog.models import Team
from incidents.facts.fold import SCHEMA_VERSION, Event, Op, Standing, State, basis_of, fold
from incidents.facts.models import FactEvent, FactSnapshot
from incidents.facts.rules import CAUSE_FIELDS, RULES, RULES_BY_VERSION, Field, ScopeKind, Source
from incidents.models import Incident

# Of the `incidents`.
LATEST_SNAPSHOTS = Rows(
    FactSnapshot,
    f"""SELECT latest.* FROM unnest(%(incidents)s::bigint[]) AS incident (id), LATERAL (
        SELECT * FROM {FactSnapshot._meta.db_table} WHERE incident_id = incident.id
        ORDER BY version DESC LIMIT 1) latest""",
)


def current(incident_id: int) -> FactSnapshot:
    """The newest snapshot, or an unsaved version 0 in which nothing is known."""
    newest = "WHERE incident_id = %s ORDER BY version DESC LIMIT 1"
    found = rows.select(FactSnapshot, newest, [incident_id])
    return found[0] if found else FactSnapshot(incident_id=incident_id)


def current_in(reading: Reading, incident_id: int) -> FactSnapshot:
    """The same, from a reading of `LATEST_SNAPSHOTS` for that one incident."""
    return next(iter(reading.rows(LATEST_SNAPSHOTS)), FactSnapshot(incident_id=incident_id))


def current_of_each(incident_ids: list[int]) -> dict[int, FactSnapshot]:
    if not incident_ids:
        return {}
    newest = Reading([LATEST_SNAPSHOTS], incidents=incident_ids).rows(LATEST_SNAPSHOTS)
    found = {snapshot.incident_id: snapshot for snapshot in newest}
    return {pk: found.get(pk) or FactSnapshot(incident_id=pk) for pk in incident_ids}


def facts_version(incident_id: int) -> int:
    return current(incident_id).plan_version


def blockers(snapshot: FactSnapshot) -> list[str]:
    """Why the facts allow no unattended action."""
    wording = {
        Standing.CONFLICT: _("The %(fact)s is in conflict."),
        Standing.STALE: _("The %(fact)s is stale."),
    }
    return [
        wording[fact.standing] % {"fact": field.label.lower()}
        for field, fact in snapshot.state.facts.items()
        if fact.standing in wording
    ]


def statements(
    seen: FactSnapshot, values: Mapping[Field, str], op: Op = Op.SET, **details: Any
) -> list[Event]:
    """Events in which someone who is looking at `seen` states `values` together."""
    believed = {field: fact.value for field, fact in seen.state.facts.items()} | dict(values)
    return [
        Event(
            id=uuid4().hex,
            op=op,
            scope=seen.state.scopes[-1].number,
            round=seen.version,
            sequence=sequence,
            field=field,
            value=value,
            basis=basis_of(field, believed, RULES),
            **details,
        )
        for sequence, (field, value) in enumerate(values.items())
    ]


def commit(base: FactSnapshot, events: Sequence[Event]) -> FactSnapshot:
    """Fold `events` into `base` or, if another commit came first, into its result."""
    while True:
        try:
            return _commit_on(base, events)
        except IntegrityError:
            newer = current(base.incident_id)
            if newer.version == base.version:
                raise
            base = newer


def replay(snapshot: FactSnapshot) -> State:
    stored = FactEvent.objects.filter(incident=snapshot.incident_id, version__lte=snapshot.version)
    return fold(State(), [row.event for row in stored], RULES_BY_VERSION[snapshot.rules_version])


def history(incident_id: int) -> dict[Field, list[FactEvent]]:
    """All that was said on each field, oldest first."""
    said = FactEvent.objects.filter(incident=incident_id).order_by("pk")
    return {field: [row for row in said if row.event.field == field] for field in Field}


def report_triage(
    incident: Incident,
    *,
    service: str,
    severity: str,
    owner: Team | None,
    owner_from_catalogue: bool,
    seen: FactSnapshot,
    into: Changes,
) -> None:
    """Say what the alerts show. `seen` is the current snapshot, read under the incident's lock."""
    owner_source = Source.CATALOGUE if owner_from_catalogue else Source.ALERT
    scope = seen.state.scopes[-1].number
    last_said = {(e.field, e.source): e.value for e in seen.state.events if e.scope == scope}
    events = [
        event
        for field, value, source in (
            (Field.SERVICE, service, Source.ALERT),
            (Field.SEVERITY, severity, Source.ALERT),
            (Field.OWNER, owner.name if owner else "", owner_source),
        )
        if value and last_said.get((field, source)) != value
        for event in statements(seen, {field: value}, source=source, author="triage")
    ]
    if events:
        snapshot, stored = _next_version(seen, events)
        for row in snapshot, *stored:
            into.add(row)
        _copy_settled(incident, snapshot.state, owner)
        into.write(incident, "service", "severity", "team_id")


def open_scope(incident: Incident, summary: str, kind: ScopeKind = ScopeKind.RELAPSE) -> None:
    seen = current(incident.pk)
    opening = Event(
        id=uuid4().hex,
        op=Op.OPEN_SCOPE,
        scope=seen.state.scopes[-1].number + 1,
        round=seen.version,
        value=summary,
        scope_kind=kind,
        source=Source.ALERT,
    )
    commit(seen, [opening])


def update_incident(incident: Incident, state: State) -> None:
    """Copy settled facts to the columns that lists, routes and access read."""
    _copy_settled(incident, state)
    incident.save(update_fields=["service", "severity", "team"])


def _copy_settled(incident: Incident, state: State, likely_owner: Team | None = None) -> None:
    settled = {
        field: fact.value
        for field, fact in state.facts.items()
        if fact.standing in (Standing.KNOWN, Standing.CLEARED)
    }
    incident.service = settled.get(Field.SERVICE, incident.service)
    incident.severity = settled.get(Field.SEVERITY) or incident.severity
    if likely_owner and likely_owner.name == settled.get(Field.OWNER):
        incident.team = likely_owner
    elif Field.OWNER in settled:
        incident.team = Team.objects.filter(name=settled[Field.OWNER]).first()


@transaction.atomic
def _commit_on(base: FactSnapshot, events: Sequence[Event]) -> FactSnapshot:
    unseen = {event.id: event for event in events}
    stored = FactEvent.objects.filter(incident=base.incident_id, event_id__in=unseen)
    for event_id in stored.values_list("event_id", flat=True):
        del unseen[event_id]
    return add(base, list(unseen.values())) if unseen else current(base.incident_id)


def add(base: FactSnapshot, events: Sequence[Event]) -> FactSnapshot:
    """`commit`, for events that are new and a `base` that was read under the incident's lock."""
    if not events:
        return base
    snapshot, stored = _next_version(base, events)
    with rows.together():
        rows.insert([snapshot])
        rows.insert(stored)
    return snapshot


def _next_version(
    base: FactSnapshot, events: Sequence[Event]
) -> tuple[FactSnapshot, list[FactEvent]]:
    fresh = sorted(events, key=lambda event: event.order)
    state, version, now = fold(base.state, fresh, RULES), base.version + 1, clock.now()
    voids_plans = _cause(state) != _cause(base.state) or any(
        event.source is Source.PERSON for event in fresh
    )
    snapshot = FactSnapshot(
        incident_id=base.incident_id,
        version=version,
        plan_version=version if voids_plans else base.plan_version,
        last_event_id=fresh[-1].id,
        schema_version=SCHEMA_VERSION,
        rules_version=RULES.version,
        body=state.model_dump(mode="json"),
    )
    snapshot.state = state
    return snapshot, [
        FactEvent(
            incident_id=base.incident_id,
            event_id=event.id,
            version=version,
            at=now,
            body=event.model_dump(mode="json"),
        )
        for event in fresh
    ]


def _cause(state: State) -> list[tuple[Standing, str]]:
    return [(state.facts[field].standing, state.facts[field].value) for field in CAUSE_FIELDS]
