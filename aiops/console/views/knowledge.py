from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from aiops.commands.knowledge import RemoveDocument, add_uploads
from aiops.console.pages import Newest, page
from aiops.console.views.commands import ask_about
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.queries import knowledge as queries
from learning import knowledge
from learning.models import KnowledgeDocument
from learning.rendering import document_html, excerpt

MOST_FOUND = 50


@page
def documents(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        uploads = request.FILES.getlist("files")
        files = ((file.name or "", file.read(knowledge.MAX_BYTES + 1)) for file in uploads)
        for outcome in add_uploads(files, actor):
            if isinstance(outcome, RefusedError):
                messages.error(request, str(outcome))
            else:
                messages.success(request, _("Added %(name)s.") % {"name": outcome})
        return redirect("console:knowledge")
    asked = queries.search_text(request.GET.get("q", ""))
    context: JsonObject = {
        "asked": asked,
        "can_edit": actor.can(Role.RESPONDER),
        "suffixes": ",".join(knowledge.SUFFIXES),
    }
    if asked:
        found = queries.search_documents(asked, actor)[:MOST_FOUND]
        context["found"] = [(chunk, excerpt(chunk.text, asked)) for chunk in found]
    else:
        stored = KnowledgeDocument.objects.defer("text").annotate(passages=Count("chunks"))
        context["rows"] = Newest(stored, 100, request.GET.get("before", ""))
    return TemplateResponse(request, "console/knowledge.html", context)


@page
def document(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    found = queries.document_of(id, actor)
    citing = queries.incidents_citing(found, actor)
    context = {
        "document": found,
        "body": document_html(found),
        "citing": citing,
        "fitting": [it for it in queries.incidents_fitting(found, actor) if it not in citing],
        "can_edit": actor.can(RemoveDocument.role),
    }
    return TemplateResponse(request, "console/document.html", context)


@page
def remove(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    found = queries.document_of(id, actor)
    return ask_about(request, actor, RemoveDocument, found, id, reverse("console:knowledge"))
