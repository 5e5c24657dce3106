"""Holds a runbook against the causes that people have confirmed."""

from collections.abc import Sequence

from django.db.models import Q

from aiops.core.roles import Actor
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from runbooks.backtest import Backtest, backtest
from runbooks.schema import Definition


def run_backtest(definition: Definition, *, actor: Actor) -> Backtest:
    """On the incidents that `actor` may see. It writes nothing and reads no live system."""
    return backtest(definition, Incident.objects.visible_to(actor), _confirmed_causes)


def _confirmed_causes(incident_ids: Sequence[int]) -> dict[int, Diagnosis]:
    """The latest that a person accepted, or named and nobody rejected."""
    vouched = Q(feedback__accepted=True) | Q(source=Diagnosis.Source.PERSON, feedback=None)
    found = Diagnosis.objects.filter(vouched, incident__in=incident_ids).order_by("pk")
    return {diagnosis.incident_id: diagnosis for diagnosis in found}
