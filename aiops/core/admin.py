from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.template.response import TemplateResponse
from django.utils.cache import add_never_cache_headers
from unfold.contrib.filters.admin import FieldTextFilter, RangeDateFilter
from unfold.paginator import InfinitePaginator

from aiops.core import audit_export
from aiops.core.admin_base import AuditedAdmin, ReadOnlyAdmin, admin_actor
from aiops.core.models import ApiToken, AuditEntry, Job
from aiops.core.roles import Role
from aiops.core.tokens import issue_token


@admin.register(ApiToken)
class ApiTokenAdmin(AuditedAdmin):
    """A token is made and deleted, never changed: its holder's rights stay what was agreed."""

    list_display = ["name", "role", "user", "created_at", "expires_at"]
    list_select_related = ["user"]
    search_fields = ["name"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.secret = issue_token(
            obj.name,
            Role(obj.role),
            actor=admin_actor(request),
            user=obj.user,
            expires_at=obj.expires_at,
        )
        obj.pk = ApiToken.objects.get(name=obj.name).pk

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """Issuing has written the audit entry."""

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        context = self.admin_site.each_context(request) | {"title": obj.name, "token": obj}
        response = TemplateResponse(request, "admin/core/token_issued.html", context)
        add_never_cache_headers(response)
        return response


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["kind", "key", "queue", "due_at", "attempts", "last_error"]
    list_filter = ["queue", ("last_error", admin.EmptyFieldListFilter)]
    ordering = ["due_at"]
    search_fields = ["kind", "=key"]


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    actions = ["export_csv", "export_json_lines"]
    list_display = ["at", "kind", "event", "actor", "incident_id", "summary"]
    list_filter = [
        "kind",
        ("at", RangeDateFilter),
        ("actor", FieldTextFilter),
        ("object_type", FieldTextFilter),
    ]
    list_filter_submit = True
    ordering = ["-id"]
    paginator = InfinitePaginator
    search_fields = ["summary", "event", "actor", "before", "after"]
    search_help_text = "Any text, or #12 for the entries of incident 12"

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[AuditEntry], search_term: str
    ) -> tuple[QuerySet[AuditEntry], bool]:
        term = search_term.strip()
        if term.startswith("#") and term[1:].isdecimal():
            return queryset.filter(incident_id=int(term[1:])), False
        return super().get_search_results(request, queryset, search_term)

    @admin.action(description="Export as CSV")
    def export_csv(self, request: HttpRequest, entries: QuerySet[AuditEntry]) -> Any:
        return _download(audit_export.as_csv(entries), "audit.csv", "text/csv")

    @admin.action(description="Export as JSON Lines")
    def export_json_lines(self, request: HttpRequest, entries: QuerySet[AuditEntry]) -> Any:
        return _download(audit_export.as_json_lines(entries), "audit.jsonl", "application/jsonl")


def _download(lines: Any, name: str, media_type: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        lines,
        content_type=f"{media_type}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )
