"""What the ladder makes of the look's findings, on real folders and processes."""

import shutil

import pytest

from aiops.core import clock
from aiops.core.roles import SYSTEM
from incidents.catalog.models import Dependency, Service
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Reading
from incidents.investigation.look.explanation import explain
from incidents.investigation.looking import finding_of, sight_of
from incidents.investigation.models import Look
from incidents.models import Incident
from runbooks import versions
from tests.runbooks.helpers import definition, full
from tests.support.alerts import fire
from tests.support.jobs import run_jobs
from tests.support.library import install_shipped
from tests.support.replicas import HOSTS


def cause_of(incident):
    found = incident.diagnoses.latest()
    return found.component, found.failure_mode, found.confirmed


def steps_of(incident):
    return list(incident.plans.get().steps.values_list("action", "target_name"))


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


def test_log_text_alone_is_shown_first_and_acts_on_nothing(estate, replicas):
    install_shipped("disk-full")
    logged = {"probe": "finding", "args": {"failure_mode": "disk full"}, "field": "logged"}
    versions.publish(definition(checks=[logged | {"op": ">", "value": 0}]), actor=SYSTEM)
    estate.clog("cart")
    line = f"{clock.now().isoformat()} ERROR OSError: [Errno 28] No space left on device\n"
    (log := replicas.folder / "cart.log").write_text(line * 20)
    replicas.configure(log_files=[str(log)])

    incident = estate.alert("WritesFailing", "cart")

    assert cause_of(incident) == ("cart", "disk full", False)
    assert incident.evidence.get(asked_by="runbook logs-full v1").checks.get().outcome == "holds"
    assert (incident.status, incident.plans.count()) == ("escalated", 0)


def test_no_restart_is_offered_for_a_process_whose_configuration_does_not_load(estate, replicas):
    install_shipped("service-down")
    replicas.configure(config_test=[shutil.which("false")])
    replicas.stop("app1")

    incident = estate.alert("ServiceDown", "cart", host="app1")

    assert cause_of(incident) == ("cart", "configuration does not load", True)
    assert not incident.diagnoses.exclude(proposal=None).exists()


def test_the_unwell_one_of_two_replicas_is_restarted(estate, replicas):
    install_shipped("service-down")
    replicas.stop("app2")
    well = replicas.pid("app1")

    incident = estate.approve(estate.alert("HighErrorRate", "cart"))

    assert steps_of(incident) == [("restart_service", "cart-app2")]
    assert (incident.last_event, incident.tier) == ("verify_passed", 1)
    assert (replicas.pid("app1"), replicas.state("app2")) == (well, "RUNNING")


@pytest.mark.parametrize("replicas", [False, True], ids=["own links", "one link"], indirect=True)
def test_a_bad_release_is_rolled_back_on_both_replicas(estate, replicas):
    install_shipped("bad-release", "service-down")
    replicas.release_a_crash()

    incident = estate.approve(estate.alert("HighErrorRate", "cart"))

    assert steps_of(incident) == [("rollback_release", f"cart-{host}") for host in HOSTS]
    assert [step.state for step in incident.plans.get().steps.all()] == ["done", "done"]
    for host, link in replicas.links.items():
        assert (link.resolve().name, replicas.state(host)) == ("v1", "RUNNING")


def test_a_confirmed_finding_does_not_displace_a_runbook_for_kubernetes(
    estate, replicas, monkeypatch
):
    install_shipped("bad-rollout", "bad-release")
    replicas.release_a_crash()
    staged = {
        "kubernetes_rollouts": {"recent": 1},
        "kubernetes_workload": {"rolled_out": False, "problems": "CrashLoopBackOff"},
    }
    for name, values in staged.items():
        monkeypatch.setattr(PROBES[name], "run", lambda *_, values=values: Reading("", values))
    pod = {"namespace": "shop", "pod": "cart-5d9c7b6f4d-x2k8p", "container": "cart"}
    alert = fire(estate.source, alertname="KubePodCrashLooping", job="kube-state-metrics", **pod)

    incident = estate.settled(alert.incident)

    assert incident.looks.get().confirmed
    assert incident.diagnoses.latest().reference == "runbook bad-rollout v1"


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
