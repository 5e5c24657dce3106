"""Tells an outside watcher that the product works, and falls silent when it does not."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _

from aiops.connectors.cards import Card
from aiops.connectors.errors import ConnectorError
from aiops.core import clock
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, Queue
from incidents.notify import delivery, transports
from incidents.notify.models import Announcement, Channel
from incidents.notify.routing import usable_routes
from incidents.notify.transports.base import Update

logger = logging.getLogger(__name__)

# Not urgent, so it runs only if the database, the scheduler, the broker and a worker all do.
BEAT = JobKind("paging.heartbeat", Queue.NOTIFICATION, every=timedelta(minutes=1), waits=True)

_LATEST = dict.fromkeys(Queue, timedelta(minutes=5)) | {Queue.INVESTIGATION: timedelta(minutes=30)}
_MOST_ATTEMPTS = 8


def beat() -> None:
    watchers = Channel.objects.filter(kind=Channel.Kind.HEARTBEAT)
    if not watchers:
        return
    fault = _what_is_broken()
    card = Card(title=_("Heartbeat"), url=settings.PUBLIC_URL, severity="info", status=_("Working"))
    for channel in watchers:
        try:
            if fault:
                raise ConnectorError(_("Withheld: %(fault)s") % {"fault": fault})
            transports.deliver(channel, Update(card, key=""))
        except ConnectorError as error:
            logger.warning("No heartbeat went to %s. %s", channel, error)
            delivery.note_failure(channel, error)
        else:
            delivery.note_success(channel)


def _what_is_broken() -> str:
    now = clock.now()
    running = Job.objects.filter(kind=OuterRef("kind"), key=OuterRef("key"), due_at__gt=now)
    # A job rightly waits while another of its kind and key is running.
    unblocked = Job.objects.exclude(Exists(running.filter(lease_token__isnull=False)))
    for queue, latest in _LATEST.items():
        if unblocked.filter(queue=queue, due_at__lt=now - latest).exists():
            return _("the %(queue)s queue is not being worked.") % {"queue": queue}
    vital = Job.objects.filter(queue__in=[Queue.TRIAGE, Queue.NOTIFICATION])
    if job := vital.filter(attempts__gte=_MOST_ATTEMPTS).first():
        return _("the job %(job)s keeps failing.") % {"job": job}
    if not usable_routes():
        return _("there is no paging route.")
    if missed := Announcement.objects.exclude(unreached="").first():
        return _("nobody could be paged for incident #%(incident_id)s.") % {
            "incident_id": missed.incident_id
        }
    return ""
