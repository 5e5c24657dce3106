"""Picks from an incident's audit entries the few that a reader of its post-mortem needs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from django.db.models import Count, F, Q, Window
from django.db.models.functions import RowNumber

from aiops.audit.models import AuditEntry
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM
from incidents.context import RecentChange
from incidents.history import timeline_of
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event, Status
from learning.feedback import last_rejections
from learning.reports.content import Entry, Some

OPENED, ALERTS, COMMENT, RELAPSE = "incident_opened", "alerts_changed", "commented", "relapsed"
_ROUTINE = (Event.PREPROCESS_START, Event.PREPROCESS_DONE, Event.RCA_REJECTED, Event.PLAN_OUTDATED)
KEY_EVENTS = (
    *(event.value for event in Event if event not in _ROUTINE),
    *(OPENED, ALERTS, COMMENT, "incident_absorbed", "incident_split", "silenced"),
    *("page_sent", "nobody_paged", "paged_by_hand", "acknowledged", "held", "assigned"),
    *("cause_named", "cause_confirmed", "cause_rejected", "cause_corrected", "fact_corrected"),
    "known_issue_declared",
)
# How often each is told, between one relapse and the next.
_AT_MOST = {ALERTS: 4, "page_sent": 1, "nobody_paged": 1, "acknowledged": 2}
# One tap makes the first on its way to the second.
_IMPLIED = ("acknowledged", Event.HUMAN_TOOK_OVER)
_IMPLYING = (
    Event.HUMAN_TOOK_OVER,
    Event.AUTONOMY_APPROVAL,
    Event.AUTONOMY_DENIED,
    Event.HUMAN_RESOLVED,
)
_ONE_TAP = timedelta(seconds=1)
# Of each kind of event, from the start and as many from the end.
READ_OF_EACH = 50
# Not counting comments.
MOST_EVENTS = 40
MOST_CHANGES = 3
_WORTH_A_LINE = timedelta(minutes=1)


def key_events(
    incident: Incident,
    began_at: datetime,
    changes: Sequence[RecentChange],
    diagnoses: Sequence[Diagnosis],
) -> Some[Entry]:
    read, comments = _read(incident.pk)
    told = [*_before(incident, began_at, changes), *_told(incident, read, diagnoses)]
    told.sort(key=lambda entry: entry.at)
    events = [at for at, entry in enumerate(told) if entry.event != COMMENT]
    middle = set(events[MOST_EVENTS // 2 : -MOST_EVENTS // 2])
    kept = [entry for at, entry in enumerate(told) if at not in middle]
    return Some(items=kept, left_out=len(events) + comments - len(kept))


def _read(incident_id: int) -> tuple[list[AuditEntry], int]:
    """With the number of comments that there are."""
    entries = list(
        timeline_of(incident_id)
        .filter(event__in=KEY_EVENTS)
        .annotate(
            nth=Window(RowNumber(), partition_by="event", order_by="pk"),
            of=Window(Count("pk"), partition_by="event"),
        )
        .filter(Q(nth__lte=READ_OF_EACH) | Q(nth__gt=F("of") - READ_OF_EACH))
        .order_by("at", "pk")
    )
    return [*entries], next((entry.of for entry in entries if entry.event == COMMENT), 0)


def _before(
    incident: Incident, began_at: datetime, changes: Sequence[RecentChange]
) -> Iterator[Entry]:
    for change in sorted(changes, key=lambda it: abs(it.at - began_at))[:MOST_CHANGES]:
        text = recorded(
            "A change to %(service)s: %(summary)s", service=change.service, summary=change.summary
        )
        yield Entry(at=change.at, actor=SYSTEM.name, text=text, event="changed")
    if incident.created_at - began_at >= _WORTH_A_LINE:
        text = recorded("The first alert began.")
        yield Entry(at=began_at, actor=SYSTEM.name, text=text, event="began")


def _told(
    incident: Incident, read: list[AuditEntry], diagnoses: Sequence[Diagnosis]
) -> Iterator[Entry]:
    counts: Counter[str] = Counter()
    alerts_said: set[str] = set()
    causes = _Causes(diagnoses)
    last_of_alerts = next((it for it in reversed(read) if it.event == ALERTS), None)
    for entry, following in zip(read, [*read[1:], None], strict=False):
        event, text = entry.event, causes.retold(entry) or _retold(entry)
        if entry.before == Status.RESOLVED and event != Event.HUMAN_REOPENED:
            counts, alerts_said = Counter(), set()
            event, text = RELAPSE, recorded("The fault came back.")
        elif event == Event.NEW_ALERT_MERGED or _is_implied(entry, following):
            continue
        elif event == ALERTS:
            repeats = text in alerts_said and entry is not last_of_alerts
            alerts_said.add(text)
            # The opening names its own alerts.
            if repeats or entry.at <= incident.created_at:
                continue
        counts[event] += 1
        if counts[event] <= _AT_MOST.get(event, counts[event]) or entry is last_of_alerts:
            yield Entry(at=entry.at, actor=entry.actor, text=text, event=event)


def _is_implied(entry: AuditEntry, following: AuditEntry | None) -> bool:
    if following is None or entry.event not in _IMPLIED or following.event not in _IMPLYING:
        return False
    return following.actor == entry.actor and following.at - entry.at < _ONE_TAP


def _retold(entry: AuditEntry) -> str:
    """Some entries are worded for a responder, or repeat a cause that may not stand."""
    match entry.event:
        case Event.RCA_INSUFFICIENT:
            return recorded("AIOps could not confirm a cause, and handed over to a person.")
        case Event.AUTONOMY_APPROVAL:
            return recorded("Approved the fix.")
        case Event.EXECUTION_DONE:
            return recorded("The fix was carried out.")
        case Event.VERIFY_FAILED:
            return recorded("The fix was not verified, and AIOps handed over to a person.")
        case Event.VERIFY_PASSED:
            return recorded("The fix was verified, and the incident closed.")
        case Event.ALERTS_CLEARED:
            return recorded("The alerts stayed away, and the incident closed by itself.")
        case "alerts_changed":
            return recorded("The alerts changed. %(change)s", change=entry.summary)
        case "page_sent":
            return recorded("The first page was sent.")
    return entry.summary


class _Causes:
    """Tells each cause once, and one that a person rejected never as a finding."""

    def __init__(self, diagnoses: Sequence[Diagnosis]) -> None:
        self.by_id = {str(it.pk): it for it in diagnoses}
        self.rejected = {(it.component, it.failure_mode) for it in last_rejections(diagnoses)}
        self.last = ""

    def retold(self, entry: AuditEntry) -> str:
        diagnosis = self.by_id.get(str(entry.context.get("diagnosis", entry.object_id)))
        if diagnosis is None:
            return ""
        if entry.event == Event.RCA_CONFIRMED:
            return self._found(diagnosis)
        verdict = getattr(diagnosis, "feedback", None)
        # The note is that of the latest verdict only.
        is_latest = verdict and abs(verdict.at - entry.at) < _ONE_TAP
        note = verdict.note if verdict and is_latest else ""
        if entry.event == "cause_confirmed":
            return " ".join([recorded("Confirmed the cause."), note]).strip()
        if entry.event == "cause_rejected" and is_latest:
            return " ".join([recorded("Rejected the proposed cause."), note]).strip()
        return ""

    def _found(self, diagnosis: Diagnosis) -> str:
        if (diagnosis.component, diagnosis.failure_mode) in self.rejected:
            return recorded("AIOps proposed a cause, which a person later rejected.")
        if self.last == diagnosis.summary:
            return recorded("AIOps found the same cause again.")
        self.last = diagnosis.summary
        return recorded("AIOps found a cause: %(cause)s", cause=diagnosis.summary)
