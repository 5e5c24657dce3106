"""Where the link in a person's page leads. Only the button changes anything, never a fetch."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from aiops.commands.response import Acknowledge
from incidents.notify.by_hand import awaits_answer
from incidents.notify.links import opened_by
from incidents.states import Status


@never_cache
def paged(request: Any, id: int) -> HttpResponse:
    opened = opened_by(request.GET.get("key", ""))
    if opened is None:
        return redirect("console:incident", id)
    incident, may_answer = opened.incident, opened.actor.can(Acknowledge.role)
    if request.method == "POST" and may_answer:
        Acknowledge().run(incident.pk, opened.actor)
        return redirect(request.get_full_path())
    if request.user.pk == opened.actor.user_id:
        return redirect(incident)
    context = {
        "incident": incident,
        "card": opened.card,
        "person": opened.actor.name,
        "resolved": incident.status == Status.RESOLVED,
        "waits": may_answer and awaits_answer(incident, opened.actor),
    }
    response = render(request, "console/oncall/paged.html", context)
    response.headers["X-Robots-Tag"] = "noindex"
    return response
