"""Runs probes and keeps what they saw."""

import json
import logging
import math
from dataclasses import dataclass, field, replace
from itertools import accumulate
from traceback import format_exc
from typing import Any

from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.web_threads import take_place
from aiops.core import clock, rows
from aiops.core.errors import RefusedError, describe
from aiops.core.language import in_language, recorded
from aiops.core.redaction import redact_json
from aiops.core.types import JsonObject
from incidents.catalog.reach import Reach
from incidents.evidence.binding import bind
from incidents.evidence.models import Evidence
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Probe, Reading, Scope
from incidents.evidence.replay import Recording, current_recording

logger = logging.getLogger(__name__)

MAX_DATA_BYTES = 256 * 1024
MAX_TEXT = 2000
_NOTHING = Reading("", {})


@dataclass(frozen=True)
class Observer:
    """All reading of the outside world passes through here, so that what counts is on record."""

    incident_id: int | None
    scope: Scope
    asked_by: str
    # Kept, so that an observer which is handed to another thread still replays.
    recording: Recording | None = field(default_factory=current_recording)
    # Set when it reads for a person who is confined to teams.
    reach: Reach | None = None

    def require_reach(self, probe_name: str, args: JsonObject) -> None:
        """Raise ForbiddenError if the probe would be refused. Other faults show when it runs."""
        if self.reach and (probe := PROBES.get(probe_name)):
            try:
                asked = probe.model_validate(bind(args, self.scope, probe.quote))
                subjects = asked.subjects(self.scope)
            except (ValidationError, ConnectorError, RefusedError):
                return
            self.reach.require(subjects)

    def observe(self, probe_name: str, args: JsonObject) -> Evidence:
        """A probe that cannot read leaves evidence too, with the cause in `error`."""
        evidence = self.glance(probe_name, args)
        rows.insert([evidence])
        return evidence

    def glance(self, probe_name: str, args: JsonObject) -> Evidence:
        """Unsaved, as for a live chart. Nothing may be concluded from it until it is stored."""
        probe, now = probe_named(probe_name), clock.now()
        evidence = Evidence(
            incident_id=self.incident_id,
            at=now,
            probe=probe.name,
            signal=probe.signal,
            asked_by=self.asked_by,
        )
        if recording := self.recording or current_recording():
            recording.answer(evidence, args, self.scope)
            return evidence
        take_place()
        with guarded(read_only=True) as guard, in_language():
            try:
                args = bind(args, self.scope, probe.quote)
                asked = probe.model_validate(args)
                if self.reach:
                    self.reach.require(asked.subjects(self.scope))
                reading = asked.run(replace(self.scope, now=now))
            except ValidationError as error:
                reading, evidence.error = _NOTHING, describe(error)
            except (ConnectorError, RefusedError) as error:
                reading, evidence.error = _NOTHING, str(error)
            except Exception as error:  # noqa: BLE001 - one broken probe must not end an investigation
                about = {"incident": self.incident_id}
                logger.error(
                    "Probe %s failed: %s", probe.name, guard.scrub(format_exc()), extra=about
                )
                reading, evidence.error = (
                    _NOTHING,
                    recorded("The probe failed: %(error)r", error=error),
                )

        def safe(value: Any) -> Any:
            return redact_json(guard.scrub(_finite(value)))

        evidence.args, evidence.error = safe(args), safe(evidence.error)[:MAX_TEXT]
        evidence.summary, evidence.query = safe(reading.summary)[:MAX_TEXT], safe(reading.query)
        evidence.values, evidence.data = safe(reading.values), _within_size(safe(reading.data))
        evidence.shape, evidence.component = reading.shape, safe(reading.component)
        evidence.target = reading.target
        return evidence


def probe_named(probe_name: str) -> type[Probe]:
    if probe_name not in PROBES:
        raise RefusedError(
            _("%(probe_name)r is not a probe; choose from %(probes)s.")
            % {"probe_name": probe_name, "probes": ", ".join(PROBES)}
        )
    return PROBES[probe_name]


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity; both become "no data"."""
    match value:
        case float() if not math.isfinite(value):
            return None
        case dict():
            return {key: _finite(item) for key, item in value.items()}
        case list() | tuple():
            return [_finite(item) for item in value]
    return value


def _within_size(data: JsonObject) -> JsonObject:
    """Keep the first series, rows or lines that fit, and say how many did not."""
    for key in data.keys() & {"series", "rows", "lines"}:
        sizes = accumulate(len(json.dumps(item, default=str)) for item in data[key])
        kept = sum(size <= MAX_DATA_BYTES for size in sizes)
        if kept < len(data[key]):
            return data | {key: data[key][:kept], "left_out": len(data[key]) - kept}
    return data
