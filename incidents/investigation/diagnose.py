"""One look at a whole estate, or at one service, with no incident and no database."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial

from django.utils.translation import gettext as _

from aiops.connectors.prometheus import Prometheus
from aiops.connectors.recognition import Server
from aiops.core.errors import NotFoundError, RefusedError
from incidents.alerts.models import TriageSettings
from incidents.alerts.subjects import fits
from incidents.catalog.places import ANYWHERE, Place
from incidents.catalog.resource import Resource
from incidents.investigation.look import run
from incidents.investigation.look.causes import (
    Explained,
    complaint_of,
    explain_all,
    explain_reported,
    identity,
)
from incidents.investigation.look.examinations import is_trouble, overview
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.inventory import moment
from incidents.investigation.look.question import Alarm, Examination, Labels, Question
from incidents.investigation.look.sight import Sight
from incidents.investigation.look.signs import Harm
from incidents.investigation.look.telling import sentence, tell
from incidents.investigation.look.withholding import Readable, readable_explanation, readable_sight
from incidents.investigation.questions import is_near
from incidents.investigation.scraped import survey_scraped

# A look compares with the time before its alerts, so alerts that began apart get a look each.
_TOGETHER_SECONDS = 600
_RECENT_SECONDS = 3600
_MOST_LOOKS = 6
_MOST_ALARMS = 100
_MOST_FURTHER_LOOKS = 9


@dataclass(frozen=True)
class FoundCause:
    component: str
    # Empty for an alert that no sign explains.
    failure_mode: str
    summary: str
    confirmed: bool
    advice: str
    technology: str
    cluster: str
    namespace: str
    hosts: list[str]
    since: str | None
    # The names of the alerts that it accounts for, and a sentence for each thing that follows.
    alerts: list[str]
    breaks: list[str]
    evidence: list[str]
    # What the sentence was made of, by name.
    figures: dict[str, str]


@dataclass(frozen=True)
class Report:
    causes: list[FoundCause]
    also_noticed: list[str]
    # The names of what was read, and shows no sign.
    healthy: list[str]
    unread: list[str]


def with_prometheus(question: Question, server: Server) -> Question:
    """With its metrics, the alerts that fire there and the calls. Raises ConnectorError."""
    if server.connection.kind != "prometheus":
        raise RefusedError(
            _("%(url)s is %(product)s, which has no metrics. Give the address of Prometheus.")
            % {"url": server.url, "product": server.product}
        )
    source, heartbeats = Prometheus(server.connection), TriageSettings().heartbeat_alerts
    alarms = [
        Alarm(it.name, question.resource_of(it.labels), it.active_at.timestamp(), it.labels)
        for it in source.alerts()
        if it.firing and not fits(heartbeats, it.name) and it.labels.get("severity") != "none"
    ]
    survey = survey_scraped(source, question.resource_of, question.now)
    calls = {(a.name, b.name) for (a, b), shown in survey.shown.items() if not shown.guessed}
    guessed = {(a.name, b.name) for a, b in survey.calls} - calls
    return replace(
        question,
        prometheus=source,
        alarms=[*question.alarms, *alarms],
        calls=question.calls | calls,
        partial_calls=question.partial_calls | (calls - question.calls),
        guessed_calls=question.guessed_calls | guessed,
    )


def diagnose(
    question: Question, name: str = "", readable: Readable | None = None, place: Place = ANYWHERE
) -> Report:
    """Each cause once. With `name`, those that touch it. Raises RefusedError if it cannot look.

    With `readable`, it tells only of what that admits in `place`.
    """
    question = replace(question, suspects=[*filter(None, [name]), *question.suspects])
    examined = {key: it(replace(question, alarms=[])) for key, it in question.examiners.items()}
    again = {
        key: partial(_examine_again, question.examiners[key], it) for key, it in examined.items()
    }
    question = replace(question, examiners=again)
    examined = {key: it for key, it in examined.items() if not it.partial}
    batches = _batches(question.alarms, name)
    sights = []
    if question.prometheus or question.sources or not examined:
        sights = [run.look(_about(question, alarms)) for alarms in batches or [[]]]
        sights += [] if name else list(_the_rest(question, batches, sights))
    # A part that failed as a whole, such as all metrics, names no component.
    failures = [text for sight in sights for about, text in sight.unread if not about]
    groups = explain_all(sights)
    for examination in examined.values():
        sights.append(overview(examination, question.now))
        groups += _not_yet_told(examination, groups, question.now)
    if readable:
        sights = [readable_sight(it, readable, place) for it in sights]
        groups = [own for group in groups if (own := _readable_group(group, readable))]
    read = {component for sight in sights for component in (*sight.tried, *sight.healthy)}
    unread = list(dict.fromkeys(text for sight in sights for _, text in sight.unread))
    if not (read or groups or examined):
        raise RefusedError(" ".join(unread) or _("Nothing is scraped there."))
    wanted = [it for it in groups if not name or _touches(it, name)]
    if question.prometheus and failures and not wanted:
        raise RefusedError(failures[0])
    if name and not wanted and name not in read:
        close = get_close_matches(name, read, cutoff=0.5) or sorted(read)[:20]
        raise NotFoundError(
            _("No service or host is called %(name)s. There are, among others: %(names)s.")
            % {"name": name, "names": ", ".join(close)}
        )

    causes = [_cause(it) for it in wanted]
    told = {identity(finding) for group in wanted for it in group for finding in it.findings}
    rest = {identity(it): it for sight in sights for it in sight.findings}
    noticed = _worth_noticing([it for key, it in rest.items() if key not in told], question.now)
    unwell = {str(it.resource) for group in groups for it in group}
    unwell |= {str(it.complaint.resource) for group in groups for it in group}
    return Report(
        causes,
        [text for text in noticed if not any(text in it.summary for it in causes)],
        sorted({component for sight in sights for component in sight.healthy} - unwell),
        [*unread, *_left_out(question, batches, sights, read)],
    )


def _readable_group(group: Sequence[Explained], readable: Readable) -> list[Explained]:
    own = []
    for it in group:
        found, complaint = readable_explanation(it.explanation, readable), it.complaint
        if readable(str(complaint.resource), complaint.resource.place):
            own.append(Explained(it.sight, found))
        elif hit := next((x for x in Explained(it.sight, found).findings if x.failure_mode), None):
            # Another team's alert goes untold, but not what it led to in a service of one's own.
            own.append(Explained(replace(it.sight, complaints=[complaint_of(hit)]), found))
    return own


def _not_yet_told(
    examination: Examination, groups: Sequence[Sequence[Explained]], now: float
) -> list[list[Explained]]:
    told = {identity(finding) for group in groups for it in group for finding in it.findings}
    found = (explain_reported(it, now) for it in examination.causes if is_trouble(it))
    return [[it] for it in found if identity(it.findings[0]) not in told]


def _examine_again(
    examine: Callable[[Question], Examination], earlier: Examination, question: Question
) -> Examination:
    """A whole platform is examined once, for all the looks."""
    return examine(question) if earlier.partial and question.alarms else earlier


def _the_rest(
    question: Question, batches: Sequence[Sequence[Alarm]], sights: Sequence[Sight]
) -> Iterator[Sight]:
    """Looks at the scraped services that did not fit into those, or are where no alert is."""
    places = [_place_of(batch[0]) for batch in batches] or [Resource()]
    if question.prometheus is None or (Resource() in places and not sights[-1].left_out):
        return
    earlier, later = {name for sight in sights for name in sight.tried}, set[str]()

    def is_unread(labels: Labels) -> bool:
        its = question.resource_of(labels)
        was_read = str(its) in earlier and any(is_near(its, place) for place in places)
        return question.includes(labels) and not was_read and str(its) not in later

    for _look in range(_MOST_FURTHER_LOOKS):
        yield (sight := run.look(replace(question, alarms=[], includes=is_unread)))
        later |= sight.tried.keys()
        if not sight.left_out:
            return


def _place_of(alarm: Alarm) -> Resource:
    return Resource(alarm.resource.cluster, environment=alarm.resource.environment)


def _batches(alarms: Sequence[Alarm], name: str) -> list[list[Alarm]]:
    """By place and time: first those about `name`, and then the newest."""
    places: dict[tuple[str, str], list[list[Alarm]]] = defaultdict(list)
    for alarm in sorted(alarms, key=lambda it: it.since):
        here = places[alarm.resource.environment, alarm.resource.cluster]
        if not here or alarm.since - here[-1][0].since > _TOGETHER_SECONDS:
            here.append([])
        here[-1].append(alarm)
    batches = [
        sorted(batch, key=lambda it: str(it.resource) != name)[:_MOST_ALARMS]
        for here in places.values()
        for batch in here
    ]
    batches.sort(key=lambda batch: (str(batch[0].resource) != name, -batch[0].since))
    return batches[:_MOST_LOOKS]


def _about(question: Question, alarms: Sequence[Alarm]) -> Question:
    if not alarms:
        return question
    here = _place_of(alarms[0])
    return replace(
        question,
        alarms=alarms,
        within=alarms[0].labels,
        includes=lambda it: question.includes(it) and is_near(question.resource_of(it), here),
    )


def _touches(group: Sequence[Explained], name: str) -> bool:
    complaints = [(it.complaint.resource, it.complaint.hosts) for it in group]
    findings = [(each.resource, each.hosts) for it in group for each in it.findings]
    traces = (each.trace for it in group for each in it.findings if each.trace)
    return any(trace.rows[0].service == name for trace in traces) or any(
        name in (str(resource), *hosts) for resource, hosts in (*complaints, *findings)
    )


def _cause(group: Sequence[Explained]) -> FoundCause:
    best, now = group[0], group[0].sight.now
    cause, account = best.explanation.cause, tell(best.sight, best.explanation)
    alerts = sorted({it.complaint.name for it in group if not it.complaint.failure_mode})
    effects = {identity(finding): finding for it in group for finding in it.findings}
    breaks = [sentence(it, now) for key, it in effects.items() if cause and key != identity(cause)]
    return FoundCause(
        component=str(best.resource),
        failure_mode=cause.failure_mode if cause else "",
        summary=account.summary,
        confirmed=best.explanation.confirmed,
        advice=account.advice,
        technology=cause.technology if cause else "",
        cluster=best.resource.cluster,
        namespace=best.resource.namespace,
        hosts=sorted((cause or best.complaint).hosts - {""}),
        since=moment(round(cause.since)).isoformat() if cause and cause.since else None,
        alerts=alerts,
        breaks=[text for text in breaks if text not in account.summary],
        evidence=list(_evidence(cause)) if cause else [],
        figures=cause.figures if cause else {},
    )


def _evidence(finding: Finding) -> Iterator[str]:
    if finding.figures:
        figures = ", ".join(f"{name} = {value}" for name, value in finding.figures.items())
        origin = ", ".join(sorted(finding.metrics)) or finding.target
        yield f"{figures} ({origin})" if origin else figures
    yield from (f"{it.by}: {it.line}" for it in finding.logged)


def _worth_noticing(findings: Sequence[Finding], now: float) -> list[str]:
    """What does harm first, and then the changes that are recent."""
    changes = [it for it in findings if it.harm == Harm.CHANGE]
    recent = [it for it in changes if (it.since or now) > now - _RECENT_SECONDS]
    harmful = sorted((it for it in findings if it not in changes), key=lambda it: it.tier)
    return [sentence(it, now) for it in (*harmful, *recent)]


def _left_out(
    question: Question, batches: Sequence[Sequence[Alarm]], sights: Sequence[Sight], read: set[str]
) -> Iterator[str]:
    if skipped := len(question.alarms) - sum(map(len, batches)):
        yield _("%(count)s more alerts fire, and were not looked at.") % {"count": skipped}
    if others := sorted({name for sight in sights for name in sight.left_out} - read):
        text = _("Only %(count)s services were read. Name another to look at it, such as %(name)s.")
        yield text % {"count": len(read), "name": others[0]}
