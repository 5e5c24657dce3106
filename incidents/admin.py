from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from aiops.audit.admin_base import ReadOnlyAdmin, SettingsAdmin
from incidents.models import Incident, LifecycleSettings
from incidents.states import Status

admin.site.register(LifecycleSettings, SettingsAdmin)


@admin.register(Incident)
class IncidentAdmin(ReadOnlyAdmin):
    """Incidents change in the console, where each change is a transition."""

    exclude = ["context"]
    list_display = ["id", "title", "status", "severity", "service", "team", "created_at"]
    list_display_links = ["id", "title"]
    list_filter = ["status", "severity", "origin", "team"]
    # A join would be made for each row that a deep page skips.
    list_select_related = ()
    ordering = ["-id"]
    search_fields = ["title", "service", "host", "external_id__exact"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Incident]:
        return super().get_queryset(request).prefetch_related("team")

    def history_search(self, request: HttpRequest, object_id: str) -> dict[str, str]:
        return {"q": f"#{object_id}"}

    def in_use(self, rows: QuerySet[Incident]) -> str:
        """Without its team, those who work on an open incident could no longer see it."""
        first = rows.exclude(status=Status.RESOLVED).first()
        return _("Incident #%(id)d is still open.") % {"id": first.pk} if first else ""
