from dataclasses import replace
from datetime import timedelta

import pytest

from aiops.audit import chain, receipts, trail
from aiops.audit.models import AuditEntry, AuditSeal
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from aiops.jobs import queue
from aiops.operations import retention
from aiops.operations.models import RetentionSettings
from incidents import actions, lifecycle
from incidents.alerts.models import Alert
from incidents.catalog.models import Change
from incidents.investigation.models import Exchange
from incidents.models import Incident
from incidents.states import Event
from learning.models import CorpusEntry, IndexedText
from learning.proof import proof_of
from tests.support.alerts import fire, resolve
from tests.support.audit import tamper
from tests.support.console import logged_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.sites import aiops, apply, live_through

pytestmark = pytest.mark.django_db
EVERYTHING = "settings: {retention: {incidents: 200d, audit: 200d}}"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for name, data in retention.CLASSES.items():
        monkeypatch.setitem(retention.CLASSES, name, replace(data, batch_size=7))


@pytest.fixture
def after_days(timeline):
    def run(days):
        chain.seal()
        timeline.jump(days=days)
        queue.enqueue(retention.START)
        run_jobs(retention.START, retention.BATCH)
        chain.seal()

    return run


def records_of(incident):
    return (
        list(incident.alerts.order_by("pk").values()),
        list(incident.evidence.order_by("pk").values()),
        list(incident.looks.order_by("pk").values()),
        list(incident.corpus_entries.order_by("pk").values()),
        list(AuditEntry.objects.filter(incident_id=incident.pk).order_by("pk").values()),
    )


def closed_by_hand(title="Slow"):
    incident = lifecycle.open_incident(title)
    lifecycle.transition(incident.pk, Event.HUMAN_TOOK_OVER)
    return lifecycle.transition(incident.pk, Event.HUMAN_RESOLVED)


def log_in(times):
    return [trail.record(trail.Kind.LOGIN, "logged_in", SYSTEM).pk for _ in range(times)]


def test_each_class_goes_in_its_time_and_what_is_open_or_confirmed_stays(estate, after_days):
    confirmed, waiting = live_through(estate)
    estate.fill("orders")
    fire(estate.source, alertname="DiskFull", service="orders", group="orders", disk="2")
    plain = estate.approve(estate.alert("DiskFull", "orders", group="orders"))
    Change.objects.create(service="orders", at=clock.now(), summary="Deployed", key="1")
    asked = Exchange.objects.create(
        incident=plain, at=clock.now(), request={"a": "b"}, input_tokens=5, output_tokens=1
    )
    kept, whole = [records_of(confirmed), records_of(waiting)], records_of(plain)
    values = list(plain.evidence.order_by("pk").values("summary", "values"))

    after_days(89)
    assert (records_of(plain), plain.alerts.count(), plain.looks.count()) == (whole, 2, 1)

    after_days(2)
    asked.refresh_from_db()
    assert (plain.alerts.count(), list(asked.request), asked.input_tokens) == (1, ["removed"], 5)
    assert all(evidence.data["removed"] for evidence in plain.evidence.all())
    assert not plain.looks.exists()
    assert list(plain.evidence.order_by("pk").values("summary", "values")) == values
    console = logged_in(make_user("viewer", Role.VIEWER))
    assert console.get(plain.get_absolute_url()).status_code == 200

    after_days(1000)
    assert (Incident.objects.count(), Change.objects.count()) == (3, 0)

    apply(EVERYTHING)
    after_days(0)
    assert set(Incident.objects.all()) == {confirmed, waiting}
    after_days(1)
    assert not AuditEntry.objects.filter(incident_id=plain.pk).exists()
    assert [records_of(confirmed), records_of(waiting)] == kept
    assert proof_of(confirmed)
    assert IndexedText.objects.count() == CorpusEntry.objects.exclude(indexed=None).count() == 1
    aiops("audit", "verify")


def test_an_alert_whose_last_incident_is_gone_opens_a_new_one(source, after_days):
    first = fire(source)
    resolve(source, first)
    lifecycle.transition(first.incident_id, Event.HUMAN_TOOK_OVER)
    actions.resolve(first.incident_id, actor=SYSTEM, conclusion="It passed.")
    # As an episode that was muted leaves it.
    Alert.objects.update(incident=None, earlier_incident_id=first.incident_id)
    apply("settings: {retention: {incidents: 7d}}")

    after_days(8)

    assert not Incident.objects.exists()
    assert fire(source).incident.previous is None


@pytest.fixture
def thinned(after_days):
    """A log whose oldest entries are gone, but for those of an open incident among them."""
    log_in(10)
    lifecycle.open_incident("Still open")
    closed_by_hand()
    log_in(10)
    apply(EVERYTHING)
    after_days(201)
    assert not AuditEntry.objects.filter(kind="login").exists()
    return log_in(3), closed_by_hand("Recent")


def test_the_chain_verifies_through_removals_and_a_rotation(
    thinned, after_days, settings, monkeypatch
):
    head = aiops("audit", "head")
    aiops("audit", "verify", "--head", head)
    assert "newer one" in aiops("audit", "verify", "--head", f"2:{'a' * 64}", fails=True)
    monkeypatch.setenv("AIOPS_NEW_SECRET_KEY", "new" * 20)
    aiops("rotate", "secret-key")
    settings.SECRET_KEY = "new" * 20

    after_days(201)

    assert not AuditEntry.objects.filter(pk__in=thinned[0]).exists()
    aiops("audit", "verify")
    settings.SECRET_KEY = "another" * 10
    aiops("rotate", "secret-key", "--lost")
    aiops("audit", "verify")


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM core_auditentry WHERE summary = 'Incident opened'",
        "DELETE FROM core_auditentry WHERE event = 'audit_entries_removed'",
        "DELETE FROM core_auditentry WHERE event = 'incidents_removed'",
        "DELETE FROM core_auditseal WHERE position = (SELECT min(position) FROM core_auditseal)",
    ],
)
def test_tampering_is_still_found_after_retention(thinned, statement):
    tamper(statement)

    assert "removed" in aiops("audit", "verify", fails=True)


def forge(event, removed):
    """All that someone without the key can do: write the entry, and let the sealer chain it."""
    signature = AuditEntry.objects.filter(event=event).first().context["seal"]
    context = {"removed": removed, "seal": signature}
    trail.record(trail.Kind.CONFIGURATION, event, SYSTEM, context=context)
    chain.seal()


def test_a_forged_receipt_excuses_nothing(thinned):
    (_, entry, _), incident = thinned
    chain.seal()
    link = AuditSeal.objects.get(entry_id=entry)
    before = AuditSeal.objects.get(position=link.position - 1)
    tamper(f"DELETE FROM core_auditentry WHERE id = {entry}")
    Incident.objects.filter(pk=incident.pk).delete()

    forge(receipts.AUDIT_REMOVED, [[link.position, before.digest, link.position, link.digest]])
    forge(receipts.INCIDENTS_REMOVED, [incident.pk])

    complaints = aiops("audit", "verify", fails=True)
    assert f"entry {entry} was removed" in complaints
    assert f"#{incident.pk} is in the audit log" in complaints


def test_retention_cannot_be_led_to_remove_what_is_young(thinned, after_days):
    (backdated, *others), incident = thinned
    chain.seal()
    long_ago = clock.now() - timedelta(days=999)
    tamper(f"UPDATE core_auditentry SET at = '{long_ago}' WHERE id = {backdated}")
    Incident.objects.filter(pk=incident.pk).update(created_at=long_ago, resolved_at=long_ago)
    RetentionSettings.objects.update(audit=timedelta(0), incidents=timedelta(0))

    after_days(1)

    assert AuditEntry.objects.filter(pk__in=[backdated, *others]).count() == 3
    assert Incident.objects.filter(pk=incident.pk).exists()
    assert f"entry {backdated} was edited" in aiops("audit", "verify", fails=True)


def test_the_periods_are_set_in_a_file_or_the_admin_and_have_a_floor():
    with pytest.raises(AssertionError, match="90 days at least"):
        apply("settings: {retention: {audit: 30d}}")
    apply("settings: {retention: {alerts: null}}")
    assert RetentionSettings.load().alerts is None

    admin = logged_in(make_user("root", Role.ADMIN))
    admin.post("/admin/operations/retentionsettings/1/change/", {"evidence": "30d"})

    assert RetentionSettings.load().evidence == timedelta(days=30)
