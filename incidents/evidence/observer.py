"""Runs probes and keeps what they saw."""

from dataclasses import dataclass, replace

from pydantic import ValidationError

from aiops.connectors.errors import ConnectorError
from aiops.core import clock
from aiops.core.errors import RefusedError, describe
from aiops.core.redaction import redact, redact_json
from aiops.core.types import JsonObject
from incidents.evidence.binding import bind
from incidents.evidence.models import Evidence
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Scope


@dataclass(frozen=True)
class Observer:
    """All reading of the outside world passes through here, so that it is all on record."""

    incident_id: int | None
    scope: Scope
    asked_by: str

    def observe(self, probe_name: str, args: JsonObject) -> Evidence:
        """A probe that cannot read leaves evidence too, with the cause in `error`."""
        if probe_name not in PROBES:
            raise RefusedError(f"{probe_name!r} is not a probe; choose from {', '.join(PROBES)}.")
        probe, now = PROBES[probe_name], clock.now()
        evidence = Evidence(
            incident_id=self.incident_id,
            at=now,
            probe=probe.name,
            signal=probe.signal,
            asked_by=self.asked_by,
        )
        try:
            args = bind(args, self.scope, probe.quote)
            reading = probe.model_validate(args).run(replace(self.scope, now=now))
        except ValidationError as error:
            evidence.error = redact(describe(error))
        except (ConnectorError, RefusedError) as error:
            evidence.error = redact(str(error))
        else:
            evidence.summary, evidence.query = redact(reading.summary), redact(reading.query)
            evidence.values, evidence.data = redact_json(reading.values), redact_json(reading.data)
            evidence.shape, evidence.component = reading.shape, reading.component
        evidence.args = redact_json(args)
        evidence.save()
        return evidence
