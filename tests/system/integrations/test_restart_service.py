import os
import signal

import pytest

from remediation.actions.base import Effect, NotAppliedError
from remediation.actions.restart_service import RestartService
from tests.support.probing import approved, make_target, observe
from tests.support.servers import wait_until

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


def test_a_manager_that_is_gone_at_the_moment_of_acting_has_changed_nothing(
    local_machine, supervisor_socket, socket_folder
):
    config = {"manager": "supervisor", "name": "cart", "socket": supervisor_socket}
    attempt = approved(restart, local_machine.target("process", **config))
    (socket_folder / "socket").unlink()

    with pytest.raises(NotAppliedError, match="No answer"):
        restart.apply(attempt)
