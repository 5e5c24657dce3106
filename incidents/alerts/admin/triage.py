from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from aiops.audit.admin_base import AuditedAdmin, ReadOnlyAdmin, SettingsAdmin, admin_actor
from incidents.alerts.ingest import draining
from incidents.alerts.models import Delivery, Inspection, TriageSettings
from incidents.catalog.resource import RESOURCE_PARTS

admin.site.register(TriageSettings, SettingsAdmin)


@admin.register(Inspection)
class InspectionAdmin(AuditedAdmin):
    list_display = ["name", "schedule", "enabled", "last_run_at", "last_outcome"]
    readonly_fields = ["last_run_at", "last_outcome", "last_explanation"]
    fieldsets: Any = [
        (None, {"fields": ["name", "enabled", "definition", "severity", "schedule", "time_zone"]}),
        (_("What it is about"), {"fields": ["environment", *RESOURCE_PARTS]}),
        (_("Last run"), {"fields": readonly_fields}),
    ]


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ["received_at", "source", "outcome", "alert_count", "note"]
    list_filter = ["outcome", "source"]
    actions = ["retry"]

    def in_use(self, rows: QuerySet[Delivery]) -> str:
        waiting = rows.filter(outcome__in=[Delivery.Outcome.PENDING, Delivery.Outcome.SET_ASIDE])
        return str(_("Acknowledged alerts are not stored yet.")) if waiting.exists() else ""

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return super().get_queryset(request).defer("payload")

    @admin.action(description=_("Retry those that were set aside"))
    def retry(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        set_aside = list(deliveries.filter(outcome=Delivery.Outcome.SET_ASIDE))
        for delivery in set_aside:
            draining.retry(delivery, actor=admin_actor(request))
        self.message_user(
            request, _("Put back in the inbox: %(count)d.") % {"count": len(set_aside)}
        )
