"""The golden set: closed incidents with a cause that a person confirmed, and their evidence."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

from django.db.models import Exists, OuterRef

from incidents.alerts.models import Alert
from incidents.alerts.scope import leading_alerts
from incidents.evidence.models import Evidence
from incidents.evidence.probes import PROBES
from incidents.evidence.replay import GATES, Recording
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Status
from learning.models import CorpusEntry, Feedback
from learning.proof import confirmed_cause
from runbooks.trials import recording_for

MOST_ALERTS = 50


@dataclass(frozen=True)
class Case:
    incident: Incident
    cause: Diagnosis

    @classmethod
    def of(cls, incident: Incident) -> Self | None:
        cause = confirmed_cause(incident) if incident.status == Status.RESOLVED else None
        return cls(incident, cause) if cause and cause.component else None

    def recording(self) -> Recording:
        return recording_for(self.incident, self.cause)

    def alerts(self) -> list[Alert]:
        """Those that were known when the cause was named."""
        alerts = leading_alerts(self.incident, MOST_ALERTS)
        return [alert for alert in alerts if alert.received_at <= self.cause.created_at] or alerts


def golden_set(only: Collection[int] = ()) -> Iterator[Case]:
    """Newest first."""
    readings = Evidence.objects.filter(incident=OuterRef("pk"), probe__in=PROBES, error="")
    candidates = Incident.objects.filter(
        Exists(readings.exclude(asked_by=GATES)),
        ~Exists(CorpusEntry.objects.filter(incident=OuterRef("pk"), retired=True)),
        pk__in=Feedback.objects.filter(accepted=True).values("diagnosis__incident"),
    )
    if only:
        candidates = candidates.filter(pk__in=only)
    for incident in candidates.order_by("-pk").iterator(chunk_size=100):
        if case := Case.of(incident):
            yield case
