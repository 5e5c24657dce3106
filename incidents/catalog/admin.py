from django.contrib import admin
from django.db.models import TextField
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.widgets import UnfoldAdminTextInputWidget

from aiops.core.admin_base import AuditedAdmin, ReadOnlyAdmin
from incidents.catalog.models import Change, Dependency, Host, Service, Target, Team
from incidents.catalog.resource import RESOURCE_PARTS
from incidents.catalog.target_kinds import target_kinds


@admin.register(Team)
class TeamAdmin(AuditedAdmin):
    search_fields = ["name"]
    autocomplete_fields = ["members"]


@admin.register(Host)
class HostAdmin(AuditedAdmin):
    list_display = ["name", "aliases", "team"]
    list_select_related = ["team"]
    search_fields = ["name"]


class CallsInline(TabularInline):
    model = Dependency
    fk_name = "caller"
    extra = 0
    autocomplete_fields = ["callee"]
    readonly_fields = ["found_by"]
    verbose_name_plural = _("services that it calls")


@admin.register(Service)
class ServiceAdmin(AuditedAdmin):
    list_display = ["name", "team", "criticality"]
    list_select_related = ["team"]
    list_filter = ["criticality", "team"]
    search_fields = ["name"]
    autocomplete_fields = ["hosts"]
    inlines = [CallsInline]


@admin.register(Change)
class ChangeAdmin(ReadOnlyAdmin):
    list_display = ["at", "kind", "service", "summary", "author"]
    search_fields = ["service", "summary"]
    ordering = ["-id"]


@admin.register(Target)
class TargetAdmin(AuditedAdmin):
    list_display = ["name", "kind", "service", "environment", "connection", "write_connection"]
    list_select_related = ["connection", "write_connection"]
    list_filter = ["kind", "environment"]
    search_fields = ["name", "service", "host", "node"]
    readonly_fields = ["config_keys"]
    formfield_overrides = {TextField: {"widget": UnfoldAdminTextInputWidget}}
    fieldsets = [
        (None, {"fields": ["name", "kind", "environment", "connection", "write_connection"]}),
        (_("Settings"), {"fields": ["config", "config_keys"]}),
        (
            _("What it serves"),
            {
                "description": _(
                    "It fits an incident that names the same service or machine, "
                    "and differs in nothing else that both name."
                ),
                "fields": RESOURCE_PARTS,
            },
        ),
    ]

    @admin.display(description=_("Config keys"))
    def config_keys(self, target: Target) -> str:
        keys = (
            (it.name, ", ".join(it.connections), ", ".join(it.config.model_fields) or "-")
            for it in target_kinds()
        )
        return format_html_join("", "<p><b>{}</b> ({}): {}</p>", keys)
