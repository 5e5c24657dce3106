from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from aiops.audit import meanwhile
from aiops.commands.bulk import run_on_each
from aiops.console.pages import Newest, page
from aiops.console.polling import polled
from aiops.core.errors import ConflictError
from aiops.core.roles import Actor, Role
from aiops.queries.filters import OPEN, IncidentFilter
from incidents.alerts.models import Source
from incidents.catalog.models import Team
from incidents.models import Incident
from incidents.notify.status import unreached
from incidents.states import Severity, Status
from remediation.models import ApprovalRequest

PAGE_SIZE = 50
# Insights links with these. The form has no field for them.
_FROM_INSIGHTS = ("since", "until", "tier", "merged")


@polled
@page
def incident_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    asked = {"status": OPEN} | request.GET.dict()
    visible = Incident.objects.visible_to(actor)
    found = IncidentFilter(asked, visible.select_related("team"))
    rows = Newest(found.qs, PAGE_SIZE, asked.get("before", ""))
    pending = ApprovalRequest.objects.filter(
        state=ApprovalRequest.State.PENDING,
        plan__incident__in=[row.pk for row in rows if row.status == Status.RCA_READY],
    )
    narrowed = {name: asked[name] for name in _FROM_INSIGHTS if asked.get(name)}
    context = {
        "narrowed": narrowed,
        # Counting what words find would read every incident at each poll.
        "count": found.qs.count() if narrowed and not asked.get("q") else None,
        "asked": asked,
        "errors": found.errors,
        "rows": rows,
        "awaiting_approval": set(pending.values_list("plan__incident", flat=True)),
        "unfiltered": {name: text for name, text in asked.items() if text} == {"status": OPEN},
        "is_admin": actor.can(Role.ADMIN),
        "none_at_all": not rows and not visible.exists(),
        "unreached": unreached(actor)[:3],
        "selectable": actor.can(Role.RESPONDER),
        "statuses": Status.choices,
        "severities": Severity.choices,
        "teams": Team.objects.all(),
        "sources": Source.with_built_in.all(),
    }
    return TemplateResponse(request, "console/incident_list.html", context)


@page
@require_POST
def bulk(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    picked = request.POST.getlist("incident")[:PAGE_SIZE]
    outcomes = run_on_each(name, (int(text[:18]) for text in picked if text.isdecimal()), actor)
    for incident_id, error in outcomes.items():
        if error:
            happened = (
                meanwhile.of_incident(incident_id) if isinstance(error, ConflictError) else []
            )
            messages.error(request, " ".join([str(error), *happened]))
    if done := list(outcomes.values()).count(None):
        text = ngettext("Done for %(count)d incident.", "Done for %(count)d incidents.", done)
        messages.success(request, text % {"count": done})
    return redirect(reverse("console:incidents", query=request.GET))
