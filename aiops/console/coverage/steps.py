"""The steps by which an admin lets AIOps see and fix more."""

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from aiops.commands import coverage as commands
from aiops.connectors.errors import ConnectorError
from aiops.console.coverage.forms import AccountForm, EndpointForm, HostsForm, OwnerForm
from aiops.console.pages import page
from aiops.console.polling import polled
from aiops.console.schema_forms import values_of
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.roles import Actor
from aiops.queries import coverage as queries
from incidents.coverage.owners import scrape_labels

# A request may have only so many fields.
MOST_SUGGESTIONS = 500


def _form_page(request: HttpRequest, form: forms.Form) -> HttpResponse:
    status = 400 if form.errors else 200
    return TemplateResponse(request, "console/coverage/step.html", {"form": form}, status=status)


@sensitive_post_parameters()
@page
def add_account(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    actor.require(commands.AddAccount.role)
    host, write = request.GET.get("host", ""), "write" in request.GET
    try:
        form = AccountForm(id, host, write, actor, request.POST or None)
    except RefusedError as error:
        raise Http404(str(error)) from None
    answer, only_test = "", "only_test" in request.POST
    if form.is_valid():
        given = form.payload() | {"host": host, "write": write, "only_test": only_test}
        try:
            answer = _("It works. %(answer)s") % {
                "answer": commands.AddAccount.parse(given).run(id, actor)
            }
        except RefusedError as error:
            form.add_error(None, str(error))
    if request.headers.get("HX-Request"):
        # Only the result is drawn, so the password stays where it was typed.
        context = {"form": form, "answer": answer}
        return TemplateResponse(request, "console/coverage/tested.html", context)
    if answer:
        messages.success(request, answer)
    return redirect("console:coverage") if answer and not only_test else _form_page(request, form)


@page
def add_endpoint(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    actor.require(commands.AddEndpoint.role)
    form = EndpointForm(id, request.GET.get("url", ""), request.POST or None)
    if form.is_valid():
        try:
            answer = commands.AddEndpoint.parse(values_of(form.cleaned_data)).run(id, actor)
            messages.success(request, answer)
            return redirect("console:coverage")
        except RefusedError as error:
            form.add_error(None, str(error))
    return _form_page(request, form)


@sensitive_post_parameters()
@page
def connect_hosts(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = HostsForm(actor, request.POST or None)
    if form.is_valid():
        try:
            commands.ConnectHosts.parse(values_of(form.cleaned_data)).run(actor)
            return redirect("console:suggestions")
        except RefusedError as error:
            form.add_error(None, str(error))
    return _form_page(request, form)


@page
@require_POST
def search_hosts(request: HttpRequest, actor: Actor) -> HttpResponse:
    try:
        commands.SearchHosts().run(actor)
    except ConflictError as error:
        messages.error(request, str(error))
    return redirect("console:suggestions")


@polled
@page
def suggestions(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows, searches = queries.suggestions(actor), list(queries.host_searches(actor))
    if request.method == "POST" and not request.POST.getlist("id"):
        messages.error(request, _("Tick at least one."))
    elif request.method == "POST":
        try:
            made = commands.AcceptSuggestions.parse({"ids": request.POST.getlist("id")}).run(actor)
        except RefusedError as error:
            messages.error(request, str(error))
        else:
            text = ngettext("Added %(count)s target.", "Added %(count)s targets.", len(made))
            messages.success(request, text % {"count": len(made)})
            return redirect("console:coverage")
    context = {
        "rows": rows.order_by("-recommended", *rows.model._meta.ordering or ())[:MOST_SUGGESTIONS],
        "searches": searches,
        "searching": sum(not it.finished_at for it in searches),
    }
    return TemplateResponse(request, "console/coverage/suggestions.html", context)


@page
def owner_label(request: HttpRequest, actor: Actor) -> HttpResponse:
    command = commands.SetOwnerLabel
    actor.require(command.role)
    labels: dict[str, list[str]] = {}
    try:
        if request.method == "POST":
            command.parse({"owner_label": request.POST.get("label", "")}).run(actor)
            messages.success(request, _("Owners will follow within two minutes."))
            return redirect("console:coverage")
        labels = scrape_labels()
    except (ConnectorError, RefusedError) as error:
        messages.error(request, str(error))
    form = OwnerForm()
    chosen = form.initial["label"]
    labels = ({chosen: []} if chosen else {}) | labels
    context = {"labels": list(labels.items()), "form": form, "about": command.about}
    return TemplateResponse(request, "console/coverage/owners.html", context)
