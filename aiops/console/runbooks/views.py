"""Runbooks, their versions and the review queue."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from aiops.commands import runbook_import
from aiops.commands.runbooks import REVIEW_COMMANDS, ReviewCommand, RunbookCommand
from aiops.console.offers import Offer
from aiops.console.pages import page
from aiops.console.runbooks.flow import Flow
from aiops.console.views.commands import ask_about
from aiops.core.downloads import download
from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.roles import Actor, Role
from aiops.queries.runbooks import (
    entries,
    entry_named,
    version_named,
    visible_runbooks,
    visible_versions,
)
from aiops.workflows.learning import run_backtest
from aiops.workflows.runbook_links import version_url
from incidents.models import Incident
from runbooks import records, review
from runbooks.models import RunbookVersion
from runbooks.versions import active_version, active_versions
from runbooks.wording import reworded

Status = RunbookVersion.Status
PAGE = 100
FEW = 10


@page
def runbooks(request: HttpRequest, actor: Actor) -> HttpResponse:
    asked = request.GET.get("q", "").replace("\0", "").strip()
    found = visible_runbooks(actor, asked)
    shown = Paginator(found, PAGE).get_page(request.GET.get("page"))
    context = {
        "page": shown,
        "entries": entries(list(shown), actor),
        "asked": asked,
        "can_edit": actor.can(Role.RESPONDER),
    }
    return TemplateResponse(request, "console/runbooks/list.html", context)


@page
def runbook_page(request: HttpRequest, actor: Actor, runbook: str) -> HttpResponse:
    entry = entry_named(runbook, actor)
    versions = visible_versions(actor).filter(runbook=entry.runbook).order_by("-number")
    runs = records.runs_of(entry.runbook.name)
    runs = runs.filter(plan__incident__in=Incident.objects.visible_to(actor))
    offers = _offers(entry.current, actor)
    context = {
        "entry": entry,
        "record": entry.record,
        "version": entry.current,
        "flow": Flow(reworded(entry.current.body, _)),
        "page": Paginator(versions, FEW).get_page(request.GET.get("page")),
        "runs": runs[:FEW],
        # A draft is judged on its own page, beside its diff and its backtest.
        "offers": [offers[action] for action in ("retire", "restore") if action in offers],
        "can_edit": actor.can(Role.RESPONDER),
        "is_admin": actor.can(Role.ADMIN),
    }
    return TemplateResponse(request, "console/runbooks/runbook.html", context)


@page
def version_page(request: HttpRequest, actor: Actor, runbook: str, number: int) -> HttpResponse:
    version = version_named(runbook, number, actor)
    others = visible_versions(actor).filter(runbook=version.runbook).exclude(pk=version.pk)
    is_open, against = version.status in RunbookVersion.OPEN, request.GET.get("against", "")
    base: RunbookVersion | None
    if against.isdecimal():
        base = version_named(runbook, int(against[:9]), actor)
    elif is_open:
        base = active_version(version.runbook.name)
    else:
        once_active = others.filter(status__in=RunbookVersion.APPROVED, number__lt=number)
        base = once_active.order_by("number").last()
    visible = Incident.objects.visible_to(actor)
    context = {
        "version": version,
        "base": base,
        "asked_for": others.filter(pk=version.edited_from_id or 0, status=Status.REPLACED)
        .exclude(review_note="")
        .first(),
        "others": others.defer("body").order_by("-number")[:PAGE],
        "flow": Flow(reworded(version.body, _)),
        "incident": visible.filter(pk=version.source_incident_id or 0).first(),
        "offers": _offers(version, actor),
        "objection": is_open and review.objection(version, "approve", actor),
        "can_edit": actor.can(Role.RESPONDER),
    }
    return TemplateResponse(request, "console/runbooks/version.html", context)


@page
def backtest(request: HttpRequest, actor: Actor, runbook: str, number: int) -> HttpResponse:
    version = version_named(runbook, number, actor)
    if version.problem:
        return redirect(version_url(version))
    context = {"version": version, "backtest": run_backtest(version.definition, actor=actor)}
    return TemplateResponse(request, "console/runbooks/backtest_page.html", context)


@page
def reviews(request: HttpRequest, actor: Actor) -> HttpResponse:
    versions = visible_versions(actor)
    waiting = versions.filter(status=Status.DRAFT).order_by("pk")
    decided = versions.filter(status_at__isnull=False).exclude(origin="library")
    closed = decided.exclude(status__in=[Status.CHANGES_REQUESTED, Status.REPLACED])
    context = {
        "page": Paginator(waiting, PAGE).get_page(request.GET.get("page")),
        "sent_back": versions.filter(status=Status.CHANGES_REQUESTED).order_by("-pk")[:PAGE],
        "decided": closed.order_by("-status_at", "-pk")[:FEW],
        "can_edit": actor.can(Role.RESPONDER),
    }
    return TemplateResponse(request, "console/runbooks/reviews.html", context)


@page
def export(request: HttpRequest, actor: Actor, runbook: str = "", number: int = 0) -> HttpResponse:
    """One version, or all that are active."""
    versions = [version_named(runbook, number, actor)] if runbook else active_versions()
    text = "---\n".join(version.as_yaml() for version in versions)
    return download(text, "application/yaml", f"{runbook or 'runbooks'}.yaml")


@page
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Role.RESPONDER)
    results: list[tuple[str | None, runbook_import.Imported | None, str]] = []
    for file in request.FILES.getlist("files"):
        content = file.read(runbook_import.MAX_BYTES + 1)
        try:
            results.append(
                (file.name, runbook_import.import_file(file.name or "", content, actor), "")
            )
        except RefusedError as error:
            results.append((file.name, None, str(error)))
    context = {"results": results, "suffixes": ",".join(runbook_import.SUFFIXES)}
    return TemplateResponse(request, "console/runbooks/import.html", context)


@page
def on_version(
    request: Any, actor: Actor, runbook: str, number: int, command: type[ReviewCommand]
) -> HttpResponse:
    version = version_named(runbook, number, actor)
    if reason := review.objection(version, command.action, actor):
        raise ForbiddenError(reason)
    return ask_about(request, actor, command, version, version.pk, version_url(version))


@page
def on_runbook(
    request: Any, actor: Actor, runbook: str, command: type[RunbookCommand]
) -> HttpResponse:
    entry_named(runbook, actor)
    back = reverse("console:runbook", args=[runbook])
    return ask_about(request, actor, command, runbook, runbook, back)


def _offers(version: RunbookVersion, actor: Actor) -> dict[str, Offer]:
    commands = [REVIEW_COMMANDS[action] for action in review.actions_for(version, actor)]
    return {it.action: Offer(it.label, version_url(version, it.name), asks=True) for it in commands}
