"""Whom a level of a route reaches at one moment."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef

from aiops.accounts.access import actor_for
from incidents.models import Incident
from incidents.notify.models import Channel, Level
from incidents.oncall.shifts import on_call


@dataclass(frozen=True)
class Audience:
    level: Level
    channels: list[Channel]
    people: list[User]
    # The level is meant to wake a person and has none, or has nothing at all to page.
    vacant: bool

    def __bool__(self) -> bool:
        return bool(self.channels or self.people)


def audience_of(level: Level, incident: Incident, now: datetime) -> Audience:
    named, schedules = set(level.users.values_list("pk", flat=True)), list(level.schedules.all())
    people = reachable(named.union(*(on_call(each, now) for each in schedules)), incident)
    channels = list(level.channels.in_service())
    return Audience(level, channels, people, not (people if named or schedules else channels))


def reachable(user_ids: Collection[int], incident: Incident) -> list[User]:
    """Those who have a channel, and may be told of the incident."""
    channels = Channel.objects.in_service().filter(user=OuterRef("pk"))
    users = User.objects.filter(Exists(channels), pk__in=user_ids).order_by("pk")
    this = Incident.objects.filter(pk=incident.pk)
    return [user for user in users if this.visible_to(actor_for(user)).exists()]
