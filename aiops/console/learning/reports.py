from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from aiops.commands.learning import EditReport
from aiops.console.offers import incident_offers
from aiops.console.pages import page
from aiops.core.downloads import download
from aiops.core.roles import Actor
from aiops.queries import learning as queries
from aiops.queries.situation import Situation
from learning.models import ReportDraft
from learning.rendering import markdown_html
from learning.reports import versions
from learning.reports.document import Part, parts_of, subtitle_of, title_of
from learning.reports.drafts import is_being_drafted
from learning.reports.export import html_of, markdown_of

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
        latest = shown == listed[0]
        draft = queries.draft_of(now, shown) if latest and actor.can(EditReport.role) else None
        context |= {
            "report": shown,
            "latest": latest,
            "title": title_of(shown),
            "subtitle": subtitle_of(shown),
            "parts": [(part, _offered(draft, part)) for part in parts_of(shown)],
            "draft": draft,
            "drafting": context["being_made"] and is_being_drafted(id),
        }
    return TemplateResponse(request, "console/learning/report.html", context)


@page
def markdown(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    shown = queries.report_of(Situation(id, actor), request.GET.get("version", ""))
    return download(markdown_of(shown), "text/markdown", f"{shown.file_stem}.md")


@page
def html(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    shown = queries.report_of(Situation(id, actor), request.GET.get("version", ""))
    return download(html_of(shown), "text/html", f"{shown.file_stem}.html")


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


def _offered(draft: ReportDraft | None, part: Part) -> str:
    """A person who has written the section since has had their say."""
    if draft is None or (part.words and part.words.at > draft.created_at):
        return ""
    return markdown_html(draft.sections.get(part.name, ""))
