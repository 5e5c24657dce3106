"""Incidents that ended in each of the ways that a post-mortem has to tell."""

from datetime import timedelta

import pytest

from aiops.core import clock
from incidents import actions
from incidents.catalog.models import Dependency, Service, Team
from incidents.evidence.models import Evidence
from learning.feedback import reject_cause
from tests.support.alerts import resolve
from tests.support.library import install_shipped

SYMPTOM = "Customers cannot save their carts"


class Stories:
    def __init__(self, estate):
        self.estate, self.person = estate, estate.person
        install_shipped("disk-full")
        shop = Team.objects.get_or_create(name="shop")[0]
        Dependency.objects.create(
            caller=Service.objects.create(name="storefront", team=shop),
            callee=Service.objects.create(name="cart", team=shop),
        )

    def _alert(self, name, minutes_before=4):
        began = clock.now() - timedelta(minutes=minutes_before)
        said = {"severity": "critical", "annotations": {"summary": SYMPTOM}, "starts_at": began}
        return self.estate.alert(name, "cart", **said)

    def _clears(self, incident):
        resolve(self.estate.source, *incident.alerts.filter(status="firing"))
        self.estate.timeline.run_for(minutes=6)
        return self.estate.settled(incident)

    def diagnosed(self, **options):
        self.estate.fill("cart")
        return self._alert("DiskAlmostFull", **options)

    def escalated(self):
        return self._alert("CheckoutFailing")

    def fixed(self):
        incident = self.diagnosed()
        self.estate.timeline.jump(minutes=3)
        actions.comment(incident.pk, "Debug logging was left on last night.", actor=self.person)
        self.estate.timeline.jump(minutes=2)
        add_chart(incident, incident.diagnoses.current())
        return self.estate.approve(incident)

    def resolved_by_hand(self):
        incident = self.escalated()
        self.estate.timeline.jump(minutes=2)
        actions.acknowledge(incident.pk, actor=self.person)
        self.estate.timeline.jump(minutes=20)
        actions.resolve(incident.pk, actor=self.person, conclusion="Renewed the provider's key")
        return self.estate.settled(incident)

    def rejected(self):
        incident = self.diagnosed()
        reject_cause(incident.pk, actor=self.person, note="That folder is only scratch space")
        return self._clears(self.estate.settled(incident))

    def relapsed(self):
        self.fixed()
        self.estate.timeline.jump(minutes=35)
        return self.estate.approve(self.diagnosed(minutes_before=0))

    def cleared(self):
        incident = self.escalated()
        self.estate.timeline.jump(minutes=3)
        return self._clears(incident)


def add_chart(incident, diagnosis):
    """As the look stores it where a Prometheus watches the disk."""
    now = clock.now().timestamp()
    points = [[now - 5 * (300 - n), min(0.3 + (n / 220) ** 3, 1)] for n in range(300)]
    return Evidence.objects.create(
        incident=incident,
        at=clock.now(),
        probe="finding",
        component=diagnosis.component,
        summary="The share of cart's disk that is used.",
        shape=Evidence.Shape.CHART,
        data={"series": [{"label": "used", "points": points}], "unit": "share"},
    )


@pytest.fixture
def stories(estate):
    return Stories(estate)
