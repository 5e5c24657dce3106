"""Empties the inbox, one partition a job, so that other jobs get their turn in a storm."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError, transaction

from aiops.audit import trail
from aiops.core import clock, configuration
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor, Role
from aiops.jobs import queue
from incidents.alerts.envelope import Envelope
from incidents.alerts.ingest import inbox, partitions
from incidents.alerts.ingest.partitions import Partition
from incidents.alerts.models import Delivery
from incidents.alerts.senders.labels import digest
from incidents.alerts.triage.batch import Batch
from incidents.alerts.triage.copies import Received
from incidents.alerts.triage.store import lock_triage
from incidents.states import Severity

logger = logging.getLogger(__name__)

SET_ASIDE = "DeliverySetAside"
# A batch has a fixed cost of some hundred alerts' worth. So once deliveries come as a stream, the
# job keeps its lease a moment longer, and the next batch is a larger one.
STREAM = 5
LINGER_SECONDS = 0.2
# The keys of the jobs that may run at once. A webhook asks for the first.
LANES = ["", *map(str, range(1, 8))]

# Python runs one thread at a time, so a second one would only slow the one whose turn it is.
_this_process = threading.Lock()


def drain(lane: str = "") -> None:
    if not _this_process.acquire(blocking=not lane):
        return
    # A batch makes a hundred thousand objects, which are freed without the collector's walks.
    gc.disable()
    try:
        deliveries = triage_next()
    finally:
        gc.enable()
        _this_process.release()
    room = 1 - sum(delivery.alert_count for delivery in deliveries) / inbox.BATCH_ALERTS
    if room <= 0:
        # More is waiting, so one more worker is asked to join in.
        now, following = clock.now(), LANES[(LANES.index(lane) + 1) % len(LANES)]
        queue.enqueue_all(inbox.DRAIN.job(key, now) for key in (lane, following))
    elif len(deliveries) >= STREAM:
        time.sleep(LINGER_SECONDS * room)


def triage_next() -> list[Delivery]:
    """Triage the next partition, after any that has no worker. Returns their deliveries."""
    own, done = partitions.cut(), list[Delivery]()
    while partition := _triage_oldest():
        if partition.is_first:
            done += partition.deliveries
            if partition.pk == own:
                break
    return done


def _triage_oldest() -> Partition | None:
    with _attempt([]):
        return _in_turn(_apply)
    # What earlier jobs read of the catalogue may not fit what this one has read since.
    with transaction.atomic(), configuration.as_of(None):
        return _in_turn(_single_out)


def _in_turn(apply: Callable[[list[Delivery]], None]) -> Partition | None:
    """If an earlier one has lost its worker, this one is put back."""
    lock_triage(shared=True)
    partition = partitions.take()
    if partition and (partition.is_first or not _apply_overlapping(partition)):
        if partition.wait_for_turn():
            apply(partition.deliveries)
        else:
            transaction.set_rollback(True)
    return partition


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


def _apply_overlapping(partition: Partition) -> bool:
    """Do beforehand all that no earlier partition can change. False if nothing was applied."""
    contested = partition.contested()
    if contested is None:
        return False
    with _attempt([]):
        batch, received = Batch(locked=True), _unpacked(partition.deliveries)
        ours, disputed = _split(received, contested)
        changed = batch.fold(ours)
        if not partition.wait_for_turn() or batch.is_outdated():
            return False
        batch.now = clock.now()
        batch.commit(batch.in_order(changed + batch.fold(disputed), received))
        inbox.mark_stored(partition.deliveries)
        return True
    return False


def _split(received: list[Received], contested: set[int]) -> tuple[list[Received], list[Received]]:
    ours: list[Received] = []
    disputed: list[Received] = []
    for source_id, at, envelopes in received:
        sides: tuple[list[Envelope], list[Envelope]] = [], []
        for envelope in envelopes:
            sides[inbox.fingerprint_hash(envelope) in contested].append(envelope)
        ours.append((source_id, at, sides[0]))
        disputed.append((source_id, at, sides[1]))
    return ours, disputed


def _apply(deliveries: list[Delivery]) -> None:
    Batch(locked=True).take_in(_unpacked(deliveries))
    inbox.mark_stored(deliveries)


def _single_out(deliveries: list[Delivery]) -> None:
    """A batch that fails is halved until the delivery that causes it is alone."""
    errors: list[Exception] = []
    with _attempt(errors):
        _apply(deliveries)
    if errors and len(deliveries) > 1:
        _single_out(deliveries[: len(deliveries) // 2])
        _single_out(deliveries[len(deliveries) // 2 :])
    elif errors and deliveries:
        logger.error("%s was set aside.", deliveries[0], exc_info=errors[0])
        _set_aside(deliveries[0], redact(f"{type(errors[0]).__name__}: {errors[0]}")[:1000])


@contextmanager
def _attempt(errors: list[Exception]) -> Iterator[None]:
    """An error that a delivery may have caused undoes the block, and goes into `errors`."""
    try:
        with transaction.atomic():
            yield
    except Exception as error:
        if isinstance(error, queue.LeaseLostError) or _is_passing(error):
            raise
        errors.append(error)


def _unpacked(deliveries: list[Delivery]) -> list[Received]:
    return [(it.source_id, it.received_at, inbox.envelopes_of(it)) for it in deliveries]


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
