"""Looks at states and logs that a test makes up. Real programs are in tests/system/real."""

from datetime import UTC, datetime

from incidents.alerts.senders.labels import LabelMapping
from incidents.catalog.resource import Resource
from incidents.evidence.log_times import Log
from incidents.investigation.look import run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.question import Alarm, Question, Source, State
from incidents.investigation.look.sight import Complaint, Sight
from incidents.investigation.look.signs import Harm, Tier
from incidents.investigation.look.telling import tell

NOW = datetime(2027, 1, 4, 3, 15, tzinfo=UTC).timestamp()
ONSET = NOW - 180


def log_of(*lines):
    """Each is (seconds after the onset, text)."""
    return Log.of_dated((ONSET + after, text) for after, text in lines)


def repeated(text, start=0, end=180):
    return [(after, text) for after in range(start, end, 5)]


def process(service, host, *lines, port=None, **figures):
    state = State(logs=[log_of(*lines)], programs=[service], ports=[port] if port else [])
    state.add(**{"running": 1} | figures)
    resource = Resource(service=service, host=host)
    return Source(f"{service}-{host}", "process", resource, lambda: state)


def server(service, host, technology, port, read=None, **figures):
    state = State()
    state.add(**figures)
    resource = Resource(service=service, host=host)
    read = read or (lambda: state)
    return Source(f"{service}-db", "database", resource, read, technology, (host, port))


def question(*sources, alert="HighErrorRate", on="shop", calls=(), **more):
    alarms = [Alarm(alert, Resource(service=on), ONSET)]
    resource_of = LabelMapping().resource
    return Question(NOW, alarms, resource_of, sources=sources, calls=frozenset(calls), **more)


def looked(*sources, **options):
    """The explanation, and what the responder reads."""
    sight = run.look(question(*sources, **options))
    found = explain(sight)
    return found, tell(sight, found)


def blamed(found):
    return found.cause and (found.cause.component, found.cause.failure_mode, found.confirmed)


CALLS = frozenset({("web", "shop"), ("shop", "cache"), ("shop", "db")})
TIERS = {"web": Tier.PROXY, "shop": Tier.SERVICE}


def finding(service, mode, harm=Harm.BREAKS, after=0, signals=("metric",), **more):
    return Finding(
        Resource(service=service),
        mode,
        mode,
        harm,
        since=ONSET + after,
        signals=frozenset(signals),
        tier=TIERS.get(service, Tier.BACKEND),
        replicas=frozenset({service}),
        **more,
    )


def failing(service):
    return finding(service, "requests fail", Harm.SYMPTOM, about="error", depth=0)


def explained(*findings, alert="HighErrorRate", on="web", calls=CALLS, **more):
    about = Complaint(alert, Resource(service=on), {}, frozenset({on}), tier=TIERS.get(on, 3))
    return explain(Sight(NOW, ONSET, 120, [about], list(findings), calls, **more))
