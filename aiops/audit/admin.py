"""The auditor's pages: the search, one entry, and the export of a search."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from aiops.audit import export, search
from aiops.audit.admin_base import ReadOnlyAdmin, admin_actor
from aiops.audit.models import AuditEntry, AuditSeal


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    list_per_page = 50

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        asked = search.AuditSearch(request.GET)
        valid, wanted = asked.is_valid(), request.GET.get("export")
        if valid and wanted in export.FORMATS:
            return export.download(asked, wanted, actor=admin_actor(request))
        found = asked.newest(self.list_per_page + 1) if valid else []
        context = {
            "title": _("Audit log"),
            "form": asked.form,
            "entries": found[: self.list_per_page],
            "older": found[-2].pk if len(found) > self.list_per_page else None,
            "kinds": AuditEntry.Kind.choices,
            "actors": search.actors(),
            "object_types": search.object_types(),
        }
        return self._page(request, "admin/core/audit_search.html", context)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if request.method == "POST" or not object_id.isdecimal():
            return super().change_view(request, object_id)
        entry = get_object_or_404(AuditEntry.objects, pk=object_id[:30])
        context = {
            "title": _("Audit entry %(id)s") % {"id": entry.pk},
            "entry": entry,
            "seal": AuditSeal.objects.filter(entry_id=entry.pk).first(),
        }
        return self._page(request, "admin/core/audit_entry.html", context)

    def _page(self, request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
        return TemplateResponse(request, template, self.admin_site.each_context(request) | context)
