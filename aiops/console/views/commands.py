"""Shows a command's form, in a dialog or as a page, and runs it."""

from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from aiops.audit import meanwhile
from aiops.commands.base import Command, IncidentCommand
from aiops.commands.causes import RunProbe
from aiops.console.forms import FORMS, CommandForm, run_form
from aiops.console.pages import page
from aiops.console.submissions.stale import opened_at
from aiops.core.errors import ConflictError
from aiops.core.roles import Actor
from aiops.queries.situation import Situation, situation_of_request
from incidents.models import Incident


@page
def on_incident(request: Any, actor: Actor, id: int, command: type[Command]) -> HttpResponse:
    return _ask(request, actor, command, Situation(id, actor), id)


@page
def on_approval(request: Any, actor: Actor, id: int, command: type[Command]) -> HttpResponse:
    return _ask(request, actor, command, situation_of_request(id, actor), id)


@page
def on_site(request: Any, actor: Actor, command: type[Command]) -> HttpResponse:
    return _ask(request, actor, command, None)


def _ask(
    request: Any, actor: Actor, command: type[Command], now: Situation | None, *key: int
) -> HttpResponse:
    actor.require(command.role)
    form = FORMS.get(command.name, CommandForm)(command, now, request)
    back = now.incident.get_absolute_url() if now else reverse("console:home")

    def done(it: Any) -> HttpResponse:
        if now and _is_overtaken(command, now, opened_at(request)):
            raise ConflictError(_("That has been settled or overtaken, so nothing was changed."))
        if now and isinstance(it, RunProbe):
            return redirect(
                "console:probe_run", now.incident.pk, it.start(now.incident.pk, actor).pk
            )
        return _done(request, command, it.run(*key, actor), back)

    return run_form(request, command, form, now and now.incident, back, done)


def _is_overtaken(command: type[Command], now: Situation, since: datetime | None) -> bool:
    """Its button has gone since the page was drawn. It might do nothing, and say "Done"."""
    if since is None or not issubclass(command, IncidentCommand) or command.offered(now):
        return False
    return bool(meanwhile.of_incident(now.incident.pk, since))


def ask_about(
    request: Any, actor: Actor, command: Any, subject: object, key: object, back: str
) -> HttpResponse:
    """For a command that takes the `key` of something other than an incident."""
    actor.require(command.role)

    def done(it: Any) -> HttpResponse:
        it.run(key, actor)
        return _leave(request, command, back)

    return run_form(request, command, CommandForm(command, None, request), subject, back, done)


def _done(request: Any, command: type[Command], made: object, back: str) -> HttpResponse:
    if request.htmx and not isinstance(made, Incident):
        return trigger_client_event(HttpResponse(status=204), "done", {"message": _told(command)})
    return _leave(request, command, made.get_absolute_url() if isinstance(made, Incident) else back)


def _leave(request: Any, command: type[Command], url: str) -> HttpResponse:
    messages.success(request, _told(command))
    return HttpResponseClientRedirect(url) if request.htmx else redirect(url)


def _told(command: type[Command]) -> str:
    return _("Done: %(command)s") % {"command": _(command.label)}
