"""The production look at one case, with no database."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from incidents.alerts.senders.labels import LabelMapping
from incidents.evidence.log_times import Log
from incidents.investigation.look import run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm, Question, Source, State
from incidents.investigation.look.telling import tell


def look(
    url: str, labels: dict[str, str], since: float, now: float, log: Path | None = None
) -> dict[str, Any]:
    """`labels` are the alert's. Only its job is seen, since the others are broken too."""
    resource_of = LabelMapping().resource
    resource, sources = resource_of(labels), []
    if log:
        written = datetime.fromtimestamp(log.stat().st_mtime, UTC)
        state = State(logs=[Log(log.read_text()[-(2**20) :].splitlines(), written)])
        state.add(running=1)
        sources.append(Source(labels["job"], "process", resource, lambda: state))
    question = Question(
        now,
        [Alarm(labels["alertname"], resource, since, labels)],
        resource_of,
        Prometheus(Connection(name="p", kind="prometheus", config={"url": url})),
        includes=lambda theirs: theirs["job"] == labels["job"],
        sources=sources,
    )
    sight = run.look(question)
    found = explain(sight)
    return {
        "failure_mode": found.cause.failure_mode if found.cause else "",
        "confirmed": found.confirmed,
        "summary": tell(sight, found).summary,
    }
