"""Makes and sends one digest for each week."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.connectors.cards import Card
from aiops.core import clock
from aiops.core.language import site, site_time
from aiops.core.locks import lock_name
from incidents.models import Incident
from learning import notices
from learning.digest.figures import WeekFigures, count_up
from learning.digest.wording import sections_of
from learning.models import Digest, DigestSettings, Notice

WEEK = timedelta(weeks=1)


def last_due(now: datetime, weekday: int, hour: int, zone: ZoneInfo) -> datetime:
    """`weekday` counts from Monday, which is 0."""
    today = now.astimezone(zone).date()
    due = datetime.combine(today - timedelta((today.weekday() - weekday) % 7), time(hour), zone)
    return due if due <= now else due - WEEK


@transaction.atomic
def make_due_digest() -> None:
    lock_name("digest")
    settings, previous = DigestSettings.load(), Digest.objects.order_by("ends_at").last()
    weekday = DigestSettings.Weekday.values.index(settings.weekday)
    due = last_due(clock.now(), weekday, settings.hour, ZoneInfo(site.time_zone))
    week = f"{due:%G-W%V}"
    if previous and (previous.week >= week or previous.ends_at >= due):
        return
    if not Incident.objects.filter(created_at__lt=due).exclude(origin="import").exists():
        return
    # Where the day was moved, it begins where the last one ended, so nothing is counted twice.
    starts_at = previous.ends_at if previous and due - previous.ends_at < 2 * WEEK else due - WEEK
    figures = count_up(starts_at, due)
    digest = Digest.objects.create(
        week=week, starts_at=starts_at, ends_at=due, figures=figures.model_dump(mode="json")
    )
    if settings.send:
        notices.post(_subject(digest), notices.digest_channels(), lambda: _card(digest, figures))


def deliveries(digest: Digest) -> QuerySet[Notice]:
    return Notice.objects.filter(subject=_subject(digest)).select_related("channel").order_by("pk")


def _subject(digest: Digest) -> str:
    return f"digest {digest.week}"


def _card(digest: Digest, figures: WeekFigures) -> Card:
    period = {"start": site_time(digest.starts_at), "end": site_time(digest.ends_at)}
    return notices.card_of(
        _("AIOps weekly digest"),
        digest.get_absolute_url(),
        _("From %(start)s to %(end)s") % period,
        sections_of(figures),
        severity="info",
    )
