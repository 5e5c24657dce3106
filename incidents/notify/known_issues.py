"""Faults that are lived with for now: one item with an owner and a date, instead of pages."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.core.compiled import BY_ID, compiled_first
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import recorded, site_time, term
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor
from aiops.jobs import queue
from incidents import actions, lifecycle, stages
from incidents.models import Incident
from incidents.notify.models import KnownIssue, PagingSettings
from incidents.states import Event, Severity, Status

LONGEST = timedelta(days=366)
# The episodes of one occurrence arrive together, and are counted once.
_ONE_OCCURRENCE = timedelta(minutes=5)


@compiled_first
def active_issue(incident_id: int) -> QuerySet[KnownIssue]:
    return KnownIssue.objects.active().filter(incident=incident_id).order_by(BY_ID.desc())


@transaction.atomic
def declare(
    incident_id: int, *, actor: Actor, owner: str, until: datetime, note: str = ""
) -> KnownIssue:
    """Close the incident as a known issue, or give its known issue another owner or date."""
    incident, now = actions.lock_for(incident_id, actor), clock.now()
    owner = redact(owner).strip()
    if not 0 < len(owner) <= 150:
        raise RefusedError(_("A known issue needs an owner, of at most 150 characters."))
    if not now < until <= now + LONGEST:
        raise RefusedError(_("A known issue needs a date in the future, at most a year away."))
    if incident.merged_into_id:
        raise ConflictError(
            _("#%(incident_id)s was merged; use #%(merged_into_id)s instead.")
            % {"incident_id": incident_id, "merged_into_id": incident.merged_into_id}
        )
    issue = active_issue(incident_id) or KnownIssue(incident=incident, last_seen_at=now)
    issue.owner, issue.until, issue.note = owner, until, redact(note)
    issue.chronic, issue.severity = False, incident.severity
    issue.save()
    _record(issue, "known_issue_declared", describe(issue), actor)
    if incident.status != Status.RESOLVED:
        actions.resolve(incident_id, actor=actor, conclusion=describe(issue))
    return issue


def describe(issue: KnownIssue) -> str:
    what = (
        recorded("Chronic, seen %(occurrences)s times", occurrences=issue.occurrences)
        if issue.chronic
        else recorded("Known issue")
    )
    return recorded(
        "%(what)s: with %(owner)s until %(until)s.",
        what=what,
        owner=issue.owner,
        until=site_time(issue.until),
    )


def note_recurrence(incident: Incident) -> KnownIssue | None:
    """Make the fault of a locked incident chronic, if it keeps coming and going by itself."""
    limits, now = PagingSettings.load(), clock.now()
    since = now - limits.chronic_window
    chain, earlier = [incident.pk], incident.previous
    while earlier and (earlier.resolved_at or now) >= since and earlier.pk not in chain:
        if KnownIssue.objects.filter(incident=earlier).exists():
            # It woke, so the count starts again.
            break
        chain.append(earlier.pk)
        earlier = earlier.previous
    if last := KnownIssue.objects.filter(incident=incident).first():
        if last.ended_at is None:
            return last
        since = max(since, last.ended_at)
    cleared = AuditEntry.objects.filter(
        incident_id__in=chain, event=Event.ALERTS_CLEARED, at__gte=since
    ).count()
    if cleared + 1 < limits.chronic_occurrences:
        return None
    # One alert with a different cause each time is several faults.
    traced = Incident.objects.filter(pk__in=chain).exclude(cause_key="")
    if traced.values("cause_key").distinct().order_by().count() > 1:
        return None
    issue = KnownIssue.objects.create(
        incident=incident,
        owner=str(incident.team or recorded("whoever is on call")),
        until=now + limits.chronic_review_after,
        chronic=True,
        severity=incident.severity,
        occurrences=cleared + 1,
        last_seen_at=now,
    )
    _record(issue, "known_issue_declared", describe(issue))
    return issue


def absorb(incident: Incident, severity: str) -> KnownIssue | None:
    """The known issue that takes a new alert of a locked, resolved incident, if there is one."""
    issue, now = active_issue(incident.pk), clock.now()
    if issue is None:
        return None
    if reason := _why_not_absorbed(issue, incident, Severity(severity), now):
        _end(issue, reason)
        return None
    if now - issue.last_seen_at > _ONE_OCCURRENCE:
        issue.occurrences += 1
        issue.last_seen_at = now
        issue.save(update_fields=["occurrences", "last_seen_at"])
        _record(
            issue,
            "known_issue_recurred",
            recorded("It fired again. %(issue)s", issue=describe(issue)),
        )
    return issue


@transaction.atomic
def review(incident_id: int, firing_since: datetime | None) -> None:
    """End an issue that no longer holds, and call its team if the fault is still there."""
    incident, now = lifecycle.lock_one(incident_id), clock.now()
    if (issue := active_issue(incident_id)) is None:
        return
    stuck = firing_since and now - firing_since > PagingSettings.load().chronic_longest
    if issue.until <= now:
        reason = recorded("Its date has passed.")
    elif issue.chronic and stuck:
        reason = recorded("It no longer clears by itself.")
    elif not issue.chronic and incident.status != Status.RESOLVED:
        reason = recorded("Its incident was reopened.")
    else:
        return
    _end(issue, reason)
    if firing_since and incident.status == Status.RESOLVED and not incident.merged_into_id:
        # It has been investigated already, and its owner has to decide again.
        lifecycle.transition(
            incident_id,
            Event.PULLBACK_EXHAUSTED,
            reason=recorded(
                "The known issue of %(owner)s has woken. %(reason)s",
                owner=issue.owner,
                reason=reason,
            ),
        )


def _why_not_absorbed(
    issue: KnownIssue, incident: Incident, severity: Severity, now: datetime
) -> str:
    if issue.until <= now:
        return recorded("Its date has passed.")
    # An incident may have been opened by the mildest of its alerts.
    known = incident.severity if issue.chronic else issue.severity
    if severity.rank > Severity(known).rank:
        return recorded("It came back as %(severity)s, which is worse.", severity=term(severity))
    if issue.chronic and incident.last_event != Event.ALERTS_CLEARED:
        return recorded("It came back after it was fixed.")
    return ""


def _end(issue: KnownIssue, reason: str) -> None:
    issue.ended_at, issue.ended_because = clock.now(), reason
    issue.save(update_fields=["ended_at", "ended_because"])
    _record(
        issue, "known_issue_ended", recorded("No longer a known issue. %(reason)s", reason=reason)
    )


def _record(issue: KnownIssue, event: str, summary: str, actor: Actor = SYSTEM) -> None:
    trail.record(
        trail.Kind.NOTIFICATION, event, actor, summary, incident_id=issue.incident_id, subject=issue
    )
    queue.enqueue(stages.ANNOUNCE, issue.incident_id)
