from functools import cached_property

from django.db.models import Prefetch, QuerySet
from django.utils.translation import gettext as _

from aiops.audit.models import AuditEntry
from aiops.connectors.models import Connection
from aiops.core.compiled import BY_ID, compiled, compiled_first
from aiops.core.errors import ForbiddenError
from aiops.core.roles import Actor, Role
from aiops.queries.base import one
from aiops.workflows.investigation.headline import Headline, headline_of, latest_look
from incidents.alerts.confinement import Withheld
from incidents.alerts.links import links_of
from incidents.alerts.models import Alert
from incidents.alerts.scope import leading_alerts
from incidents.context import IncidentContext
from incidents.evidence.models import CheckResult, Evidence
from incidents.followups import tickets
from incidents.followups.models import FollowUp
from incidents.history import merged_into, timeline_of
from incidents.investigation.conversation import waiting_question
from incidents.investigation.missing_calls import MissingCall, missing_calls
from incidents.investigation.models import AgentRun, Diagnosis, Exchange, Look, Question
from incidents.investigation.notes import Notes, notes_of
from incidents.models import Incident, IncidentQuerySet
from incidents.notify.known_issues import active_issue
from incidents.notify.models import KnownIssue, Page
from incidents.notify.status import pages_of
from incidents.states import Status
from learning.models import Match
from remediation.approvals import pending_request
from remediation.execution.tasks import waiting_tasks
from remediation.models import ApprovalRequest, Plan, Reservation, Step
from remediation.policy.decisions import require_approver

MOST_ALERTS = 8
# So that a storm's page costs no more than a small incident's.
SYMPTOMS_READ = 24


@compiled_first
def _latest_plan(incident_id: int) -> QuerySet[Plan]:
    plans = Plan.objects.filter(incident=incident_id).order_by(BY_ID.desc())
    joined = plans.select_related("request", "execution", "runbook_plan__version__runbook")
    parts = ["steps__target", "decisions", "request__approvals", "execution__gates__checks"]
    return joined.prefetch_related(*parts)


@compiled_first
def _latest_diagnosis(incident_id: int) -> QuerySet[Diagnosis]:
    diagnoses = Diagnosis.objects.filter(incident=incident_id).order_by(BY_ID.desc())
    return diagnoses.select_related("feedback").prefetch_related("decisive_checks")


@compiled_first
def _latest_run(incident_id: int) -> QuerySet[AgentRun]:
    runs = AgentRun.objects.filter(incident=incident_id).exclude(incident_version=None)
    return runs.prefetch_related("hypotheses__checks").order_by(BY_ID.desc())


def _with_its_people() -> IncidentQuerySet:
    return Incident.objects.select_related("team", "held_by", "assignee")


@compiled_first
def _incident(incident_id: int) -> QuerySet[Incident]:
    return _with_its_people().filter(pk=incident_id)


@compiled
def _follow_ups(incident_ids: list[int]) -> QuerySet[FollowUp]:
    return FollowUp.objects.filter(incident__in=incident_ids).select_related("owner", "tracker")


class Situation:
    """Where one incident stands, as one actor may see it. Each part is read at most once."""

    def __init__(self, incident_id: int, actor: Actor) -> None:
        found = _incident(incident_id) if actor.team_ids is None else None
        self.incident = found or one(_with_its_people().visible_to(actor), pk=incident_id)
        self.actor = actor
        self.status = Status(self.incident.status)

    @cached_property
    def context(self) -> IncidentContext:
        return IncidentContext.model_validate(self.incident.context)

    @cached_property
    def withheld(self) -> Withheld:
        return Withheld.of(self.actor, self.incident)

    @property
    def evidence(self) -> QuerySet[Evidence]:
        return self.withheld.evidence(self.incident.evidence.all())

    @property
    def timeline(self) -> QuerySet[AuditEntry]:
        return self.withheld.timeline(timeline_of(self.incident.pk))

    @property
    def exchanges(self) -> QuerySet[Exchange]:
        return self.withheld.exchanges(self.incident.exchanges.all())

    @property
    def pages(self) -> QuerySet[Page]:
        return pages_of(self.incident.pk)

    @property
    def pinned_checks(self) -> list[CheckResult]:
        checks = CheckResult.objects.filter(evidence__incident=self.incident)
        return self.withheld.checks(checks.exclude(pinned_by=""))

    @property
    def matches(self) -> QuerySet[Match]:
        """With those past incidents that the actor may see."""
        visible = Incident.objects.visible_to(self.actor)
        matches = self.incident.matches.filter(entry__incident__in=visible)
        return matches.select_related("entry__incident", "entry__diagnosis")

    @cached_property
    def questions(self) -> list[Question]:
        cited = Prefetch("evidence", self.evidence.defer("data"))
        questions = list(self.incident.questions.prefetch_related(cited))
        for question in questions if self.withheld else ():
            # The agent may repeat anything that it was shown, whether or not it cites it.
            teams = question.confined_to
            safe = teams is not None and set(teams) <= (self.actor.team_ids or set())
            if question.answer and not (question.from_agent or safe):
                question.answer = self.withheld.notice
        return questions

    @cached_property
    def alerts(self) -> list[Alert]:
        return leading_alerts(self.incident, MOST_ALERTS, symptoms=SYMPTOMS_READ)

    @cached_property
    def follow_ups(self) -> list[FollowUp]:
        return _follow_ups([self.incident.pk, *merged_into(self.incident.pk)])

    @cached_property
    def trackers(self) -> list[Connection]:
        """Empty unless some follow-up could have a ticket made."""
        return tickets.trackers() if any(each.lacks_ticket for each in self.follow_ups) else []

    @property
    def links(self) -> dict[str, str]:
        return links_of(self.alerts)

    @property
    def status_reason(self) -> str:
        return self.withheld.text(self.incident.status_reason)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """The latest that is stored, which is the one that people can judge or adopt."""
        if found := _latest_diagnosis(self.incident.pk):
            found.incident = self.incident
        return found and self._readable(found)

    def _readable(self, diagnosis: Diagnosis) -> Diagnosis:
        self.withheld.checks(diagnosis.decisive_checks.all())
        diagnosis.reasons = self.withheld.reasons(diagnosis.reasons)
        if diagnosis.summary in self.withheld.summaries:
            diagnosis.summary, diagnosis.advice = self.withheld.notice, ""
        return diagnosis

    @cached_property
    def look(self) -> Look | None:
        return latest_look(self.incident)

    @cached_property
    def missing_calls(self) -> list[MissingCall]:
        return missing_calls(self.look, self.incident.resource.place) if self.look else []

    @cached_property
    def headline(self) -> Headline | None:
        headline = headline_of(self.incident, self.diagnosis, self.look)
        if headline and headline.diagnosis is not self.diagnosis:
            self._readable(headline.diagnosis)
        return headline

    @cached_property
    def notes(self) -> Notes:
        told = self.headline.diagnosis if self.headline else None
        return notes_of(self.look, told).without(self.withheld)

    @cached_property
    def plan(self) -> Plan | None:
        if plan := _latest_plan(self.incident.pk):
            plan.incident = self.incident
        if execution := getattr(plan, "execution", None):
            self.withheld.checks(it for gate in execution.gates.all() for it in gate.checks.all())
        return plan

    @cached_property
    def approval(self) -> ApprovalRequest | None:
        """The request that waits. It is always of the plan that is shown beside it."""
        waiting = self.status == Status.RCA_READY and pending_request(self.incident.pk)
        return (
            self.plan.request if waiting and self.plan and waiting.plan_id == self.plan.pk else None
        )

    @cached_property
    def why_not_approve(self) -> str:
        """What keeps the actor from approving the request that waits, if anything does."""
        if not (request := self.approval):
            return ""
        if not self.actor.can(role := Role(request.plan.required_role)):
            return _("This fix needs someone with the role %(role)s.") % {"role": role.label}
        if self.actor.user_id in {yes.user_id for yes in request.approvals.all()}:
            return _("You have approved this fix. It needs a second person.")
        try:
            require_approver(request.plan, self.actor)
        except ForbiddenError as error:
            return str(error)
        return ""

    @cached_property
    def tasks(self) -> list[Step]:
        """The steps that wait for a person."""
        may_wait = self.plan and any(it.state == Step.State.WAITING for it in self.plan.steps.all())
        return waiting_tasks(self.incident.pk) if may_wait else []

    @cached_property
    def run(self) -> AgentRun | None:
        if run := _latest_run(self.incident.pk):
            run.incident = self.incident
            self.withheld.checks(it for idea in run.hypotheses.all() for it in idea.checks.all())
        return run

    @cached_property
    def question(self) -> Question | None:
        return waiting_question(self.incident.pk)

    @cached_property
    def known_issue(self) -> KnownIssue | None:
        return active_issue(self.incident.pk)

    @cached_property
    def stuck(self) -> list[Reservation]:
        """Targets that stay reserved, although nothing is being done to them any more."""
        ours = Reservation.objects.filter(execution__plan__incident=self.incident)
        return list(ours.exclude(execution__settled_at=None).select_related("target"))


def situation_of_request(request_id: int, actor: Actor) -> Situation:
    plan = one(Plan.objects.only("incident"), request=request_id)
    return Situation(plan.incident_id, actor)
