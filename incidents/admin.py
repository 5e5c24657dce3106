from django.contrib import admin

from aiops.core.admin_base import ReadOnlyAdmin, SettingsAdmin
from incidents.models import Incident, LifecycleSettings

admin.site.register(LifecycleSettings, SettingsAdmin)


@admin.register(Incident)
class IncidentAdmin(ReadOnlyAdmin):
    """Incidents change in the console, where each change is a transition."""

    list_display = ["id", "title", "status", "severity", "service", "team", "created_at"]
    list_display_links = ["id", "title"]
    list_filter = ["status", "severity", "origin", "tier", "team"]
    list_select_related = ["team"]
    ordering = ["-id"]
    search_fields = ["title", "service", "host", "=external_id"]
