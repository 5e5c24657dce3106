"""What waits for a person, and what is wrong with AIOps itself."""

from dataclasses import dataclass, field

from django.db.models import Case, Count, F, QuerySet, When

from aiops.connectors.models import Connection
from aiops.core.roles import Actor
from aiops.jobs.models import Job
from incidents.alerts.confinement import status_reason_for
from incidents.alerts.models import Delivery
from incidents.investigation.models import Question
from incidents.models import Incident
from incidents.notify import status
from incidents.notify.models import Channel, KnownIssue
from incidents.states import WORKING, Severity, Status
from remediation.models import ApprovalRequest, Step
from remediation.policy import controls

# Of each kind.
MOST = 20
# One or two failures of a job are a passing hiccup.
STUBBORN = 3


@dataclass(frozen=True)
class Attention:
    # The first to expire comes first.
    approvals: list[ApprovalRequest]
    # The gravest first; of equal ones, those that nobody has acknowledged.
    escalated: list[Incident]
    escalated_count: int
    questions: list[Question]
    # Steps of running plans that wait for a person, the first to expire first.
    tasks: list[Step]

    def __bool__(self) -> bool:
        return bool(self.approvals or self.escalated or self.questions or self.tasks)


def attention(actor: Actor) -> Attention:
    incidents = Incident.objects.visible_to(actor).select_related("team")
    approvals = ApprovalRequest.objects.filter(
        state=ApprovalRequest.State.PENDING,
        plan__incident__in=incidents.filter(status=Status.RCA_READY),
    )
    questions = Question.objects.filter(
        from_agent=True, closed_at=None, incident__in=incidents.filter(status__in=WORKING)
    )
    tasks = Step.objects.filter(
        state=Step.State.WAITING,
        plan__incident__in=incidents.filter(status__in=WORKING),
        plan__execution__incident_version=F("plan__incident__version"),
    )
    escalated = incidents.filter(status=Status.ESCALATED)
    gravity = Case(*(When(severity=severity, then=-severity.rank) for severity in Severity))
    by_urgency = escalated.order_by(gravity, F("acknowledged_at").desc(nulls_first=True), "-pk")
    waiting = list(approvals.select_related("plan__incident__team").order_by("expires_at")[:MOST])
    urgent = list(by_urgency[:MOST])
    for incident in (*urgent, *(request.plan.incident for request in waiting)):
        incident.status_reason = status_reason_for(actor, incident)
    return Attention(
        approvals=waiting,
        escalated=urgent,
        escalated_count=escalated.count(),
        questions=list(questions.select_related("incident__team")[:MOST]),
        tasks=list(tasks.select_related("plan__incident__team").order_by("due_at")[:MOST]),
    )


@dataclass(frozen=True)
class SetAside:
    source_id: int
    source: str
    deliveries: int


@dataclass(frozen=True)
class FailingJobs:
    kind: str
    jobs: int


@dataclass(frozen=True)
class Health:
    # A warning if some critical incident would page nobody; otherwise empty.
    no_route: str
    channels: list[Channel]
    connections: list[Connection] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)
    jobs: list[FailingJobs] = field(default_factory=list)
    # The components on which no fix runs.
    breakers: list[str] = field(default_factory=list)

    @property
    def well(self) -> bool:
        return not any(vars(self).values())


def health(actor: Actor) -> Health:
    """Someone confined to teams sees only the paging: other causes can name any team's systems."""
    no_route, channels = status.nobody_would_be_paged(), list(status.failing_channels())
    if actor.team_ids is not None:
        return Health(no_route, channels)
    set_aside = Delivery.objects.filter(outcome=Delivery.Outcome.SET_ASIDE).order_by("source")
    failing = Job.objects.filter(attempts__gte=STUBBORN).exclude(last_error="").order_by("kind")
    return Health(
        no_route,
        channels,
        connections=list(Connection.objects.exclude(last_error="")),
        set_aside=[
            SetAside(*row)
            for row in set_aside.values_list("source", "source__name").annotate(Count("pk"))
        ],
        jobs=[FailingJobs(*row) for row in failing.values_list("kind").annotate(Count("pk"))],
        breakers=list(controls.open_breakers()),
    )


def known_issues(actor: Actor) -> QuerySet[KnownIssue]:
    visible = Incident.objects.visible_to(actor)
    return KnownIssue.objects.active().filter(incident__in=visible).select_related("incident")
