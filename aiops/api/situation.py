from functools import cached_property

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from aiops.core.errors import ForbiddenError
from aiops.core.roles import Actor, Role
from incidents.context import IncidentContext
from incidents.investigation.conversation import waiting_question
from incidents.investigation.models import AgentRun, Diagnosis, Question
from incidents.models import Incident
from incidents.notify.known_issues import active_issue
from incidents.notify.models import KnownIssue
from incidents.states import Status
from remediation.approvals import pending_request
from remediation.decisions import require_approver
from remediation.models import ApprovalRequest, Plan, Reservation, Step
from remediation.tasks import waiting_tasks


class Situation:
    """Where one incident stands, as one actor may see it. Each part is read at most once."""

    def __init__(self, incident_id: int, actor: Actor) -> None:
        visible = Incident.objects.visible_to(actor).select_related("team", "held_by")
        self.incident = get_object_or_404(visible, pk=incident_id)
        self.actor = actor
        self.status = Status(self.incident.status)

    @cached_property
    def context(self) -> IncidentContext:
        return IncidentContext.model_validate(self.incident.context)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        diagnoses = self.incident.diagnoses.select_related("feedback")
        return diagnoses.prefetch_related("decisive_checks").order_by("pk").last()

    @cached_property
    def plan(self) -> Plan | None:
        plans = self.incident.plans.select_related("request", "execution")
        parts = ["steps__target", "decisions", "request__approvals", "execution__gates__checks"]
        return plans.prefetch_related(*parts).last()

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
        runs = self.incident.agent_runs.exclude(incident_version=None)
        return runs.prefetch_related("hypotheses__checks").order_by("pk").last()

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
    plan = get_object_or_404(Plan.objects.only("incident"), request=request_id)
    return Situation(plan.incident_id, actor)
