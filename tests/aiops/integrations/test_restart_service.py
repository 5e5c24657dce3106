import pytest

from aiops.connectors.errors import ConnectorError
from remediation.actions.base import Effect, FailedError, NotAppliedError
from remediation.actions.restart_service import RestartService
from tests.support.host_files import SYSTEMCTL
from tests.support.probing import approved, observe
from tests.support.webserver import web_server

restart = RestartService()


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


@pytest.mark.parametrize(
    ("answer", "code", "said"),
    [
        ((500, {"message": "Cannot restart cart: port is already allocated"}), 0, "allocated"),
        ((204, ""), 3, "ended as soon as it was started"),
    ],
)
def test_a_container_that_docker_stopped_and_cannot_start_is_a_failure(
    local_machine, socket_folder, answer, code, said
):
    def docker(request):
        if request.method == "POST":
            return answer
        stopped = any(seen.method == "POST" for seen in daemon.requests)
        state = {"Status": "exited" if stopped else "running", "Pid": 0 if stopped else 7}
        state |= {"ExitCode": code, "OOMKilled": False, "StartedAt": "2030-01-01T00:00:00Z"}
        return 200, {"State": state, "RestartCount": 0}

    socket = str(socket_folder / "fake-daemon")
    with web_server(docker, unix_socket=socket) as daemon:
        target = local_machine.target("process", manager="docker", name="cart", socket=socket)
        with pytest.raises(FailedError, match=rf"{said}.*cart is exited"):
            restart.apply(approved(restart, target))
