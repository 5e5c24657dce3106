from django.contrib import admin
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from aiops.core.admin_base import ReadOnlyAdmin, SettingsAdmin
from incidents.models import Incident, LifecycleSettings
from incidents.states import Status

admin.site.register(LifecycleSettings, SettingsAdmin)


@admin.register(Incident)
class IncidentAdmin(ReadOnlyAdmin):
    """Incidents change in the console, where each change is a transition."""

    exclude = ["context"]
    list_display = ["id", "title", "status", "severity", "service", "team", "created_at"]
    list_display_links = ["id", "title"]
    list_filter = ["status", "severity", "origin", "tier", "team"]
    list_select_related = ["team"]
    ordering = ["-id"]
    search_fields = ["title", "service", "host", "=external_id"]

    def in_use(self, rows: QuerySet[Incident]) -> str:
        """Without its team, those who work on an open incident could no longer see it."""
        first = rows.exclude(status=Status.RESOLVED).first()
        return _("Incident #%(id)d is still open.") % {"id": first.pk} if first else ""
