from functools import cached_property

import pgtrigger
from django.db import models
from django.utils.translation import gettext as _

from incidents.facts.fold import Event, State
from incidents.models import Incident


class FactEvent(models.Model):
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="fact_events")
    event_id = models.CharField()
    # The version that first included it.
    version = models.PositiveIntegerField()
    at = models.DateTimeField()
    body = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["incident", "event_id"], name="fact_event_once")
        ]
        triggers = [pgtrigger.Protect(name="append_only", operation=pgtrigger.Update)]

    def __str__(self) -> str:
        return self.event_id

    @cached_property
    def event(self) -> Event:
        return Event.model_validate(self.body)


class FactSnapshot(models.Model):
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="fact_snapshots")
    version = models.PositiveIntegerField(default=0)
    # The last version that changed the cause, or in which a person spoke. Plans bind this one,
    # so that triage noting a new severity does not void them.
    plan_version = models.PositiveIntegerField(default=0)
    last_event_id = models.CharField()
    schema_version = models.PositiveSmallIntegerField()
    rules_version = models.PositiveSmallIntegerField()
    body = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["incident", "version"], name="fact_version_once")
        ]

    def __str__(self) -> str:
        return _("version %(version)s") % {"version": self.version}

    @cached_property
    def state(self) -> State:
        return State.model_validate(self.body)
