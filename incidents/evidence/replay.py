"""Answers probes from an incident's recorded evidence, with no contact with live systems."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Self

from django.db.models import Q, Window
from django.db.models.functions import RowNumber
from pydantic import ValidationError

from aiops.core.errors import RefusedError, refusing_invalid
from aiops.core.language import recorded
from aiops.core.redaction import redact_json
from aiops.core.types import JsonObject
from incidents.evidence.binding import bind
from incidents.evidence.models import Evidence
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Probe, Scope
from incidents.evidence.probes.targets import TargetProbe

# These two read the world during and after the fix, which says nothing of the fault.
GATES, CONDITIONS = "verification", "plan"
MOST_READINGS = 500
# With one of these arguments, a probe reads the same whatever the incident is about.
_SELF_CONTAINED = ("query", "component", "service", "alert", "tool", "selector", "words")
_READ = ("component", "target", "query", "summary", "values", "shape", "data", "error")


@dataclass
class Recording:
    """What was seen of a fault. Where two readings answer one question, the earlier counts."""

    readings: Sequence[Evidence]
    incident_id: int | None = None
    # Each probe that was asked for and never recorded, with its arguments.
    missing: list[tuple[str, JsonObject]] = field(default_factory=list)

    @classmethod
    def of_each(
        cls, ends: Mapping[int, datetime | None], prefer: Collection[int], probes: Collection[str]
    ) -> dict[int, Self]:
        """By incident, until its end. The evidence with an id in `prefer` goes before all other."""
        seen = Evidence.objects.filter(incident__in=ends, probe__in=probes).defer("data")
        seen = seen.exclude(asked_by__in=[GATES, CONDITIONS]).order_by("pk")
        late = [Q(incident=incident, at__gt=end) for incident, end in ends.items() if end]
        others = seen.exclude(reduce(or_, late, Q(pk__in=prefer)))
        place = Window(RowNumber(), partition_by="incident", order_by="pk")
        earliest = others.alias(place=place).filter(place__lte=MOST_READINGS)
        readings = defaultdict(list)
        for evidence in (*seen.filter(pk__in=prefer), *earliest):
            readings[evidence.incident_id].append(evidence)
        return {incident: cls(readings[incident], incident) for incident in ends}

    def find(self, probe_name: str, args: JsonObject, scope: Scope) -> Evidence | None:
        """None if it was never recorded. Raises RefusedError if the arguments cannot be filled."""
        probe = PROBES[probe_name]
        bound = redact_json(bind(args, scope, probe.quote))
        with refusing_invalid():
            asked = probe.model_validate(bound)
        alike = [each for each in self.readings if _same_question(asked, each)]
        about = _subject_test(asked, scope) if alike else {}
        for each in alike:
            if not each.error and all(getattr(each, part) in about[part] for part in about):
                return each
        self.missing.append((probe_name, bound))
        return None

    def answer(self, evidence: Evidence, args: JsonObject, scope: Scope) -> None:
        """Fill `evidence` as its probe did then, or with the error that it was never recorded."""
        evidence.args = redact_json(args)
        try:
            found = self.find(evidence.probe, args, scope)
        except RefusedError as error:
            evidence.error = str(error)
            return
        if found is None:
            evidence.error = never_recorded()
            return
        for name in ("args", *_READ):
            setattr(evidence, name, getattr(found, name))


_current: ContextVar[Recording | None] = ContextVar("recording", default=None)


def current_recording() -> Recording | None:
    return _current.get()


@contextmanager
def replaying(recording: Recording) -> Iterator[Recording]:
    """Inside the block every observer, and the ranker, answers from `recording` alone."""
    token = _current.set(recording)
    try:
        yield recording
    finally:
        _current.reset(token)


def never_recorded() -> str:
    return recorded("This was never recorded for the incident.")


def _same_question(asked: Probe, evidence: Evidence) -> bool:
    if evidence.probe != asked.name:
        return False
    try:
        then = type(asked).model_validate(evidence.args)
    except ValidationError:
        return False
    return then.model_dump(exclude={"target"}) == asked.model_dump(exclude={"target"})


def _subject_test(asked: Probe, scope: Scope) -> dict[str, set[str]]:
    """The values that a reading's fields must have, for it to be about the same thing."""
    if isinstance(asked, TargetProbe):
        if asked.target:
            return {"target": {asked.target}}
        with suppress(RefusedError):
            return {"target": {asked.find(scope).name}}
        # The target has left the catalogue since.
        return {"component": {str(scope.resource)}}
    if any(getattr(asked, name, "") for name in _SELF_CONTAINED):
        return {}
    return {"component": {"", str(scope.resource)}}
