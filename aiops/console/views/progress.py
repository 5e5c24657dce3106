"""Pages that follow what a worker does for a person, so that no web thread has to wait for it."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse

from aiops.connectors.models import Connection
from aiops.console.pages import page
from aiops.core.roles import Actor, Role
from aiops.queries.situation import Situation

_AGAIN = {"Refresh": "1"}


@page
def probe_run(request: Any, actor: Actor, id: int, run_id: int) -> HttpResponse:
    incident = Situation(id, actor).incident
    run = get_object_or_404(incident.probe_runs, pk=run_id)
    if run.evidence_id:
        return redirect("console:evidence", id, run.evidence_id)
    if request.htmx and request.GET.get("shown") == run.stage:
        return HttpResponse(status=204)
    headers = {} if request.htmx or run.problem else _AGAIN
    context = {"incident": incident, "run": run}
    return TemplateResponse(request, "console/incident/probe_run.html", context, headers=headers)


@page
def connection_tests(request: Any, actor: Actor) -> HttpResponse:
    actor.require(Role.ADMIN)
    tested = Connection.objects.filter(name__in=filter(str.isprintable, request.GET.getlist("of")))
    done = sum(not it.is_being_tested for it in tested)
    context = {"connections": tested, "done": done}
    headers = _AGAIN if done < len(tested) else {}
    return TemplateResponse(request, "console/connection_tests.html", context, headers=headers)
