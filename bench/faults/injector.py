"""Carries a schedule out. Faults overlap, and each part comes back when its time is up."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil

from aiops.local.stack import DRAIN_SECONDS
from bench.estate import Act

# How long an aimed fault waits for a step, before it strikes without one.
AIM_SECONDS = 120
MOST_AT_ONCE = 4
# Longer than a frozen worker keeps its locks and its lease.
STALL_SECONDS = 120
_STALLED = f"""
    SELECT DISTINCT queue FROM core_job
    WHERE lease_token IS NULL AND due_at < now() - interval '{STALL_SECONDS} s'
"""


@dataclass(frozen=True)
class Blow:
    role: str
    kind: str
    # The services whose step was running in the part that was hit or, for the database, anywhere.
    interrupted: frozenset[str]
    # The steps whose result may be lost with a worker that is killed, or frozen past its time-out.
    endangered: frozenset[Act] = frozenset()


class Injector:
    def __init__(self, cluster, estate, say):
        self._cluster, self._estate, self._say = cluster, estate, say
        self.blows = []
        # Parts that ended unasked, or did not end when asked.
        self.mishaps = []
        # Queues in which a job was found long overdue, and at which fault.
        self.stalls = []
        # By part: its fault, and when that began.
        self._away = {}

    def inject(self, fault):
        self._wait(lambda: len(self._away) < MOST_AT_ONCE and fault.part not in self._away)
        if fault.role == "remediation":
            self._wait(lambda: "postgres" not in self._away)
            waiting = self._cluster.query(_STALLED)
            self.stalls += [f"{queue}, at fault {len(self.blows) + 1}" for (queue,) in waiting]
        if fault.aimed:
            with self._estate.holding_calls():
                self._wait(self._callers, AIM_SECONDS)
                callers = self._callers()
                if fault.role == "remediation" and callers:
                    fault = replace(fault, part=min(callers))
                    callers = {fault.part: callers[fault.part]}
                self._strike(fault, frozenset().union(*callers.values()))
        else:
            self._strike(fault, frozenset())
        self._wait(lambda: False, fault.gap)

    def end(self):
        self._wait(lambda: not self._away)

    def tend(self):
        """Do a supervisor's work: bring back what has been away for long enough."""
        for name, part in self._cluster.parts.items():
            if name in self._away:
                self._bring_back(part, *self._away[name])
            elif not part.is_running():
                self.mishaps.append(f"{name} ended by itself, with status {part.exit_status()}")
                part.start()

    def _strike(self, fault, interrupted):
        part = self._cluster.parts[fault.part]
        calls = {
            it for it in list(self._estate.calls_under_way.values()) if it.service in interrupted
        }
        {
            "kill": part.kill,
            "pause": part.pause,
            "restart": part.ask_to_stop,
            "wipe": self._cluster.wipe_broker,
        }[fault.kind]()
        if fault.kind != "wipe":
            self._away[part.name] = fault, time.monotonic()
        abrupt = fault.role == "remediation" and fault.kind != "restart"
        # A call whose lease ran out is unknown already, and only this worker could have told more.
        endangered = {*self._cluster.steps("state = 'started'"), *calls} if abrupt else set()
        self.blows.append(Blow(fault.role, fault.kind, interrupted, frozenset(endangered)))
        during = f", during a step on {', '.join(sorted(interrupted))}" if interrupted else ""
        self._say(f"{len(self.blows)}: {fault.kind} {part.name}, {fault.seconds:.1f} s{during}")

    def _bring_back(self, part, fault, since):
        away = time.monotonic() - since
        if away < fault.seconds:
            return
        if fault.kind == "pause":
            part.resume()
        else:
            if part.is_running():
                if away < DRAIN_SECONDS:
                    return
                self.mishaps.append(f"{part.name} did not stop within {DRAIN_SECONDS} s")
                part.kill()
            part.start()
        del self._away[part.name]

    def _callers(self):
        """The services that each remediation worker is calling now."""
        calls, found = dict(self._estate.calls_under_way), {}
        for name, part in self._cluster.parts.items():
            if calls and part.role == "remediation" and name not in self._away:
                for process in part.processes():
                    with suppress(psutil.NoSuchProcess):
                        ports = {each.laddr.port for each in process.net_connections("tcp")}
                        if services := {calls[port].service for port in ports & calls.keys()}:
                            found[name] = services
        return found

    def _wait(self, condition, seconds=float("inf")):
        deadline = time.monotonic() + seconds
        self.tend()
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)
            self.tend()
