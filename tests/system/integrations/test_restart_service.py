import json
import os
import signal

import pytest

from aiops.connectors.errors import ConnectorError
from remediation.actions.base import Effect, FailedError, NotAppliedError
from remediation.actions.restart_service import RestartService
from tests.support.probing import approved, make_target, observe, prepared
from tests.support.servers import wait_until
from tests.support.webserver import web_server

restart = RestartService()


def test_supervisor_program_is_started_restarted_and_the_outcome_can_be_proved(
    machine, supervisor_socket
):
    target = machine.target("process", manager="supervisor", name="cart", socket=supervisor_socket)
    down = observe("process_status")
    assert (down.values["running"], down.component, down.target) == (False, "cart", "cart")

    pids = []
    for _ in ("start", "restart"):
        attempt = approved(restart, target)
        assert restart.preview(target, attempt.approved).undo == ""
        assert restart.effect(attempt)[0] is Effect.NOT_APPLIED
        restart.apply(attempt)
        assert restart.effect(attempt)[0] is Effect.APPLIED
        assert restart.drift(attempt.approved, restart.snapshot(target))
        pids.append(observe("process_status").values["pid"])
    assert 0 not in pids
    assert pids[0] != pids[1]


def test_a_restart_cut_off_between_stop_and_start_is_not_called_done(
    local_machine, supervisor_socket
):
    config = {"manager": "supervisor", "name": "cart", "socket": supervisor_socket}
    target = local_machine.target("process", **config)
    restart.apply(approved(restart, target))
    attempt = approved(restart, target)

    os.kill(attempt.before.detail["pid"], signal.SIGTERM)
    wait_until(lambda: not observe("process_status").values["running"], "the program to end")

    assert restart.effect(attempt)[0] is Effect.UNKNOWN


def test_a_program_that_cannot_start_fails_the_step(local_machine, supervisor_socket):
    config = {"manager": "supervisor", "name": "broken", "socket": supervisor_socket}
    target = local_machine.target("process", **config)

    with pytest.raises(NotAppliedError, match="NO_FILE"):
        restart.apply(approved(restart, target))


def test_nothing_is_restarted_without_a_write_connection(local_machine, supervisor_socket):
    config = {"manager": "supervisor", "name": "cart", "socket": supervisor_socket}
    target = make_target("cart", "process", local_machine.reader, config=config)

    with pytest.raises(NotAppliedError, match="no write connection"):
        restart.apply(approved(restart, target))
    assert observe("process_status").values["state"] == "stopped"


SYSTEMCTL = """
calls = sys.argv[0] + ".calls"
with open(calls, "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
starts = open(calls).read().count('"restart"')
if sys.argv[1] == "show":
    print("LoadState=" + ("loaded" if sys.argv[-1] == "cart.service" else "not-found"))
    print("ActiveState=active\\nSubState=running" if starts else "ActiveState=failed")
    print(f"MainPID={starts}\\nInvocationID={starts:032}\\nResult=oom-kill\\nNRestarts=5")
    print(f"InactiveExitTimestampMonotonic={starts}")
"""


def test_systemd_unit_is_restarted_once(machine):
    machine.install("systemctl", SYSTEMCTL)
    target = machine.target("process", manager="systemd", name="cart.service")
    assert observe("process_status").summary == (
        "cart.service is failed (result oom-kill, 5 restarts)."
    )
    attempt = approved(restart, target)

    restart.apply(attempt)

    calls = map(json.loads, (machine.programs / "systemctl.calls").read_text().splitlines())
    assert [call for call in calls if "show" not in call] == [
        ["--no-ask-password", "restart", "--", "cart.service"]
    ]
    assert restart.effect(attempt)[0] is Effect.APPLIED


def test_a_unit_that_does_not_exist_is_an_error_and_not_a_stopped_service(local_machine):
    local_machine.install("systemctl", SYSTEMCTL)
    local_machine.target("process", manager="systemd", name="typo.service")

    assert observe("process_status").error == "The unit typo.service is not-found."


def test_docker_restart_whose_answer_is_lost_is_not_repeated_and_is_proved(
    local_machine, socket_folder
):
    def docker(request):
        if request.method == "POST":
            return None
        starts = sum(seen.method == "POST" for seen in daemon.requests)
        state = {"Status": "running", "Pid": 7, "ExitCode": 0, "OOMKilled": False}
        state |= {"StartedAt": f"2030-01-01T00:00:0{starts}Z"}
        state |= {"Health": {"Status": "healthy" if starts else "unhealthy"}}
        return 200, {"State": state, "RestartCount": 0}

    socket = str(socket_folder / "fake-daemon")
    with web_server(docker, unix_socket=socket) as daemon:
        target = local_machine.target("process", manager="docker", name="cart", socket=socket)
        assert observe("process_status").values["state"] == "unhealthy"
        attempt = approved(restart, target)

        with pytest.raises(ConnectorError, match="No answer"):
            restart.apply(attempt)

        assert restart.effect(attempt)[0] is Effect.APPLIED
    assert [r.path for r in daemon.requests if r.method == "POST"] == ["/containers/cart/restart"]


def test_a_manager_that_is_gone_at_the_moment_of_acting_has_changed_nothing(
    local_machine, supervisor_socket, socket_folder
):
    config = {"manager": "supervisor", "name": "cart", "socket": supervisor_socket}
    attempt = approved(restart, local_machine.target("process", **config))
    (socket_folder / "socket").unlink()

    with pytest.raises(NotAppliedError, match="No answer"):
        restart.apply(attempt)


@pytest.mark.parametrize(
    ("message", "error"),
    [
        (
            "Job for cart.service failed because the control process exited with error code.",
            NotAppliedError,
        ),
        (
            "A dependency job for cart.service failed. See 'journalctl -xe' for details.",
            NotAppliedError,
        ),
        ("Failed to restart cart.service: Interactive authentication required.", NotAppliedError),
        ("Failed to restart cart.service: Connection timed out", ConnectorError),
    ],
)
def test_a_job_that_systemd_failed_is_a_failure_and_a_lost_answer_is_not(
    local_machine, message, error
):
    refusing = f"if 'restart' in sys.argv: sys.exit({message!r})\n"
    local_machine.install("systemctl", refusing + SYSTEMCTL)
    target = local_machine.target("process", manager="systemd", name="cart.service")

    with pytest.raises(error, match=message):
        restart.apply(approved(restart, target))


def test_a_container_that_docker_stopped_and_cannot_start_is_a_failure(
    local_machine, socket_folder
):
    def docker(request):
        if request.method == "POST":
            return 500, {"message": "Cannot restart container cart: port is already allocated"}
        stopped = any(seen.method == "POST" for seen in daemon.requests)
        state = {"Status": "exited" if stopped else "running", "Pid": 0 if stopped else 7}
        state |= {"ExitCode": 0, "OOMKilled": False, "StartedAt": "2030-01-01T00:00:00Z"}
        return 200, {"State": state, "RestartCount": 0}

    socket = str(socket_folder / "fake-daemon")
    with web_server(docker, unix_socket=socket) as daemon:
        target = local_machine.target("process", manager="docker", name="cart", socket=socket)
        with pytest.raises(FailedError, match=r"already allocated.*cart is exited"):
            restart.apply(approved(restart, target))


@pytest.mark.parametrize(
    ("signal_name", "command"), [(None, "reload"), ("USR2", "kill --kill-who=main --signal=USR2")]
)
def test_a_systemd_unit_is_reloaded_its_own_way_or_by_a_signal(local_machine, signal_name, command):
    local_machine.install("systemctl", SYSTEMCTL)
    local_machine.install("check", "")
    config = {"config_test": ["check"], "reload_signal": signal_name}
    target = local_machine.target("process", manager="systemd", name="cart.service", **config)
    restart.apply(approved(restart, target))
    reload, attempt = prepared("reload_config", target)

    reload.apply(attempt)

    calls = map(json.loads, (local_machine.programs / "systemctl.calls").read_text().splitlines())
    changes = [" ".join(call) for call in calls if "show" not in call]
    assert changes[1:] == [f"--no-ask-password {command} -- cart.service"]
