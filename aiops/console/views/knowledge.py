from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from aiops.commands.knowledge import add_uploads, remove_document
from aiops.console.pages import Newest, page
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from aiops.queries.learning import document_of
from learning import knowledge
from learning.models import KnowledgeDocument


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
    stored = KnowledgeDocument.objects.annotate(passages=Count("chunks"))
    context = {
        "rows": Newest(stored, 100, request.GET.get("before", "")),
        "can_edit": actor.can(Role.RESPONDER),
        "suffixes": ",".join(knowledge.SUFFIXES),
    }
    return TemplateResponse(request, "console/knowledge.html", context)


@page
def document(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    found = document_of(id, actor)
    if request.method == "POST":
        remove_document(id, actor)
        messages.success(request, _("Removed %(name)s.") % {"name": found})
        return redirect("console:knowledge")
    context = {"document": found, "can_edit": actor.can(Role.RESPONDER)}
    return TemplateResponse(request, "console/document.html", context)
