"""A service under a real supervisor, which runs whatever release its symlink leads to."""

import shutil
import subprocess
import sys
import time
from datetime import timedelta

import pytest

from aiops.core import clock
from aiops.core.errors import RefusedError
from incidents import stages
from incidents.alerts.senders.labels import LabelMapping
from incidents.catalog.resource import Resource
from incidents.investigation.look import run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm, Question
from incidents.investigation.look.telling import tell
from incidents.investigation.questions import sources_of
from incidents.states import Status
from remediation.actions.base import Effect, NotAppliedError
from remediation.approvals import approve
from remediation.models import Execution, Reservation
from tests.support.fixes import awaiting_approval, execution_of, fresh
from tests.support.hosts import supervising
from tests.support.jobs import run_jobs
from tests.support.probing import observe, prepared
from tests.support.servers import wait_until


class App:
    def __init__(self, folder):
        self.link, self.releases = folder / "current", folder / "releases"
        self.started, self.socket = folder / "started", ""
        # As text, v10 would come before v8.
        for name in ("v10", "v8", "v9"):
            (self.releases / name).mkdir(parents=True)
            self.write(name, f"echo {name} > {self.started}; exec sleep 600")
        self.point_at("v10")

    def write(self, release, script):
        (self.releases / release / "run").write_text(f"#!/bin/sh\n{script}\n")
        (self.releases / release / "run").chmod(0o755)

    def point_at(self, release):
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(f"releases/{release}")

    def runs(self, release):
        wait_until(
            lambda: self.started.exists() and self.started.read_text() == f"{release}\n", release
        )

    def target(self, machine, **config):
        usual = {"release_link": str(self.link), "releases_folder": str(self.releases)}
        return machine.target(
            "process", manager="supervisor", name="cart", socket=self.socket, **usual | config
        )


@pytest.fixture
def app(socket_folder, request):
    app, seconds = App(socket_folder), getattr(request, "param", 0)
    section = f"[program:cart]\ncommand={app.link}/run\nstartsecs={seconds}\nstartretries=0\n"
    with supervising(socket_folder, section) as app.socket:
        app.runs("v10")
        yield app


def test_the_previous_release_is_started_and_the_undo_goes_forward_again(app, machine):
    target = app.target(machine)
    seen = observe("release", {"since": clock.now() + timedelta(minutes=5)}).values
    assert (seen["current"], seen["previous"], seen["newest"]) == ("v10", "v9", True)
    assert seen["minutes_before"] >= 5
    action, attempt = prepared("rollback_release", target)
    assert f"Point {app.link} at v9" in action.preview(target, attempt.approved).change

    result = action.apply(attempt)

    app.runs("v9")
    assert (str(app.link.readlink()), action.on_failure) == ("releases/v9", "hold")
    assert action.effect(attempt)[0] is Effect.APPLIED
    assert observe("release").values["newest"] is False
    action.undo(attempt, result)
    app.runs("v10")


def test_a_deploy_after_the_approval_is_left_alone(app, local_machine):
    action, attempt = prepared("rollback_release", target := app.target(local_machine))
    app.point_at("v8")

    with pytest.raises(NotAppliedError, match="Someone else"):
        action.apply(attempt)
    for args in ({}, {"to": "v8"}, {"to": "../releases/v9"}):
        with pytest.raises(RefusedError, match="It has: v9, v10"):
            prepared("rollback_release", target, **args)
    assert app.link.resolve().name == "v8"


def test_a_deleted_release_is_the_cause_only_once_the_service_cannot_start(app, local_machine):
    sources = list(sources_of([app.target(local_machine)], Resource(), {}))
    alarms = [Alarm("The cart is down", Resource(service="cart"), time.time())]

    def looked():
        sight = run.look(Question(time.time(), alarms, LabelMapping().resource, sources=sources))
        return {it.failure_mode for it in sight.findings}, tell(sight, explain(sight)).summary

    shutil.rmtree(app.releases / "v10")
    assert "release deleted" not in looked()[0]

    control = [sys.executable, "-m", "supervisor.supervisorctl", "-s", f"unix://{app.socket}"]
    subprocess.run([*control, "restart", "cart"], capture_output=True, check=False)

    assert looked()[1].startswith("The release v10 of cart has been deleted")


def test_a_release_whose_configuration_fails_is_not_started(app, local_machine):
    check = local_machine.install(
        "check", f"if 'v9' in os.readlink('{app.link}'): sys.exit('no key')"
    )
    target = app.target(local_machine, config_test=[check])
    action, attempt = prepared("rollback_release", target)

    with pytest.raises(NotAppliedError, match="no key"):
        action.apply(attempt)

    assert app.link.resolve().name == "v10"
    action, attempt = prepared("rollback_release", target, to="v8")
    action.apply(attempt)
    app.runs("v8")


@pytest.mark.parametrize("app", [1], indirect=True)
@pytest.mark.parametrize(
    ("action", "release"), [("restart_service", "v10"), ("rollback_release", "v9")]
)
def test_a_start_that_supervisor_refuses_is_a_failure_and_frees_the_target(
    app, local_machine, approver, action, release
):
    app.target(local_machine)
    wait_until(lambda: observe("process_status").values["running"], "the first start")
    (app.releases / release / "new").write_text("#!/bin/sh\nexit 3\n")
    (app.releases / release / "new").chmod(0o755)
    (app.releases / release / "new").replace(app.releases / release / "run")
    step = {"action": action, "target": "cart", "args": {}}
    incident, request = awaiting_approval(step, checked=[], verify=[])
    approve(request.pk, actor=approver)

    run_jobs(stages.EXECUTE)

    execution = execution_of(incident)
    assert (request.plan.steps.get().state, execution.state) == ("failed", Execution.State.HELD)
    assert "SPAWN_ERROR" in execution.reason or "ABNORMAL_TERMINATION" in execution.reason
    assert (fresh(incident).status, Reservation.objects.count()) == (Status.ESCALATED, 0)
    assert app.link.resolve().name == release
