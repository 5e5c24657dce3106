from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse

from aiops.commands.silences import EndSilence, ExtendSilence, MakeSilence, PreviewSilence
from aiops.console.forms import CommandForm, run_form
from aiops.console.pages import page
from aiops.console.views.commands import ask_about
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor
from aiops.queries import silences as queries

MOST_LISTED, MOST_ENDED = 500, 20


@page
def silences(request: Any, actor: Actor) -> HttpResponse:
    current = list(queries.visible_silences(actor)[:MOST_LISTED])
    context = {
        "silences": current,
        "changeable": queries.changeable(current, actor),
        "ended": queries.visible_silences(actor, ended=True)[:MOST_ENDED],
        "may_make": actor.can(MakeSilence.role),
    }
    return TemplateResponse(request, "console/silences/list.html", context)


@page
def silence(request: Any, actor: Actor, id: int) -> HttpResponse:
    found = queries.silence_of(id, actor)
    context = {
        "silence": found,
        "changeable": queries.changeable([found], actor),
        "covered": found.state != "ended" and queries.covered_by(found, actor),
    }
    return TemplateResponse(request, "console/silences/silence.html", context)


@page
def new(request: Any, actor: Actor) -> HttpResponse:
    actor.require(MakeSilence.role)
    form, back = CommandForm(MakeSilence, None, request), reverse("console:silences")
    response = run_form(
        request,
        MakeSilence,
        form,
        None,
        back,
        lambda it: redirect(it.run(actor).get_absolute_url()),
    )
    if isinstance(response, TemplateResponse):
        response.template_name = "console/silences/new.html"
    return response


@page
def preview(request: Any, actor: Actor) -> HttpResponse:
    context: dict[str, Any] = {}
    try:
        if matchers := request.POST.get("matchers", "").strip():
            context["covered"] = PreviewSilence.parse({"matchers": matchers}).run(actor)
    except RefusedError as error:
        context["problem"] = str(error)
    return TemplateResponse(request, "console/silences/covered.html", context)


@page
def change(
    request: Any, actor: Actor, id: int, command: type[ExtendSilence | EndSilence]
) -> HttpResponse:
    actor.require(command.role)
    found, back = queries.silence_of(id, actor), reverse("console:silences")
    return ask_about(request, actor, command, found, id, back)
