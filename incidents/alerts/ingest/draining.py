"""Empties the inbox, one bounded batch a job, so that other jobs get their turn in a storm."""

import logging
import time

from django.db import InterfaceError, OperationalError, transaction

from aiops.audit import trail
from aiops.core import clock
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor, Role
from aiops.jobs import queue
from incidents.alerts.envelope import Envelope
from incidents.alerts.ingest import inbox
from incidents.alerts.models import Delivery
from incidents.alerts.senders.labels import digest
from incidents.alerts.triage.batch import Batch
from incidents.alerts.triage.store import lock_triage
from incidents.states import Severity

logger = logging.getLogger(__name__)

SET_ASIDE = "DeliverySetAside"
# A batch has a fixed cost of some hundred alerts' worth. So once deliveries come as a stream, the
# job keeps its lease a moment longer, and the next batch is a larger one.
STREAM = 5
LINGER_SECONDS = 0.2


def drain() -> None:
    with transaction.atomic():
        lock_triage()
        deliveries = inbox.next_batch()
        if deliveries:
            _apply(deliveries)
    if sum(delivery.alert_count for delivery in deliveries) >= inbox.BATCH_ALERTS:
        queue.enqueue(inbox.DRAIN)
    elif len(deliveries) >= STREAM:
        time.sleep(LINGER_SECONDS)


@transaction.atomic
def retry(delivery: Delivery, *, actor: Actor) -> None:
    """Put a delivery that was set aside back in the inbox."""
    actor.require(Role.ADMIN)
    set_aside = Delivery.objects.filter(outcome=Delivery.Outcome.SET_ASIDE)
    if set_aside.filter(pk=delivery.pk).update(outcome=Delivery.Outcome.PENDING, note=""):
        trail.record(trail.Kind.INTAKE, "delivery_retried", actor, subject=delivery)
        queue.enqueue(inbox.DRAIN)
        if not set_aside.filter(source=delivery.source_id).exists():
            inbox.append(delivery.source_id, [_warning(firing=False)], clock.now())


def _apply(deliveries: list[Delivery]) -> None:
    """A batch that fails is halved until the delivery that causes it is alone."""
    try:
        with transaction.atomic():
            Batch().take_in((d.source_id, d.received_at, inbox.envelopes_of(d)) for d in deliveries)
            inbox.mark_stored(deliveries)
    except queue.LeaseLostError:
        raise
    except Exception as error:
        if _is_passing(error):
            raise
        if len(deliveries) == 1:
            logger.exception("%s was set aside.", deliveries[0])
            _set_aside(deliveries[0], redact(f"{type(error).__name__}: {error}")[:1000])
        else:
            _apply(deliveries[: len(deliveries) // 2])
            _apply(deliveries[len(deliveries) // 2 :])


def _is_passing(error: Exception) -> bool:
    """The database's trouble and not the delivery's, unless a value is past one of its limits."""
    state = getattr(error.__cause__, "sqlstate", None) or ""
    return isinstance(error, OperationalError | InterfaceError) and not state.startswith("54")


def _set_aside(delivery: Delivery, cause: str) -> None:
    Delivery.objects.filter(pk=delivery.pk).update(outcome=Delivery.Outcome.SET_ASIDE, note=cause)
    summary = recorded(
        "%(delivery)s could not be stored, and was set aside: %(cause)s",
        delivery=delivery,
        cause=cause,
    )
    trail.record(trail.Kind.INTAKE, "delivery_set_aside", SYSTEM, summary, subject=delivery)
    if delivery.note != SET_ASIDE:
        inbox.append(delivery.source_id, [_warning(firing=True)], clock.now(), note=SET_ASIDE)


def _warning(*, firing: bool) -> Envelope:
    description = recorded(
        "Alerts were acknowledged but could not be stored. The admin's Deliveries page has the "
        "cause, and can retry them."
    )
    return Envelope(
        fingerprint=digest(SET_ASIDE),
        firing=firing,
        name=SET_ASIDE,
        severity=Severity.CRITICAL,
        annotations={"description": description},
        about_monitoring=True,
    )
