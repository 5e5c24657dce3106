"""What being on call costs: who was paged, how soon they answered, and which rules are loudest."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.contrib.auth.models import User
from django.db.models import Count, F, Max, Min, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from aiops.accounts.models import Preferences
from aiops.audit.models import AuditEntry
from incidents.alerts.models import Alert, AlertStatus
from incidents.alerts.models.alerts import FLAPPING_AFTER
from incidents.models import Incident
from incidents.notify.models import Page
from incidents.states import Event

NIGHT_FROM, NIGHT_UNTIL = 22, 7
MOST_RULES = 10
_MOST_INCIDENTS = 1000
_NOISY_FROM = 3
_BRIEF = timedelta(minutes=15)
_MANY_AT_ONCE = 10


@dataclass(frozen=True)
class PersonLoad:
    user: str
    pages: int
    at_night: int
    incidents: int


@dataclass(frozen=True)
class NoisyRule:
    name: str
    alerts: int
    incidents: int
    # The pages of those incidents, to people and to shared channels.
    pages: int
    advice: str


class Firings(NamedTuple):
    """One rule's alerts in one incident."""

    alerts: int
    flaps: int
    # Of the longest; None unless all have recovered.
    lasted: timedelta | None
    cleared_alone: bool


def waits_for_acknowledgement(incident_ids: Collection[int]) -> list[timedelta]:
    """From each incident's first page to its first acknowledgement, which may have lapsed since."""
    absorbed = Incident.objects.filter(merged_into__in=incident_ids)
    survivor = {pk: pk for pk in incident_ids} | dict(absorbed.values_list("pk", "merged_into"))
    pages = _sent().filter(message__incident__in=survivor).values_list("message__incident")
    answers = AuditEntry.objects.filter(
        incident_id__in=survivor, event__in=["acknowledged", Event.HUMAN_TOOK_OVER]
    )
    paged, answered = defaultdict(list), defaultdict(list)
    for pk, *times in pages.annotate(Min("created_at"), Min("sent_at")).order_by():
        paged[survivor[pk]].append(times)
    for pk, at in answers.values_list("incident_id").annotate(Min("at")).order_by():
        answered[survivor[pk]].append(at)
    waits = []
    for pk in paged.keys() & answered.keys():
        (queued_at, sent_at), answered_at = min(paged[pk]), min(answered[pk])
        # Who saw it before it paged has not answered a page.
        if answered_at >= queued_at:
            waits.append(max(answered_at - sent_at, timedelta(0)))
    return waits


def pages_by_person(incidents: QuerySet[Incident], since: datetime) -> list[PersonLoad]:
    """A page that also rings a person's later channels is still one page."""
    pages = _sent().filter(
        sent_at__gte=since, message__incident__in=incidents, message__channel__user__isnull=False
    )
    rang: dict[int, dict[int, dict[int, list[datetime]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    for user, incident, message, at in pages.values_list(
        "message__channel__user", "message__incident", "message", "sent_at"
    ).distinct():
        assert at, "only sent pages were asked for"
        rang[user][incident][message].append(at)
    zones = dict(Preferences.objects.filter(user__in=rang).values_list("user", "time_zone"))
    loads = []
    for pk, person in User.objects.in_bulk(rang).items():
        zone = ZoneInfo(zones[pk]) if zones.get(pk) else timezone.get_current_timezone()
        times = [at for channels in rang[pk].values() for at in max(channels.values(), key=len)]
        nights = sum(not NIGHT_UNTIL <= at.astimezone(zone).hour < NIGHT_FROM for at in times)
        loads.append(PersonLoad(person.get_username(), len(times), nights, len(rang[pk])))
    return sorted(loads, key=lambda load: (-load.pages, load.user))


def noisy_rules(incidents: QuerySet[Incident]) -> list[NoisyRule]:
    """Of the latest incidents that alerts opened."""
    latest = incidents.filter(origin=Incident.Origin.ALERT).order_by("-pk")[:_MOST_INCIDENTS]
    endings = dict(latest.values_list("pk", "last_event"))
    rings = _sent().filter(message__incident__in=endings).values_list("message__incident")
    pages = dict(rings.annotate(Count("created_at", distinct=True)).order_by())
    rows = Alert.objects.filter(incident__in=endings).values_list("name", "incident")
    by_rule: dict[str, list[Firings]] = defaultdict(list)
    paged: Counter[str] = Counter()
    for name, pk, count, flaps, longest, unresolved in rows.annotate(
        count=Count("*"),
        most_flaps=Max("flaps"),
        longest=Max(F("ends_at") - F("starts_at")),
        unresolved=Count("pk", filter=~Q(status=AlertStatus.RESOLVED)),
    ):
        alone = endings[pk] == Event.ALERTS_CLEARED
        by_rule[name].append(Firings(count, flaps, None if unresolved else longest, alone))
        paged[name] += pages.get(pk, 0)
    rules = [
        NoisyRule(name, alerts, len(firings), paged[name], advice_on(firings))
        for name, firings in by_rule.items()
        if (alerts := sum(each.alerts for each in firings)) >= _NOISY_FROM
    ]
    rules.sort(key=lambda rule: (-rule.pages, -rule.incidents, -rule.alerts, rule.name))
    return rules[:MOST_RULES]


def advice_on(firings: list[Firings]) -> str:
    """What would quieten the rule, with the counts that say so."""
    whole, alone = len(firings), [each for each in firings if each.cleared_alone]
    brief = [it.lasted for it in alone if it.lasted is not None and it.lasted <= _BRIEF]
    if any(each.flaps >= FLAPPING_AFTER for each in firings):
        return _("It flaps. Add `keep_firing_for` to the rule, or average over a longer time.")
    if len(brief) * 2 > whole:
        return _(
            "In %(part)s of %(whole)s incidents it recovered by itself within %(minutes)s min. "
            "Make the rule's `for` that much longer."
        ) % {"part": len(brief), "whole": whole, "minutes": ceil(max(brief).seconds / 60) or 1}
    if len(alone) * 2 > whole:
        return _(
            "%(part)s of %(whole)s incidents ended with no fix. Raise the rule's threshold, or "
            "lower its severity."
        ) % {"part": len(alone), "whole": whole}
    if (at_once := sum(each.alerts for each in firings) // whole) >= _MANY_AT_ONCE:
        return _(
            "It sends about %(count)s alerts an incident. Sum it up by service, or inhibit it "
            "while its cause fires."
        ) % {"count": at_once}
    if whole >= _NOISY_FROM:
        return _("It keeps coming back. Follow up on its cause, or give it a runbook.")
    return _("It has no pattern yet that a change to the rule would mend.")


def _sent() -> QuerySet[Page]:
    return Page.objects.ringing().filter(sent_at__isnull=False).order_by()
