"""The editor's page, and what its script asks for. Nothing is stored before it is sent."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from aiops.commands.runbooks import DraftRunbook, TryChecks
from aiops.console.pages import Newest, View, page
from aiops.console.runbooks.draft_text import DraftText
from aiops.console.runbooks.flow import Flow, as_text
from aiops.console.runbooks.outline import Outline
from aiops.core import yamlfile
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.queries.runbooks import live_trial, version_named, visible_runbooks, visible_versions
from aiops.workflows.learning import run_backtest
from aiops.workflows.live_trials import result_of
from aiops.workflows.runbook_links import version_url
from incidents.alerts.scope import leading_alerts
from incidents.models import Incident
from runbooks import review
from runbooks.lint import lint
from runbooks.models import LiveTrial

MOST_INCIDENTS = 50


def _for_the_script(view: Callable[..., JsonObject]) -> View:
    """The view gets the text in the editor after the actor. It and its refusals answer in JSON."""

    @wraps(view)
    def answering(request: HttpRequest, actor: Actor) -> HttpResponse:
        try:
            actor.require(Role.RESPONDER)
            return JsonResponse(view(request, actor, DraftText(request.POST.get("yaml", ""))))
        except RefusedError as error:
            return JsonResponse({"error": str(error)}, status=error.http_status)

    return page(require_POST(answering))


@page
def edit(request: HttpRequest, actor: Actor, runbook: str = "", number: int = 0) -> HttpResponse:
    actor.require(Role.RESPONDER)
    version = version_named(runbook, number, actor) if runbook else None
    incidents = Incident.objects.visible_to(actor).only("title")
    asked = request.GET.get("incident", "")
    source = version.source_incident_id if version else None
    wanted = int(asked[:18]) if asked.isdecimal() else source or 0
    incident = Incident.objects.visible_to(actor).filter(pk=wanted).first()
    draft = DraftText(version.as_yaml() if version else _beginning(incident))
    edited = None if "copy" in request.GET else version
    context = {
        "version": version,
        "edited": edited,
        "closes_anothers": edited and edited.is_open and not review.wrote(actor, edited),
        "incident": incident,
        "incidents": Newest(incidents.exclude(pk=wanted), MOST_INCIDENTS),
        "text": draft.text,
    }
    return TemplateResponse(request, "console/runbooks/editor.html", context | _drawn(draft))


@_for_the_script
def preview(request: HttpRequest, actor: Actor, draft: DraftText) -> JsonObject:
    draft, focus = draft.edited(request.POST.get("edits", "[]"))
    name = as_text((draft.data or {}).get("name")).replace("\0", "")
    replaces = request.POST.get("replaces", "")
    edited = (
        visible_versions(actor).filter(pk=int(replaces[:18]) if replaces.isdecimal() else 0).first()
    )
    is_its_own = edited and edited.runbook.name == name
    context = _drawn(draft) | {
        "edited": edited,
        "new_name": name,
        "renamed": name and review.renamed_by(edited, name),
        "taken": not is_its_own and visible_runbooks(actor).filter(name=name).first(),
    }
    html = render_to_string("console/runbooks/preview.html", context)
    return {"yaml": draft.text, "html": html, "focus": focus}


@_for_the_script
def trial(request: HttpRequest, actor: Actor, draft: DraftText) -> JsonObject:
    """With live probes, the script asks again for as long as the answer names what is `running`."""
    if running := request.POST.get("running", ""):
        return _progress(live_trial(int(running[:18]) if running.isdecimal() else 0, actor))
    command = TryChecks.parse({"incident": request.POST.get("tried")})
    if "live" in request.POST:
        return _progress(command.start(draft.require_valid(), actor))
    context = {"trial": command.run(draft.require_valid(), actor)}
    return {"html": render_to_string("console/runbooks/trial.html", context)}


def _progress(asked: LiveTrial) -> JsonObject:
    if ended := result_of(asked):
        return {"html": render_to_string("console/runbooks/trial.html", {"trial": ended})}
    html = render_to_string("console/runbooks/trying.html", {"readings": asked.readings})
    return {"html": html, "running": asked.pk}


@_for_the_script
def backtest(request: HttpRequest, actor: Actor, draft: DraftText) -> JsonObject:
    context = {"backtest": run_backtest(draft.require_valid(), actor=actor)}
    return {"html": render_to_string("console/runbooks/backtest.html", context)}


@_for_the_script
def save(request: HttpRequest, actor: Actor, draft: DraftText) -> JsonObject:
    draft.require_valid()
    given = {key: request.POST[key] for key in DraftRunbook.model_fields if request.POST.get(key)}
    version = DraftRunbook.parse(given).run(actor)
    messages.success(request, _("%s is waiting for review.") % version)
    return {"url": version_url(version)}


def _beginning(incident: Incident | None) -> str:
    alerts = dict.fromkeys(it.name for it in leading_alerts(incident, 3)) if incident else {}
    blank: dict[str, Any] = {"checks": [{"probe": ""}]}
    return yamlfile.dump({"detect": {"alerts": list(alerts)}, "diagnose": blank})


def _drawn(draft: DraftText) -> JsonObject:
    if draft.data is None:
        return {"mistakes": [(problem, None) for problem in draft.problems]}
    flow = Flow(draft.data)
    outline = Outline(flow, draft.problems)
    return {
        "flow": flow,
        "outline": outline,
        "warnings": lint(draft.definition) if draft.definition else [],
        "missing": [place for problem, place in outline.problems if problem.missing and place],
        "mistakes": [(it, place) for it, place in outline.problems if not (it.missing and place)],
    }
