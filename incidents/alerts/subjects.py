"""What an alert is about: a service, or else a machine."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from incidents.alerts.envelope import Envelope
from incidents.alerts.matchers import Matcher
from incidents.alerts.models import Alert, TriageSettings
from incidents.states import Severity

_SAYS_MACHINE = re.compile(r"(kube)?(node|host|machine)", re.IGNORECASE)
_GRAVITY: dict[str, int] = {Severity.CRITICAL: 1, Severity.WARNING: 2, Severity.INFO: 3}


class Subject(NamedTuple):
    # Empty if the alert is about the machine itself.
    service: str
    # The node or host, by the name that the catalogue has for it.
    machine: str
    machine_down: bool

    @property
    def name(self) -> str:
        return self.service or self.machine


@dataclass(frozen=True)
class SubjectReader:
    settings: TriageSettings
    host_aliases: Mapping[str, str]

    def read(self, alert: Envelope | Alert) -> Subject:
        resource = alert.resource
        machine = resource.node or resource.host
        machine = self.host_aliases.get(machine, machine)
        # A page that does not load says nothing of its machine.
        watched = bool(machine) and "://" not in resource.instance
        down = watched and fits(self.settings.machine_down_alerts, alert.name)
        # NodeDown is about the machine whatever job saw it; InstanceDown may be about a service.
        if down and _SAYS_MACHINE.match(alert.name):
            return Subject("", machine, True)
        service = resource.service
        if fits(self.settings.machine_jobs, service):
            service = ""
        return Subject(service, machine, down and not service)


def symptom(alert: Envelope, subject: Subject, severity: str) -> int:
    """See `Alert.symptom`."""
    place = alert.resource.cluster, alert.resource.namespace, alert.labels.get("team", "")
    gravity = 0 if subject.machine_down else _GRAVITY[severity]
    return gravity << 32 | crc32("\0".join([alert.name, subject.name, *place]).encode())


def is_of_a_machine_down(symptom: int) -> bool:
    return symptom >> 32 == 0


def coverage(alert: Envelope | Alert, subject: Subject, severity: str) -> int:
    """What a firing alert adds to the context of a large incident. See `covered_by`."""
    resource = alert.resource
    said = subject.service, subject.name, resource.cluster, resource.namespace
    said_too = alert.labels.get("team", ""), str(alert.about_monitoring)
    gravity = 0 if subject.machine_down else _GRAVITY[severity]
    return crc32("\0".join(said + said_too).encode()) << 2 | gravity


def covered_by(coverage: int) -> range:
    """An alert says all that others of its subject and team would, unless they are graver."""
    return range(coverage, (coverage | 3) + 1)


@lru_cache(maxsize=8192)
def fits(pattern: str, text: str) -> bool:
    return _matcher(pattern).matches({"text": text})


@lru_cache(maxsize=16)
def _matcher(pattern: str) -> Matcher:
    return Matcher("text", "=~", pattern)
