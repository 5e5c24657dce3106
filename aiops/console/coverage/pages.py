"""The services with what can be seen and fixed of each, one service, and the alerting rules."""

from collections import Counter

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from aiops.commands.coverage import LookNow, ReadRules
from aiops.console.coverage.forms import address_of, form_of
from aiops.console.pages import page
from aiops.console.polling import polled
from aiops.core.roles import Actor, Role
from aiops.queries import coverage as queries
from aiops.queries.alert_rules import rule_coverage
from aiops.queries.service_detail import service_detail
from incidents.alerts.models import AlertRule

PAGE_SIZE = 100


@page
def coverage(request: HttpRequest, actor: Actor) -> HttpResponse:
    found, wanted = queries.coverage(actor), request.GET.get("q", "").strip().lower()
    rows = [
        it for it in found.services if wanted in f"{it.service} {it.service.technology}".lower()
    ]
    shown = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    step = found.next_step if actor.can(Role.ADMIN) and not request.GET else None
    context = {
        "has_services": bool(found.services),
        "pages": shown,
        "rows": [(it, it.next_step and address_of(it.next_step)) for it in shown],
        "step": step,
        "step_address": step and address_of(step),
        "form": step and form_of(step, actor),
    }
    return TemplateResponse(request, "console/coverage/services.html", context)


@polled
@page
def service(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    detail = service_detail(id, actor)
    context = {
        "detail": detail,
        "service": detail.coverage.service,
        "steps": [(step, address_of(step)) for step in detail.coverage.steps],
        "can_look": actor.can(LookNow.role),
    }
    return TemplateResponse(request, "console/coverage/service.html", context)


@page
@require_POST
def look_now(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    LookNow().run(id, actor)
    return redirect("console:service", id)


@page
def alert_rules(request: HttpRequest, actor: Actor) -> HttpResponse:
    found, subject = rule_coverage(actor), request.GET.get("subject")
    counts = Counter(rule.subject for rule in found.rules)
    rules = [rule for rule in found.rules if not subject or rule.subject == subject]
    context = {
        "pages": Paginator(rules, PAGE_SIZE).get_page(request.GET.get("page")),
        "counts": [(it, counts[it]) for it in AlertRule.Subject if counts[it]],
        "without_rule": found.technologies_without_rule,
    }
    return TemplateResponse(request, "console/coverage/rules.html", context)


@page
@require_POST
def read_rules(request: HttpRequest, actor: Actor) -> HttpResponse:
    ReadRules().run(actor)
    messages.success(request, _("The rules are being read. Reload this page in a moment."))
    return redirect("console:alert_rules")
