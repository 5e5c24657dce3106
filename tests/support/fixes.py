"""A target that keeps its own record of every call, and incidents that are ready to be fixed."""

from datetime import timedelta
from pathlib import Path
from typing import ClassVar

import pytest

from aiops.audit.models import AuditEntry
from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.jobs import queue
from incidents import stages
from incidents.alerts.models import Alert, Source
from incidents.catalog.models import Target
from incidents.evidence.checks import Check, run_check
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Reading, Scope, Signal
from incidents.evidence.probes.targets import TargetProbe
from incidents.investigation.models import Diagnosis
from incidents.states import Status
from remediation import approvals
from remediation.actions import catalogue
from remediation.actions.base import (
    Action,
    Effect,
    NotAppliedError,
    Preview,
    Result,
    Risk,
    Snapshot,
)
from remediation.models import Execution, PolicySettings
from runbooks.models import AllowedRunbook, Runbook, RunbookMatch, RunbookProposal, RunbookVersion
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.runbooks import definition

FIXING = (stages.PLAN, stages.EXECUTE, stages.VERIFY, stages.DEADLINE, approvals.TIME_OUT)
RUNBOOK = "turn-it-up"


class Dial:
    """A number in a file. Nothing here guards against a call that is made twice."""

    # Called with "before" or "after" and the line of each call, for a test to interfere.
    watch: ClassVar = staticmethod(lambda moment, line: None)

    def __init__(self, target):
        self.target, self.folder = target, Path(target.config["path"]).parent

    @property
    def value(self):
        try:
            return int((self.folder / self.target.name).read_text())
        except FileNotFoundError:
            raise ConnectorError(f"{self.target} does not answer.") from None

    @value.setter
    def value(self, number):
        (self.folder / self.target.name).write_text(str(number))

    def unplug(self):
        (self.folder / self.target.name).unlink()

    def call(self, verb, number):
        line = f"{verb} {self.target} {number}"
        Dial.watch("before", line)
        self.value = number
        with (self.folder / "record").open("a") as record:
            record.write(line + "\n")
        Dial.watch("after", line)


class TurnDial(Action):
    name = "turn_dial"
    target_kinds = (Target.Kind.FOLDER,)
    base_risk = Risk.LOW

    to: int
    danger: Risk = Risk.LOW
    touches: int = 1
    undoable: bool = True
    # Whether a look at the dial proves that the call was made.
    provable: bool = True

    def risk(self, target):
        return self.danger

    def snapshot(self, target):
        return Snapshot({"value": Dial(target).value})

    def preview(self, target, snapshot):
        undo = f"Turn it back to {snapshot.bound['value']}" if self.undoable else ""
        return Preview(f"Turn {target} to {self.to}", undo, blast_radius=self.touches)

    def apply(self, attempt):
        attempt.target.writer().secrets()
        Dial(attempt.target).call("turn", self.to)
        return Result("Turned.", {"value": self.to})

    def effect(self, attempt):
        if not self.provable:
            return super().effect(attempt)
        if Dial(attempt.target).value == self.to:
            return Effect.APPLIED, Result("It shows the new value.", {"value": self.to})
        return Effect.NOT_APPLIED, Result("It shows the old value.")

    def undo(self, attempt, result):
        if Dial(attempt.target).value != result.after["value"]:
            raise NotAppliedError("Someone else has turned it since.")
        Dial(attempt.target).call("undo", attempt.before.bound["value"])
        return Result("Turned back.")

    def undo_effect(self, attempt, result):
        back = Dial(attempt.target).value == attempt.before.bound["value"]
        return Effect.APPLIED if back else Effect.NOT_APPLIED


class PinDial(TurnDial):
    name = "pin_dial"
    on_failure = "hold"


class ReadDial(TargetProbe):
    name = "read_dial"
    signal = Signal.STATE
    gives: ClassVar = {"value": "Where it stands."}
    target_kinds = (Target.Kind.FOLDER,)

    def read(self, target, scope):
        return Reading("Read.", {"value": Dial(target).value})


class Dials:
    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        self.reader = Connection.objects.create(name="read-dials", kind="local")
        self.writer = Connection.objects.create(name="turn-dials", kind="local", access="write")
        (folder / "record").touch()

    def add(self, name, same_as="", **fields):
        fields = {"service": name, "write_connection": self.writer} | fields
        config = {"path": str(self.folder / (same_as or name))}
        dial = Dial(
            Target.objects.create(
                name=name, kind="folder", connection=self.reader, config=config, **fields
            )
        )
        dial.value = 0
        return dial

    @property
    def record(self):
        return (self.folder / "record").read_text().splitlines()

    def at(self, moment, line, interfere):
        """Run `interfere` just before or after the call that writes `line`."""
        self.watch(lambda *now: interfere() if now == (moment, line) else None)

    def watch(self, watcher):
        self.monkeypatch.setattr(Dial, "watch", staticmethod(watcher))


@pytest.fixture
def dials(db, tmp_path, monkeypatch):
    for action in (TurnDial, PinDial):
        monkeypatch.setitem(catalogue(), action.name, action)
    monkeypatch.setitem(PROBES, ReadDial.name, ReadDial)
    skip_the_watch()
    return Dials(tmp_path, monkeypatch)


def turn(target, to=1, action="turn_dial", **args):
    return {"action": action, "target": target, "args": {"to": to, **args}}


def reads(target, value):
    return {"probe": "read_dial", "args": {"target": target}, "value": value}


def _first_version():
    """Unless the test has published it, it is in a status in which it matches nothing."""
    runbook = Runbook.objects.get_or_create(name=RUNBOOK)[0]
    made = {"body": definition(RUNBOOK).compact(), "status": "replaced", "created_at": clock.now()}
    return runbook.versions.get_or_create(number=1, defaults=made)[0]


def diagnosed(*steps, checked=None, diagnosis=None, **proposal):
    """An incident whose cause a reviewed runbook has just confirmed, with its PLAN job due.

    By default a check holds on each target, and the fix is verified if the last step has stuck.
    """
    service = steps[0]["target"] if steps else "cart"
    incident = incident_in(Status.RCA_READY, service=service)
    verify = [reads(step["target"], step["args"].get("to", 1)) for step in steps[-1:]]
    defaults = {"steps": steps, "verify": verify, "trusted": True}
    defaults |= {"runbook": RUNBOOK, "runbook_version": _first_version().number}
    fields = {
        "source": Diagnosis.Source.RUNBOOK,
        "confirmed": True,
        "confidence": 0.95,
        "service": service,
        "proposal": defaults | proposal,
    } | (diagnosis or {})
    stored = Diagnosis.objects.create(
        incident=incident, created_at=clock.now(), tier=1, summary="It is too low.", **fields
    )
    number = proposal.get("runbook_version")
    for version in RunbookVersion.objects.filter(runbook__name=RUNBOOK, number=number):
        RunbookMatch.objects.create(diagnosis=stored, version=version)
    fix = stored.proposal or {}
    named = {"runbook__name": fix.get("runbook"), "number": fix.get("runbook_version")}
    for version in RunbookVersion.objects.filter(**named):
        RunbookProposal.objects.create(diagnosis=stored, version=version)
    observer = Observer(incident.pk, Scope(incident.resource, clock.now(), clock.now()), "test")
    for name in {step["target"] for step in steps} if checked is None else checked:
        check = Check.model_validate(reads(name, 0) | {"op": ">="})
        stored.decisive_checks.add(run_check(check, observer))
    queue.enqueue(stages.PLAN, incident.pk)
    return incident


def awaiting_approval(*steps, **options):
    incident = diagnosed(*steps, **options)
    run_jobs(*FIXING)
    return incident, approvals.pending_request(incident.pk)


def run_out_the_gates(timeline):
    """Try the gates now and at their time limit, and skip the tries between."""
    run_jobs(*FIXING)
    timeline.jump(minutes=10)
    run_jobs(*FIXING)


def allow_unattended(name=RUNBOOK, **fields):
    runbook = Runbook.objects.get_or_create(name=name)[0]
    return AllowedRunbook.objects.get_or_create(runbook=runbook, defaults=fields)[0]


def set_policy(**values):
    PolicySettings.objects.update_or_create(pk=1, defaults=values)


def skip_the_watch():
    """For a test of something else, in which a good fix is verified at the first try."""
    set_policy(longest_watch=timedelta(0))


def attach_alert(incident, name="TooLow", source=None, **fields):
    source = source or Source.objects.get_or_create(name="monitor", kind="alertmanager")[0]
    now = clock.now()
    defaults = {
        "fingerprint": name,
        "starts_at": now,
        "received_at": now,
        "last_seen_at": now,
        "service": incident.service,
        "environment": source.environment,
        "labels": {"alertname": name},
        "symptom": Alert.objects.count(),
    }
    return Alert.objects.create(incident=incident, source=source, name=name, **defaults | fields)


def fresh(incident):
    incident.refresh_from_db()
    return incident


def execution_of(incident):
    return Execution.objects.filter(plan__incident=incident).latest("pk")


def events(incident, kind=AuditEntry.Kind.TRANSITION):
    entries = AuditEntry.objects.filter(incident_id=incident.pk, kind=kind).order_by("pk")
    return list(entries.values_list("event", flat=True))
