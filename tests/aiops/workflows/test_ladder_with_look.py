"""What the ladder makes of the look's findings, on real folders and processes."""

from aiops.core.roles import SYSTEM
from incidents.catalog.models import Dependency, Service
from incidents.investigation.look.explanation import explain
from incidents.investigation.looking import finding_of, sight_of
from incidents.investigation.models import Look
from incidents.models import Incident
from runbooks import versions
from tests.support.alerts import fire
from tests.support.incidents import cause_of, steps_of
from tests.support.jobs import run_jobs
from tests.support.library import install_shipped
from tests.support.runbooks import definition, full


def calling_ledger(*callers):
    ledger = Service.objects.create(name="ledger")
    for name in callers:
        Dependency.objects.create(caller=Service.objects.create(name=name), callee=ledger)


def test_the_second_look_finds_what_the_first_was_too_early_for_and_leaves_it_to_a_person(estate):
    install_shipped("disk-full")
    estate.clog("cart")
    incident = estate.alert("WritesFailing", "cart")
    assert not incident.diagnoses.latest().confirmed
    old_log = estate.fill("cart")

    estate.timeline.run_for(minutes=1)

    assert cause_of(incident) == ("cart", "disk full", True)
    assert incident.diagnoses.latest().proposal["runbook"] == "disk-full"
    assert (estate.settled(incident).status, incident.plans.count()) == ("escalated", 0)
    assert old_log.exists()


def test_a_second_look_that_has_no_news_adds_no_evidence(estate):
    estate.fill("search")
    incident = estate.alert("Unheard", "cart")
    found = incident.evidence.count()

    estate.timeline.run_for(minutes=2)

    assert found and (incident.looks.count(), incident.evidence.count()) == (2, found)


def test_news_makes_it_look_again_once_escalated(estate):
    estate.clog("cart")
    incident = estate.alert("WritesFailing", "cart")
    estate.timeline.run_for(minutes=2)
    estate.fill("cart")
    estate.timeline.run_for(minutes=4)
    assert (incident.looks.count(), incident.diagnoses.latest().confirmed) == (2, False)

    assert estate.alert("HighErrorRate", "cart") == incident

    assert cause_of(incident) == ("cart", "disk full", True)
    assert estate.settled(incident).status == "escalated"


def test_two_incidents_that_are_traced_to_one_cause_become_one_with_one_fix(estate):
    install_shipped("disk-full")
    calling_ledger("cart", "search")
    estate.fill("ledger")
    alerts = [fire(estate.source, service=name, group="service") for name in ("cart", "search")]
    assert Incident.objects.open().count() == 2

    run_jobs()

    incident = Incident.objects.open().get()
    assert set(incident.alerts.all()) == set(alerts)
    assert (incident.status, steps_of(incident)) == ("rca_ready", [("clean_disk", "ledger-logs")])


def test_a_sites_runbook_for_the_victim_is_not_used_when_the_look_confirms_a_dependency(estate):
    versions.publish(definition(checks=[full(60)]), actor=SYSTEM)
    calling_ledger("cart")
    estate.clog("cart"), estate.fill("ledger")

    incident = estate.alert("WritesFailing", "cart")

    assert (cause_of(incident), incident.plans.count()) == (("ledger", "disk full", True), 0)


def test_a_stored_sight_loads_whatever_fields_have_come_or_gone_since():
    """Add nothing to this one: it stands for the oldest that a site has."""
    cart = {"service": "cart"}
    finding = {"resource": cart, "failure_mode": "disk full", "sentence": "It is full", "gone": 1}
    finding |= {
        "signals": ["state"],
        "logged": [{"by": "cart", "count": 2, "first": 90, "last": 95, "line": "ENOSPC"}],
        "curves": [{"label": "disk_free", "query": "free", "points": [[90, None]]}],
    }
    sight = {"now": 100, "onset": 90, "lead": 60, "findings": [finding], "gone": []}
    sight["complaints"] = [{"name": "WritesFailing", "resource": cart}]
    row = Look(component="cart", failure_mode="disk full", account={"summary": ""}, sight=sight)

    assert explain(sight_of(row)).cause == finding_of(row)
    assert finding_of(row).logged[0].line == "ENOSPC"
