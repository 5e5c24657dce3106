"""What is believed about an incident, as a pure function of what has been said about it."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from pydantic import BaseModel, ConfigDict

from incidents.facts.rules import Field, Rules, ScopeKind, Source

SCHEMA_VERSION = 1


class Op(StrEnum):
    SET = "set"
    CORRECT = "correct"
    RETRACT = "retract"
    OPEN_SCOPE = "open_scope"


class Standing(TextChoices):
    UNKNOWN = "unknown", _("Unknown")
    KNOWN = "known", _("Known")
    CONFLICT = "conflict", _("Conflict")
    STALE = "stale", _("Stale")
    CLEARED = "cleared", _("Cleared")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Event(_Frozen):
    id: str
    op: Op
    scope: int = 0
    # The version that the author was looking at. Two who answer the same one can conflict.
    round: int = 0
    sequence: int = 0
    field: Field | None = None
    # The value that is stated or withdrawn, or the summary of the scope that is opened.
    value: str
    scope_kind: ScopeKind | None = None
    source: Source
    author: str = ""
    explicit: bool = True
    evidence: tuple[int, ...] = ()
    # The values of the fields that this one depends on, as the author had them.
    basis: tuple[str, ...] = ()
    note: str = ""

    @property
    def order(self) -> tuple[int, bool, int, int, str]:
        return self.scope, self.op is not Op.OPEN_SCOPE, self.round, self.sequence, self.id


class Fact(_Frozen):
    standing: Standing = Standing.UNKNOWN
    value: str = ""
    # The events that decide it; for a conflict, the rivals.
    because: tuple[Event, ...] = ()
    withdrawn: tuple[str, ...] = ()

    @property
    def by_person(self) -> bool:
        return any(event.source is Source.PERSON for event in self.because)


class FactScope(_Frozen):
    number: int
    kind: ScopeKind | None = None
    summary: str = ""
    facts: dict[Field, Fact]


class State(_Frozen):
    # The events that can still matter, in order.
    events: tuple[Event, ...] = ()
    scopes: tuple[FactScope, ...] = (FactScope(number=0, facts=dict.fromkeys(Field, Fact())),)

    @property
    def facts(self) -> dict[Field, Fact]:
        return self.scopes[-1].facts


def fold(committed: State, events: Iterable[Event], rules: Rules) -> State:
    """The result depends neither on the order of `events`, nor on repeats, nor on batching."""
    by_id = {event.id: event for event in (*events, *committed.events)}
    # Saying the same again makes the earlier statement redundant, which keeps the state small.
    latest = {
        (e.scope, e.op, e.field, e.value, e.source, e.explicit, e.basis): e
        for e in sorted(by_id.values(), key=lambda event: event.order)
    }
    kept = tuple(sorted(latest.values(), key=lambda event: event.order))
    openings = {event.scope: event for event in kept if event.op is Op.OPEN_SCOPE and event.scope}

    scopes: list[FactScope] = []
    heard: list[dict[Field, list[Event]]] = []
    for number in (0, *openings):
        opening = openings.get(number)
        kind = opening.scope_kind if opening else None
        said = {f: [e for e in kept if e.scope == number and e.field == f] for f in Field}
        for field, origin in (rules.inherits[kind] if kind else {}).items():
            said[field] = heard[0 if origin == "first" else -1][field] + said[field]
        heard.append(said)
        summary = opening.value if opening else ""
        scopes.append(
            FactScope(number=number, kind=kind, summary=summary, facts=_facts(said, rules))
        )
    return State(events=kept, scopes=tuple(scopes))


def basis_of(field: Field, values: Mapping[Field, str], rules: Rules) -> tuple[str, ...]:
    return tuple(values.get(other, "") for other in rules.depends_on.get(field, ()))


def _facts(said: Mapping[Field, list[Event]], rules: Rules) -> dict[Field, Fact]:
    facts: dict[Field, Fact] = {}
    for field in Field:
        basis = basis_of(field, {name: fact.value for name, fact in facts.items()}, rules)
        facts[field] = _decide(said[field], rules.authority[field], basis)
    return facts


def _decide(events: list[Event], authority: tuple[Source, ...], basis: tuple[str, ...]) -> Fact:
    events = [event for event in events if event.source in authority]
    retractions = [event for event in events if event.op is Op.RETRACT]

    def rank(event: Event) -> int:
        return authority.index(event.source)

    def is_withdrawn(claim: Event) -> bool:
        """A retraction clears what stood before it, and bars weaker sources from that value."""
        return any(
            (rank(claim) <= rank(retraction) and claim.round < retraction.round)
            or (rank(claim) < rank(retraction) and claim.value == retraction.value)
            for retraction in retractions
        )

    def strength(claim: Event) -> tuple[bool, int, bool, int]:
        return claim.basis == basis, rank(claim), claim.explicit, claim.round

    withdrawn = tuple(sorted({retraction.value for retraction in retractions}))
    claims = [e for e in events if e.op is not Op.RETRACT and not is_withdrawn(e)]
    if not claims:
        standing = Standing.CLEARED if retractions else Standing.UNKNOWN
        return Fact(standing=standing, because=tuple(retractions[-1:]), withdrawn=withdrawn)
    strongest = max(map(strength, claims))
    winners = tuple(claim for claim in claims if strength(claim) == strongest)
    if len({claim.value for claim in winners}) > 1:
        return Fact(standing=Standing.CONFLICT, because=winners, withdrawn=withdrawn)
    standing = Standing.KNOWN if winners[0].basis == basis else Standing.STALE
    return Fact(standing=standing, value=winners[0].value, because=winners, withdrawn=withdrawn)
