from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from aiops.console.pages import page
from aiops.core.roles import Actor
from aiops.queries.silences import changeable
from aiops.workflows.paging.handover import handover_for


@page
def handover(request: HttpRequest, actor: Actor) -> HttpResponse:
    found = handover_for(actor)
    context = {"handover": found, "changeable": changeable(found.silences, actor)}
    return TemplateResponse(request, "console/oncall/handover.html", context)
