from typing import Any

from django.contrib import admin
from django.db.models import QuerySet, TextField
from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.widgets import UnfoldAdminTextInputWidget

from aiops.audit.admin_base import AuditedAdmin, ReadOnlyAdmin, SettingsAdmin
from incidents.catalog import first_copies
from incidents.catalog.models import (
    Change,
    Dependency,
    DiscoverySettings,
    Entry,
    Host,
    Replica,
    Service,
    Target,
    Team,
)
from incidents.catalog.places import Place
from incidents.catalog.resource import RESOURCE_PARTS
from incidents.catalog.target_kinds import target_kinds

admin.site.register(DiscoverySettings, SettingsAdmin)


@admin.register(Team)
class TeamAdmin(AuditedAdmin):
    search_fields = ["name"]
    autocomplete_fields = ["members"]


class EntryAdmin(AuditedAdmin):
    readonly_fields = ["origin", "found_by", "last_seen_at", "retired_at"]

    def save_model(self, request: HttpRequest, obj: Entry, form: Any, change: bool) -> None:
        obj.declare(form.changed_data)
        super().save_model(request, obj, form, change)


@admin.register(Host)
class HostAdmin(EntryAdmin):
    list_display = ["name", "aliases", "team", "origin", "last_seen_at"]
    list_filter = ["origin", ("retired_at", admin.EmptyFieldListFilter)]
    list_select_related = ["team"]
    search_fields = ["name"]


class CallsInline(TabularInline):
    model = Dependency
    fk_name = "caller"
    extra = 0
    autocomplete_fields = ["callee"]
    readonly_fields = ["found_by", "shown_by", "guessed"]
    verbose_name_plural = _("services that it calls")


class ReplicasInline(TabularInline):
    model = Replica
    extra = 0
    fields = ["host", "instance", "job", "found_by", "last_seen_at"]
    autocomplete_fields = ["host"]
    readonly_fields = ["found_by", "last_seen_at"]
    verbose_name_plural = _("replicas")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Replica]:
        return super().get_queryset(request).filter(retired_at=None)


@admin.register(Service)
class ServiceAdmin(EntryAdmin):
    list_display = ["name", *Place._fields, "technology", "team", "criticality", "origin"]
    fields = [*list_display[:-1], "hosts", *EntryAdmin.readonly_fields]
    list_select_related = ["team"]
    list_filter = ["criticality", "team", "technology", "environment", *HostAdmin.list_filter]
    search_fields = ["name"]
    autocomplete_fields = ["hosts"]
    inlines = [ReplicasInline, CallsInline]


@admin.register(Change)
class ChangeAdmin(ReadOnlyAdmin):
    list_display = ["at", "kind", "service", "environment", "summary", "author"]
    search_fields = ["service", "summary"]
    ordering = ["-id"]


@admin.register(Target)
class TargetAdmin(AuditedAdmin):
    list_display = ["name", "kind", "service", "environment", "connection", "write_connection"]
    list_select_related = ["connection", "write_connection"]
    list_filter = ["kind", "environment", "discovered"]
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

    def save_model(self, request: HttpRequest, obj: Target, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        first_copies.request()

    @admin.display(description=_("Config keys"))
    def config_keys(self, target: Target) -> str:
        keys = (
            (it.name, ", ".join(it.connections), ", ".join(it.config.model_fields) or "-")
            for it in target_kinds()
        )
        return format_html_join("", "<p><b>{}</b> ({}): {}</p>", keys)
