from django.contrib import admin

from aiops.audit.admin_base import AuditedAdmin, ReadOnlyAdmin, SettingsAdmin
from incidents.investigation.models import (
    AgentRun,
    Exchange,
    InvestigationSettings,
    ModelLimits,
    RankerQuery,
)

admin.site.register([InvestigationSettings, ModelLimits], SettingsAdmin)


@admin.register(RankerQuery)
class RankerQueryAdmin(AuditedAdmin):
    list_display = ["name", "metric", "service"]
    list_select_related = ["service"]


@admin.register(AgentRun)
class AgentRunAdmin(ReadOnlyAdmin):
    list_display = ["id", "incident", "state", "outcome", "rounds", "tokens", "created_at"]
    list_filter = ["state", "outcome"]
    list_select_related = ["incident"]


@admin.register(Exchange)
class ExchangeAdmin(ReadOnlyAdmin):
    list_display = ["at", "incident", "purpose", "model", "input_tokens", "output_tokens", "cost"]
    list_select_related = ["incident"]
