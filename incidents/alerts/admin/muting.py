from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from aiops.audit.admin_base import AuditedAdmin, admin_actor
from aiops.core import clock
from incidents.alerts import forwarding
from incidents.alerts.models import InhibitRule, MaintenanceWindow, Silence


@admin.register(Silence)
class SilenceAdmin(AuditedAdmin):
    list_display = ["matchers", "starts_at", "ends_at", "created_by", "comment"]
    search_fields = ["matchers", "comment"]
    ordering = ["-ends_at"]

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.created_by = obj.created_by or admin_actor(request).name
        if "matchers" in form.changed_data:
            obj.forwarded_matchers = ""
        super().save_model(request, obj, form, change)
        forwarding.request(obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """It would go on in Alertmanager, so it must be ended first."""
        unsent = obj and obj.forwarding == Silence.Forwarding.PENDING
        lives_on = unsent or (obj and obj.forwarding and obj.state != "ended")
        return not lives_on and super().has_delete_permission(request, obj)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A copy of Alertmanager's would be overwritten within a minute."""
        return not (obj and obj.external_id) and super().has_change_permission(request, obj)


@admin.register(MaintenanceWindow)
class MaintenanceWindowAdmin(AuditedAdmin):
    list_display = ["name", "schedule", "time_zone", "duration", "matchers", "open_now", "enabled"]

    @admin.display(boolean=True, description=_("Open now"))
    def open_now(self, window: MaintenanceWindow) -> bool:
        return window.enabled and window.is_open(clock.now())


@admin.register(InhibitRule)
class InhibitRuleAdmin(AuditedAdmin):
    list_display = ["name", "source_matchers", "target_matchers", "equal"]
