from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from aiops.console.pages import Newest, page
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from learning import knowledge
from learning.models import KnowledgeDocument


@page
def documents(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        actor.require(Role.RESPONDER)
        added = set()
        for upload in request.FILES.getlist("files"):
            try:
                content = upload.read(knowledge.MAX_BYTES + 1)
                name = knowledge.name_of_upload(upload.name or "", content)
                if name in added:
                    raise RefusedError(
                        _("Two of the files are called %(name)s. Rename the second, and add it.")
                        % {"name": name}
                    )
                document = knowledge.add_document(name, content, actor=actor)
                added.add(name)
                messages.success(request, _("Added %(name)s.") % {"name": document})
            except RefusedError as error:
                messages.error(request, str(error))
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
    found = get_object_or_404(KnowledgeDocument, pk=id)
    if request.method == "POST":
        knowledge.remove_document(found, actor=actor)
        messages.success(request, _("Removed %(name)s.") % {"name": found})
        return redirect("console:knowledge")
    context = {"document": found, "can_edit": actor.can(Role.RESPONDER)}
    return TemplateResponse(request, "console/document.html", context)
