"""What needs me."""

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from aiops.console import guide
from aiops.console.offers import site_offers
from aiops.console.pages import Newest, page
from aiops.console.polling import polled
from aiops.core.roles import Actor, Role
from aiops.queries.attention import attention, health, known_issues
from incidents.models import Incident
from incidents.notify import status
from incidents.states import WORKING, Status
from remediation.policy import controls

MOST = 10


@polled
@page
def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    incidents = Incident.objects.visible_to(actor).select_related("team")
    needs = attention(actor)
    waiting = [request.plan.incident_id for request in needs.approvals]
    waiting += [question.incident_id for question in needs.questions]
    waiting += [task.plan.incident_id for task in needs.tasks]
    steps = guide.essential_steps() if actor.can(Role.ADMIN) else []
    context = {
        "needs": needs,
        "health": health(actor),
        "working": Newest(incidents.filter(status__in=WORKING).exclude(pk__in=waiting), MOST),
        "resolved": Newest(incidents.filter(status=Status.RESOLVED, merged_into=None), 5),
        "known_issues": known_issues(actor).order_by("until")[:MOST],
        "unreached": status.unreached(actor)[:3],
        "pause": controls.current_pause(),
        "site_offers": site_offers(actor),
        "is_admin": actor.can(Role.ADMIN),
        "can_report": actor.can(Role.RESPONDER),
        "must_connect": bool(steps) and guide.has_no_prometheus(),
        "steps": steps,
        "next_step": next((step for step in steps if not step.done), None),
    }
    return TemplateResponse(request, "console/home.html", context)


@polled
@page
def setup(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Role.ADMIN)
    steps = guide.essential_steps() + guide.further_steps()
    context = {"steps": steps, "next_step": next((step for step in steps if not step.done), None)}
    return TemplateResponse(request, "console/setup.html", context)
