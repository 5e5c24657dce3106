"""What needs me."""

from django.db.models import Count, Model, Q
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from aiops.connectors.models import Connection
from aiops.console.offers import site_offers
from aiops.console.pages import Newest, page
from aiops.core.models import Job
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from incidents.alerts.models import Alert, Delivery, Source
from incidents.catalog.models import Target
from incidents.investigation.models import Question
from incidents.models import Incident
from incidents.notify import status
from incidents.notify.models import KnownIssue, Route
from incidents.states import WORKING, Status
from remediation import controls
from remediation.models import ApprovalRequest

MOST = 20
# One or two failures of a job are a passing hiccup.
STUBBORN = 3


@page
def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    incidents = Incident.objects.visible_to(actor).select_related("team")
    approvals = ApprovalRequest.objects.filter(
        state=ApprovalRequest.State.PENDING,
        plan__incident__in=incidents.filter(status=Status.RCA_READY),
    )
    questions = Question.objects.filter(
        from_agent=True, closed_at=None, incident__in=incidents.filter(status__in=WORKING)
    )
    waiting = Q(pk__in=approvals.values("plan__incident")) | Q(pk__in=questions.values("incident"))
    issues = KnownIssue.objects.active().filter(incident__in=incidents)
    context = {
        "approvals": approvals.select_related("plan__incident__team").order_by("expires_at")[:MOST],
        "questions": questions.select_related("incident__team")[:MOST],
        "escalated": Newest(incidents.filter(status=Status.ESCALATED), MOST),
        "working": Newest(incidents.filter(status__in=WORKING).exclude(waiting), MOST),
        "resolved": Newest(incidents.filter(status=Status.RESOLVED, merged_into=None), 5),
        "known_issues": issues.select_related("incident").order_by("until")[:MOST],
        "unreached": status.unreached(actor)[:3],
        "pause": controls.current_pause(),
        "site_offers": site_offers(actor),
        "is_admin": actor.can(Role.ADMIN),
        "can_report": actor.can(Role.RESPONDER),
        "guide": _guide() if actor.can(Role.ADMIN) else [],
    }
    return TemplateResponse(request, "console/home.html", context | _health(actor))


def _health(actor: Actor) -> JsonObject:
    """What is wrong with AIOps itself. The causes can name any team's systems."""
    warnings = {"no_route": status.nobody_would_be_paged(), "channels": status.failing_channels()}
    if actor.team_ids is not None:
        return warnings
    set_aside = Delivery.objects.filter(outcome=Delivery.Outcome.SET_ASIDE)
    failing = Job.objects.filter(attempts__gte=STUBBORN).exclude(last_error="")
    return warnings | {
        "connections": Connection.objects.exclude(last_error=""),
        "set_aside": set_aside.values("source", "source__name")
        .annotate(count=Count("pk"))
        .order_by("source"),
        "jobs": failing.values("kind").annotate(count=Count("pk")).order_by("kind"),
        "breakers": controls.open_breakers(),
    }


def _guide() -> list[tuple[bool, str, str, str]]:
    """The steps from an empty install to a working one; none once all are done."""
    steps: list[tuple[type[Model], str, str]] = [
        (Source, _("Add an alert source"), _("Its page has the text to paste into your sender.")),
        (Alert, _("Send the first alert"), _("Use the source's test button, or break something.")),
        (Route, _("Say who is paged"), _("Add a channel, then a route that leads to it.")),
        (Connection, _("Connect Prometheus"), _("Investigations and gates read from it.")),
        (Target, _("Register a target"), _("Fixes can change only what is registered.")),
    ]
    guide = [
        (model._default_manager.exists(), title, hint, _admin_url(model))
        for model, title, hint in steps
    ]
    return [] if all(step[0] for step in guide) else guide


def _admin_url(model: type[Model]) -> str:
    options = (Source if model is Alert else model)._meta
    return f"{reverse('admin:index')}{options.app_label}/{options.model_name}/"
