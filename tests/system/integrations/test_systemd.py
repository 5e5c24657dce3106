"""The probes, the look and the actions on a real systemd and its journal."""

import os
import shutil
import signal

import pytest

from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import inventory
from remediation.actions.base import Effect, FailedError, NotAppliedError
from remediation.actions.restart_service import RestartService
from tests.support.hosts import Machine
from tests.support.incidents import cause_of, steps_of
from tests.support.library import install_shipped
from tests.support.probing import approved, make_target, observe, prepared
from tests.support.servers import wait_until
from tests.support.systemd import real_systemd

pytestmark = pytest.mark.xdist_group("systemd")
restart = RestartService()
SERVES = "exec sleep 600"
RUNS_BETWEEN_CRASHES = "sleep 0.3; exit 3"
FOREVER = "Restart=always\nRestartSec=0\nStartLimitInterval=0"


@pytest.fixture(scope="module")
def systemd(tmp_path_factory):
    with real_systemd(tmp_path_factory.mktemp("systemd")) as started:
        yield started


def unit_target(systemd, machine, script, *settings, **config):
    systemd.serve(machine)
    unit = systemd.add(script, *settings)
    return unit, machine.target("process", manager="systemd", name=unit, **config)


def test_a_unit_is_started_restarted_and_the_outcome_can_be_proved(systemd, machine):
    unit, target = unit_target(systemd, machine, SERVES)
    assert observe("process_status").summary == f"{unit} is inactive (result success, 0 restarts)."

    pids = set()
    for _ in ("start", "restart"):
        attempt = approved(restart, target)
        assert restart.effect(attempt)[0] is Effect.NOT_APPLIED
        restart.apply(attempt)
        assert restart.effect(attempt)[0] is Effect.APPLIED
        pids.add(observe("process_status").values["pid"])
    assert len(pids - {0}) == 2


def test_a_unit_that_does_not_exist_is_an_error_and_not_a_stopped_service(systemd, local_machine):
    systemd.serve(local_machine)
    local_machine.target("process", manager="systemd", name="typo.service")

    assert observe("process_status").error == "The unit typo.service is not-found."


@pytest.mark.parametrize(
    ("script", "setting", "said"),
    [
        ("exit 3", "", "exit status 3"),
        ("exit 3", "Restart=always\nRestartSec=60", "exit status 3"),
        (RUNS_BETWEEN_CRASHES, FOREVER, "ended as soon as it was started"),
        (SERVES, "ExecStartPre=/bin/false", "control process exited"),
    ],
)
def test_a_unit_that_does_not_stay_up_is_a_failed_start(
    systemd, local_machine, script, setting, said
):
    _, target = unit_target(systemd, local_machine, script, setting)

    with pytest.raises((NotAppliedError, FailedError), match=f"It did not start.*{said}"):
        restart.apply(approved(restart, target))


@pytest.mark.parametrize(("signal_name", "heard"), [(None, "HUP"), ("USR2", "USR2")])
def test_a_unit_is_reloaded_its_own_way_or_by_a_signal(systemd, local_machine, signal_name, heard):
    traps = "".join(f"trap 'echo ERROR heard {it}' {it}\n" for it in ("HUP", "USR2"))
    unit, target = unit_target(
        systemd,
        local_machine,
        f"{traps}echo ERROR ready; while :; do sleep 0.1; done",
        "ExecReload=/bin/sh -c 'kill -HUP $MAINPID'",
        config_test=[shutil.which("true")],
        reload_signal=signal_name,
    )
    systemd.ctl("start", unit)
    wait_until(lambda: "ready" in (observe("journal_logs").values["text"] or ""), "its traps")
    pid = observe("process_status").values["pid"]
    reload, attempt = prepared("reload_config", target)

    reload.apply(attempt)

    wait_until(lambda: f"heard {heard}" in observe("journal_logs").values["text"], "the journal")
    assert observe("process_status").values["pid"] == pid


def test_a_unit_runs_while_it_reloads(systemd, local_machine):
    unit, _ = unit_target(systemd, local_machine, SERVES, "ExecReload=/bin/sleep 600")
    systemd.ctl("start", unit)
    systemd.ctl("reload", "--no-block", unit)
    systemd.wait(unit, "reload")

    assert observe("process_status").values["running"]


def test_a_search_of_the_host_finds_a_running_unit(systemd, local_machine):
    unit, _ = unit_target(systemd, local_machine, SERVES)
    systemd.ctl("start", unit)

    found = on_host(
        local_machine.reader, inventory.programs, [{"manager": "systemd", "socket": ""}]
    )

    assert (unit in [it["name"] for it in found["programs"]], found["problems"]) == (True, [])


@pytest.fixture
def cart(systemd, estate, tmp_path):
    """Makes the estate's cart a unit that runs a script, and starts it."""

    def start(script, *settings):
        (programs := tmp_path / "systemd").mkdir()
        systemd.serve(Machine(None, None, programs))
        for connection in estate.reader, estate.writer:
            connection.config |= {"search_path": str(programs)}
            connection.save()
        unit = systemd.add(script, *settings)
        config = {"manager": "systemd", "name": unit}
        make_target("cart", "process", estate.reader, estate.writer, config, service="cart")
        install_shipped("service-down")
        systemd.ctl("start", unit)
        return unit

    return start


def test_a_crash_loop_that_systemd_gave_up_on_is_not_restarted(systemd, estate, cart):
    unit = cart("echo 'FATAL cannot open the ledger'; sleep 0.1; exit 3", "Restart=always")
    systemd.wait(unit, "failed")

    incident = estate.alert("ServiceDown", "cart")

    assert cause_of(incident) == ("cart", "start fails", False)
    assert "cannot open the ledger" in incident.diagnoses.latest("pk").summary
    assert not incident.diagnoses.exclude(proposal=None).exists()


def test_a_unit_that_was_killed_is_restarted(systemd, estate, cart):
    unit = cart(SERVES)
    os.kill(observe("process_status").values["pid"], signal.SIGKILL)
    systemd.wait(unit, "failed")

    incident = estate.approve(estate.alert("ServiceDown", "cart"))

    assert "killed by a signal" in incident.diagnoses.latest("pk").summary
    assert steps_of(incident) == [("restart_service", "cart")]
    assert systemd.ctl("is-active", unit) == "active"
