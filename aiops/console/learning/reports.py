from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from aiops.console.offers import incident_offers
from aiops.console.pages import page
from aiops.core.downloads import download
from aiops.core.roles import Actor
from aiops.queries import learning as queries
from aiops.queries.situation import Situation
from learning.reports import versions
from learning.reports.wording import markdown_of, sections_of, title_of

MOST_VERSIONS = 30


@page
def report(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    now, wanted = Situation(id, actor), request.GET.get("version", "")
    listed = list(queries.versions_of(now).defer("content").order_by("-pk")[:MOST_VERSIONS])
    context = {
        "incident": now.incident,
        "versions": listed,
        "offers": incident_offers(now),
        "follow_ups": now.follow_ups,
        "trackers": now.trackers,
        "being_made": versions.is_being_made(id),
    }
    if listed or wanted:
        shown = queries.report_of(now, wanted)
        context |= {"report": shown, "title": title_of(shown), "sections": sections_of(shown)}
    return TemplateResponse(request, "console/learning/report.html", context)


@page
def markdown(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    shown = queries.report_of(Situation(id, actor), request.GET.get("version", ""))
    return download(markdown_of(shown), "text/markdown", shown.file_name)


@page
def diff(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    now = Situation(id, actor)
    old, new = queries.compared_reports(
        now, *(request.GET.get(it, "") for it in ("version", "against"))
    )
    context = {
        "incident": now.incident,
        "old": old,
        "new": new,
        "changes": list(versions.changes(old, new).items()),
        "numbers": now.incident.reports.values_list("version", flat=True),
    }
    return TemplateResponse(request, "console/learning/report_diff.html", context)
