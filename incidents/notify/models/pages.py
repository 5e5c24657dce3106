"""How far an incident's paging has gone, and what was sent."""

from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.language import captioned
from incidents.models import Incident
from incidents.notify.models.channels import Channel
from incidents.notify.models.routes import Route
from incidents.states import Severity


class Announcement(models.Model):
    """What has been told about an incident since it last opened, so that only news pages."""

    incident = models.OneToOneField(Incident, models.CASCADE, related_name="+")
    relapses = models.PositiveSmallIntegerField(default=0)
    # The worst so far; empty until the incident is first announced.
    severity = models.CharField(choices=Severity, blank=True)
    # The severity of the worst alert that was last seen firing, and the symptoms that have been.
    firing = models.CharField(choices=Severity, blank=True, default="", db_default="")
    symptoms = models.JSONField(default=list, db_default=[])
    # A silence covers some of its alerts. Nothing says when that ends, so it is looked at again.
    silenced = models.BooleanField(default=False, db_default=False)
    # Its first page waits, at most until then, to see whether it is another incident's fault.
    held_until = models.DateTimeField(null=True)
    # The keys of the calls for a person that were made.
    calls = models.JSONField(default=list)
    # How many of the incident's corrections have been dealt with.
    corrections = models.PositiveIntegerField(default=0)
    # Why nobody has been reached, although somebody must be.
    unreached = models.TextField(blank=True)

    wait_ends = ("held_until",)

    class Meta:
        indexes = [
            models.Index(fields=["incident"], condition=~Q(unreached=""), name="nobody_reached"),
            models.Index(fields=["incident"], condition=Q(silenced=True), name="paging_silenced"),
        ]

    def __str__(self) -> str:
        return _("Announcement of #%(incident_id)s") % {"incident_id": self.incident_id}


class Escalation(models.Model):
    """How far up one route an incident has gone."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="+")
    route = models.ForeignKey(Route, models.CASCADE, related_name="+")
    # It is 0 while no level has anybody to page.
    level = models.PositiveSmallIntegerField(default=0)
    # When that level was paged, and who was on it then.
    reached_at = models.DateTimeField(null=True)
    people = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    # When the next level is paged; None once acknowledged, or if the route has ended.
    next_at = models.DateTimeField(null=True)
    # Its team was paged in addition and has not answered, which no other team can do for it.
    called_in = models.BooleanField(default=False, db_default=False)

    wait_ends = ("next_at",)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["incident", "route"], name="escalation_once")
        ]

    def __str__(self) -> str:
        return _("#%(incident_id)s on %(route)s, level %(level)s") % {
            "incident_id": self.incident_id,
            "route": self.route,
            "level": self.level,
        }


class PagedPerson(models.Model):
    """One person who was paged for an incident, and how far down their channels that has gone."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="paged_people")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # Of the latest page, which the later channels repeat.
    paged_at = models.DateTimeField()
    rung_as = models.CharField(choices=Severity)
    reason = models.CharField()
    text = models.TextField(blank=True)
    # The channels with at most this delay have rung.
    reached = models.DurationField()
    # When the next ones ring; None once acknowledged, or if there are no more.
    next_at = models.DateTimeField(null=True)
    # They were asked for by name and have not answered, which nobody else can do for them.
    called_in = models.BooleanField(default=False, db_default=False)

    wait_ends = ("next_at",)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "user"], name="person_once")]

    def __str__(self) -> str:
        return f"#{self.incident_id}, {self.user}"


class Message(models.Model):
    """One incident on one channel: the card that it should show, and the one that it does."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="messages")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="messages")
    card = models.JSONField(default=dict)
    shown = models.JSONField(null=True)
    # The other side's id for it.
    reference = models.CharField(blank=True, db_index=True)
    # The incident's severity when this last rang; empty if it has not since the incident opened.
    rung_as = models.CharField(choices=Severity, blank=True, default="", db_default="")
    # None while there is nothing to send.
    due_at = models.DateTimeField(null=True)
    # Since it was last delivered.
    failures = models.PositiveIntegerField(default=0)
    last_error = models.TextField(blank=True)

    # However long it has been due, it is sent.
    last_times = ("due_at",)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "channel"], name="message_once")]
        indexes = [
            models.Index(
                fields=["channel", "due_at"], condition=Q(due_at__isnull=False), name="message_due"
            )
        ]

    def __str__(self) -> str:
        return _("#%(incident_id)s on %(channel)s") % {
            "incident_id": self.incident_id,
            "channel": self.channel,
        }


class PageQuerySet(models.QuerySet["Page"]):
    def waiting(self) -> Self:
        return self.filter(sent_at=None, withdrawn=False)

    def ringing(self) -> Self:
        return self.filter(reason__in=Page.RINGING, quiet=False)


class Page(models.Model):
    """One piece of news for one channel."""

    class Reason(models.TextChoices):
        OPENED = "opened", gettext_lazy("New incident")
        WORSE = "worse", gettext_lazy("Got worse")
        ESCALATED = "escalated", gettext_lazy("Needs a person")
        APPROVAL = "approval", gettext_lazy("Approval needed")
        QUESTION = "question", gettext_lazy("Answer needed")
        NEXT_LEVEL = "next_level", gettext_lazy("Passed on")
        ASKED = "asked", gettext_lazy("You are needed")
        REMINDER = "reminder", gettext_lazy("Still open")
        CORRECTION = "correction", gettext_lazy("Correction")
        CLOSED = "closed", gettext_lazy("Closed")

    # These ask somebody to act; the others only inform.
    RINGING = frozenset(Reason) - {Reason.CORRECTION, Reason.CLOSED}

    message = models.ForeignKey(Message, models.CASCADE, related_name="pages")
    reason = models.CharField(choices=Reason)
    # It only updates a page that has rung already.
    quiet = models.BooleanField(default=False, db_default=False)
    text = models.TextField(blank=True)
    created_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    # It was overtaken before it could be delivered.
    withdrawn = models.BooleanField(default=False)

    objects = PageQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return captioned(self.Reason(self.reason).label, self.text)

    @property
    def waits(self) -> bool:
        return self.sent_at is None and not self.withdrawn

    @property
    def rings(self) -> bool:
        return self.reason in self.RINGING and not self.quiet

    @property
    def state(self) -> str:
        if self.sent_at:
            return "sent"
        if self.withdrawn:
            return "withdrawn"
        return "failing" if self.message.failures else "waiting"
