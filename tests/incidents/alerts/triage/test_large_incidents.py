"""One more alert costs the same however many the incident has, and its context stays true."""

from datetime import timedelta

import pytest
from django.db import connection

from aiops.core import clock
from aiops.jobs.models import Job
from aiops.workflows.paging import contents
from aiops.workflows.paging.calls import announce
from aiops.workflows.paging.cards import draw_card
from incidents import stages
from incidents.alerts.ingest import inbox, webhook
from incidents.alerts.models import Alert, IncidentTriage, Silence
from incidents.alerts.scope import sample_subjects
from incidents.alerts.triage import describing
from incidents.alerts.triage.describing import Site, describe
from incidents.models import Incident
from tests.support.alerts import member, send, triage_settings
from tests.support.jobs import run_jobs
from tests.support.triage import assert_counts_are_true, calls, context

# The site's language is read every few seconds, whatever happens.
_NOT_COUNTED = "core_job", "append_deliveries", "SAVEPOINT", "localesettings"
_ROWS_READ = """
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
WHERE oid = 'alerts_alert'::regclass
    OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = 'alerts_alert'::regclass)
"""


@pytest.fixture
def add(source, timeline):
    now, numbers = clock.now(), iter(range(10**6))

    def add(count=1, **labels):
        members = [
            member(starts_at=now, **{"service": f"s{n % 10}", "host": "h", "n": str(n)} | labels)
            for n in (next(numbers) for _ in range(count))
        ]
        send(source, *members, group="host", triage=False)
        run_jobs(inbox.DRAIN)
        timeline.run_for(stages.TRIAGE, seconds=6)

    return add


def cost(action):
    """Queries, and rows read of the alerts and their indexes."""
    queries = []

    def count(execute, statement, *rest):
        if not any(word in statement for word in _NOT_COUNTED):
            queries.append(statement[:60])
        return execute(statement, *rest)

    with connection.cursor() as cursor:
        cursor.execute(_ROWS_READ)
        (before,) = cursor.fetchone()
        with connection.execute_wrapper(count):
            action()
        cursor.execute(_ROWS_READ)
        return queries, cursor.fetchone()[0] - before


def test_queries_and_rows_do_not_grow_with_the_incident(add, monkeypatch):
    monkeypatch.setattr(webhook, "RECOUNT_SECONDS", 0)
    with connection.cursor() as cursor:
        # As the planner does by itself on a table of any size.
        cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off")
    alike, new = [], []
    triage_settings(group_wait=timedelta(hours=1), group_interval=timedelta(hours=1))
    for size in 600, 2400:
        add(size)
        alike.append(cost(add))
        new.append(cost(lambda size=size: add(service=f"new-{size}")))

    assert Incident.objects.get().triage.alert_count == 3004
    assert alike[0] == alike[1]
    assert len(alike[0][0]) <= 19 and alike[0][1] <= 2
    assert len(new[1][0]) <= len(new[0][0]) and new[1][1] <= new[0][1] + 5


def test_a_large_incident_is_described_from_fewer_alerts_to_the_same_end(add, monkeypatch):
    def described():
        describe(incident := Incident.objects.get(), Site())
        found = context(incident)
        ranked = [(it.name, it.score, it.resource.service) for it in found.candidates]
        return ranked, found.services, incident.title, incident.impact, incident.severity

    calls("s1 s2 s3")
    for name, severity in ("A", "warning"), ("B", "warning"), ("C", "critical"):
        add(40, alertname=name, severity=severity)
    whole = described()
    monkeypatch.setattr(describing, "LARGE_INCIDENT", 100)

    assert described() == whole
    assert len(sample_subjects(Incident.objects.get().pk)) == 20


def test_an_alert_that_leaves_the_context_as_it_is_is_still_news(add, timeline):
    add(120)
    timeline.run_for(stages.TRIAGE, seconds=40)
    add()
    assert Incident.objects.get().last_event == "preprocess_done"
    timeline.run_for(stages.TRIAGE, minutes=5)
    assert Incident.objects.get().last_event == "new_alert_merged"


@pytest.mark.parametrize(
    "labels",
    [
        {},
        {"alertname": "Other"},
        {"severity": "critical"},
        {"service": "new"},
        {"namespace": "elsewhere"},
        {"alertname": "NodeDown"},
    ],
)
def test_the_context_is_what_describing_it_anew_would_make_it(add, labels):
    add(120)
    Job.objects.filter(kind=stages.ANNOUNCE.name).delete()
    add(**labels)
    incident = Incident.objects.get()
    found = context(incident), incident.title, incident.severity

    assert Job.objects.filter(kind=stages.ANNOUNCE.name).exists()
    describe(incident, Site())
    incident.refresh_from_db()
    assert found == (context(incident), incident.title, incident.severity)
    assert found[0].alert_count == 121


@pytest.fixture
def large(add, phones, timeline):
    """An incident of 620 alerts that has been paged, and has no work left."""
    phones.route_to(None, "warning")
    add(620)
    timeline.run_for(stages.TRIAGE, stages.ANNOUNCE, minutes=6)
    Job.objects.all().delete()
    return Incident.objects.get()


def work_asked_for():
    return set(Job.objects.filter(kind__startswith="incident.").values_list("kind", flat=True))


def one_more(source, status="firing", **labels):
    starts_at = Alert.objects.order_by("pk").first().starts_at
    given = {"service": "s1", "host": "h", "n": "more"} | labels
    send(source, member(status, starts_at=starts_at, **given), group="host", triage=False)
    run_jobs(inbox.DRAIN)


@pytest.mark.parametrize(
    ("change", "counts"), [({}, (621, 621)), ({"status": "resolved", "n": "1"}, (620, 619))]
)
def test_an_alert_whose_symptom_fires_anyway_is_only_counted(source, large, change, counts):
    one_more(source, **change)

    large.refresh_from_db()
    assert (context(large).alert_count, context(large).firing_count) == counts
    assert not work_asked_for() and not large.triage.has_news
    assert_counts_are_true()


@pytest.mark.parametrize(
    "labels", [{"alertname": "Other"}, {"service": "new"}, {"severity": "critical"}, {"team": "b"}]
)
def test_any_other_alert_is_news_to_a_large_incident(source, large, labels):
    one_more(source, **labels)

    assert stages.TRIAGE.name in work_asked_for()
    assert IncidentTriage.objects.get().has_news


def test_a_machine_that_is_down_is_news_to_a_large_incident_whatever_fires_already(source, large):
    one_more(source, alertname="NodeDown", severity="critical", n="first")
    run_jobs(stages.TRIAGE)
    Job.objects.all().delete()

    one_more(source, alertname="NodeDown", severity="critical")

    assert stages.TRIAGE.name in work_asked_for()


def test_the_end_of_a_symptom_is_not_only_counted(source, large):
    one_more(source, service="new")
    IncidentTriage.objects.update(stale=False)

    one_more(source, "resolved", service="new")

    assert IncidentTriage.objects.get().stale


@pytest.mark.parametrize("hidden", [{"muted_by": "silence:1"}, {"quiet": "already_firing"}])
def test_an_alert_is_announced_if_its_like_page_nobody(source, large, hidden):
    Alert.objects.update(**hidden)

    one_more(source)

    assert stages.ANNOUNCE.name in work_asked_for()


def test_an_alert_that_a_later_silence_misses_is_announced(source, large):
    Silence.objects.create(matchers='n=~"[0-9]+"', ends_at=clock.now() + timedelta(hours=1))
    announce(large.pk)
    Job.objects.all().delete()

    one_more(source)

    assert stages.ANNOUNCE.name in work_asked_for()


def test_cards_are_updated_when_their_rounded_counts_change(source, large):
    for number in range(5):
        one_more(source, n=f"more-{number}")
    assert not work_asked_for()

    one_more(source)

    assert work_asked_for() == {stages.ANNOUNCE.name}
    large.refresh_from_db()
    assert "Alerts firing: about 630 of 630." in str(draw_card(contents.of(large), 0))
