import threading
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from aiops.core.roles import Actor, Role
from aiops.workflows.investigation import responding
from aiops.workflows.learning import run_backtest
from incidents.alerts.scope import scope_for
from incidents.catalog.resource import Resource
from incidents.evidence.models import Evidence
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES
from incidents.evidence.replay import replaying
from learning.feedback import confirm_cause
from runbooks import backtest
from runbooks.trials import recording_for, try_checks
from tests.support.runbooks import definition, full


def clogged():
    return definition(checks=[full(60)])


def forbid_live_reading(monkeypatch):
    for probe in PROBES.values():
        monkeypatch.setattr(probe, "run", lambda *_: pytest.fail("A probe ran."))


def test_a_backtest_tells_agreement_from_disagreement_and_from_missing_evidence(
    estate, monkeypatch
):
    def looked_at(service, cause=None, probe=True):
        incident = estate.alert("WritesFailing", service)
        if probe:
            responding.run_probe(incident.pk, "disk_usage", {}, actor=estate.person)
        if cause:
            responding.diagnose(incident.pk, actor=estate.person, summary="So.", **cause)
            confirm_cause(incident.pk, actor=estate.person)

    solved = estate.solve_by_hand("WritesFailing", "cart")
    for service in ("search", "mail", "auth"):
        estate.clog(service)
    estate.logs_of("feed"), estate.logs_of("ads")
    looked_at("search", {"failure_mode": "read-only mount"})
    looked_at("mail")
    looked_at("auth", probe=False)
    looked_at("feed", {"failure_mode": "read-only mount"})
    looked_at("ads", {"failure_mode": "Disk full"})
    estate.alert("SomethingElse", "other")
    confirm_cause(solved.pk, actor=estate.person)
    forbid_live_reading(monkeypatch)
    stored = Evidence.objects.count()

    result = run_backtest(clogged(), actor=estate.person)

    assert {case.incident.service: case.verdict for case in result.cases} == {
        "cart": "agrees",
        "search": "disagrees",
        "mail": "unconfirmed",
        "auth": "not_recorded",
        "feed": "ruled_out",
        "ads": "missed",
    }
    assert (result.matched, result.truncated, Evidence.objects.count()) == (3, False, stored)
    assert not run_backtest(clogged(), actor=Actor("v", Role.VIEWER, 1, frozenset())).cases
    monkeypatch.setattr(backtest, "MOST_REPLAYED", 2)
    bounded = run_backtest(clogged(), actor=estate.person)
    assert (len(bounded.cases), bounded.truncated) == (2, True)


def test_a_further_incident_costs_a_backtest_only_the_lookup_of_its_targets(estate, monkeypatch):
    for solved in [estate.solve_by_hand("WritesFailing", name) for name in ("cart", "mail")]:
        confirm_cause(solved.pk, actor=estate.person)

    def queries_for(incidents):
        monkeypatch.setattr(backtest, "MOST_REPLAYED", incidents)
        with CaptureQueriesContext(connection) as queries:
            result = run_backtest(clogged(), actor=estate.person)
        assert result.counts[backtest.Verdict.AGREES] == incidents
        lookups = sum('FROM "catalog_target"' in query["sql"] for query in queries)
        assert lookups == incidents
        return len(queries) - lookups

    assert queries_for(2) == queries_for(1)


def test_a_replay_sees_the_fault_as_it_was_and_never_the_world(estate, monkeypatch):
    incident = estate.solve_by_hand("WritesFailing", "cart")
    assert try_checks(clogged(), incident.pk, actor=estate.person).would_match
    assert not try_checks(clogged(), incident.pk, actor=estate.person, live=True).would_match
    estate.days_later()
    late = definition(checks=[{"probe": "deleted_open_files", "value": 0}])
    try_checks(late, incident.pk, actor=estate.person, live=True)
    assert run_backtest(late, actor=estate.person).cases[0].verdict == "not_recorded"
    estate.logs_of("search")
    forbid_live_reading(monkeypatch)
    scope = scope_for(incident)
    here = Observer(incident.pk, scope, "made before the replay")

    with replaying(recording_for(incident, None)) as recording:
        elsewhere = Observer(incident.pk, replace(scope, resource=Resource(service="search")), "")
        assert here.observe("disk_usage", {}).values["used_percent"] == 70
        assert "never recorded" in here.observe("deleted_open_files", {}).error
        assert "never recorded" in elsewhere.observe("disk_usage", {}).error
    assert [probe for probe, _ in recording.missing] == ["deleted_open_files", "disk_usage"]

    monkeypatch.setattr("aiops.core.clock.now", lambda: scope.now)
    seen = []
    thread = threading.Thread(target=lambda: seen.append(elsewhere.glance("dns", {}).error))
    thread.start()
    thread.join()
    assert "never recorded" in seen[0]


def test_a_parameter_that_the_alert_does_not_fit_makes_the_runbook_unknown(estate):
    typed = definition(
        checks=[full("${params.limit}")],
        parameters={"limit": {"source": "labels.limit", "type": "number", "maximum": 100}},
    )
    outcomes = {}
    for service, limit in (("cart", "95"), ("mail", "100"), ("feed", "lots")):
        estate.fill(service)
        incident = estate.alert("WritesFailing", service, limit=limit)
        outcomes[limit] = try_checks(typed, incident.pk, actor=estate.person, live=True).outcome

    assert outcomes == {"95": "holds", "100": "fails", "lots": "unknown"}
