"""The ladder, on replicas under a real supervisor."""

import shutil

import pytest

from aiops.core import clock
from aiops.core.roles import SYSTEM
from runbooks import versions
from tests.support.incidents import cause_of, steps_of
from tests.support.library import install_shipped
from tests.support.replicas import HOSTS
from tests.support.runbooks import definition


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
