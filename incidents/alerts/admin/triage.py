from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from aiops.core.admin_base import AuditedAdmin, ReadOnlyAdmin, SettingsAdmin, admin_actor
from incidents.alerts import draining
from incidents.alerts.models import Delivery, Inspection, TriageSettings
from incidents.catalog.resource import RESOURCE_PARTS

admin.site.register(TriageSettings, SettingsAdmin)


@admin.register(Inspection)
class InspectionAdmin(AuditedAdmin):
    list_display = ["name", "schedule", "enabled", "last_run_at", "last_outcome"]
    readonly_fields = ["last_run_at", "last_outcome", "last_explanation"]
    fieldsets: Any = [
        (None, {"fields": ["name", "enabled", "definition", "severity", "schedule", "time_zone"]}),
        ("What it is about", {"fields": ["environment", *RESOURCE_PARTS]}),
        ("Last run", {"fields": readonly_fields}),
    ]


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ["received_at", "source", "outcome", "alert_count", "note"]
    list_filter = ["outcome", "source"]
    actions = ["retry"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return super().get_queryset(request).defer("payload")

    @admin.action(description="Retry those that were set aside")
    def retry(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        set_aside = list(deliveries.filter(outcome=Delivery.Outcome.SET_ASIDE))
        for delivery in set_aside:
            draining.retry(delivery, actor=admin_actor(request))
        self.message_user(request, f"Put back in the inbox: {len(set_aside)}.")
