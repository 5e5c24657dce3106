"""Reports, feedback, runs of the golden set and digests, as one actor may see them."""

import re

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.audit.models import AuditEntry
from aiops.core.errors import NotFoundError
from aiops.core.roles import Actor
from aiops.queries.base import one
from aiops.queries.situation import Situation
from incidents.alerts.confinement import Withheld
from incidents.models import Incident
from learning.digest.figures import WeekFigures, count_up
from learning.feedback import feedback_on
from learning.golden.scoring import Score
from learning.models import CaseResult, Digest, Evaluation, Report, ReportDraft
from learning.reports.content import Content
from learning.reports.versions import write_if_outdated
from learning.sections import literal


def reports_of(incident_id: int, actor: Actor) -> QuerySet[Report]:
    return versions_of(Situation(incident_id, actor)).defer("content")


def versions_of(now: Situation) -> QuerySet[Report]:
    write_if_outdated(now.incident)
    return now.incident.reports.all()


def report_of(now: Situation, version: str = "") -> Report:
    """`version` is as it was typed into an address; empty for the latest."""
    reports = versions_of(now)
    if version:
        reports = reports.filter(version=version if re.fullmatch("[0-9]{1,9}", version) else 0)
    if report := reports.last():
        return _without(report, now.withheld) if now.withheld else report
    raise NotFoundError(
        _("The report has no such version.") if version else _("There is no report yet.")
    )


def draft_of(now: Situation, latest: Report | None = None) -> ReportDraft | None:
    """None once the cause or outcome has changed, and for one who may not read all that it saw."""
    draft = ReportDraft.objects.filter(incident=now.incident).first()
    if draft is None or now.withheld:
        return None
    basis = Content.model_validate((latest or report_of(now)).content).basis
    return draft if draft.basis == basis else None


def compared_reports(now: Situation, version: str, against: str) -> tuple[Report, Report]:
    """The old and the new. By default the old is the version before, or the first itself."""
    new = report_of(now, version)
    return report_of(now, against or str(max(new.version - 1, 1))), new


def _without(report: Report, withheld: Withheld) -> Report:
    """To be shown, and not saved."""
    told = Content.model_validate(report.content)
    basis = told.basis
    quoting = AuditEntry.objects.filter(withheld.quoting, incident_id=report.incident_id)
    entries = set(quoting.values_list("at", "actor"))
    told.timeline.keep(lambda entry: (entry.at, entry.actor) not in entries)
    told.evidence.keep(lambda reading: reading.id not in withheld.ids)
    told.notes = told.notes.without(withheld)
    told.status_reason = withheld.text(told.status_reason)
    if told.cause and told.cause.summary in withheld.summaries:
        told.cause.summary, told.cause.advice = withheld.notice, ""
    if told.cause:
        told.cause.reasons = withheld.reasons(told.cause.reasons)
    for cause in told.rejected_causes:
        cause.summary = withheld.text(cause.summary)
    for entry in [*told.timeline.items, *told.feedback.items]:
        entry.text = withheld.text(entry.text)
    told.cause_chart, told.alert_chart = (
        None if chart is None or chart.evidence in withheld.ids else chart
        for chart in (told.cause_chart, told.alert_chart)
    )
    for words in told.written.values():
        # Its author began with the generated prose, which quotes the cause as Markdown.
        for summary in withheld.summaries:
            words.text = words.text.replace(literal(summary), withheld.notice)
        words.text = withheld.text(words.text)
        words.basis = told.basis if words.basis == basis else words.basis
    report.content = told.model_dump(mode="json")
    return report


def feedback_of(incident_id: int, actor: Actor) -> QuerySet[AuditEntry]:
    return feedback_on(Situation(incident_id, actor).incident.pk)


def evaluation_of(run_id: int, actor: Actor) -> Evaluation:
    return one(Evaluation.objects.all(), pk=run_id)


def cases_of(run_id: int, actor: Actor) -> QuerySet[CaseResult]:
    return evaluation_of(run_id, actor).cases.filter(
        incident__in=Incident.objects.visible_to(actor)
    )


def score_for(run: Evaluation, actor: Actor) -> Score | None:
    """The totals are the site's, but name no incident that `actor` may not see."""
    if run.score is None:
        return None
    scored = Score.model_validate(run.score)
    if actor.team_ids is not None:
        own = set(cases_of(run.pk, actor).values_list("incident", flat=True))
        scored.changes = [change for change in scored.changes if change.incident in own]
    return scored


def digest_of(digest_id: int, actor: Actor) -> Digest:
    return one(Digest.objects.all(), pk=digest_id)


def figures_for(digest: Digest, actor: Actor) -> WeekFigures:
    """Someone who is confined to teams reads the same week, counted over their own incidents."""
    if actor.team_ids is None:
        return WeekFigures.model_validate(digest.figures)
    return count_up(digest.starts_at, digest.ends_at, actor)
