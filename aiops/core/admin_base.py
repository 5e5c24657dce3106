"""What every admin page builds on: changes are audited, and records of what happened are fixed."""

from typing import Any

from django.db import models
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from unfold.admin import ModelAdmin

from aiops.core import audit
from aiops.core.roles import Actor


def admin_actor(request: HttpRequest) -> Actor:
    """Only admins get into the admin site."""
    return Actor(request.user.get_username(), user_id=request.user.pk)


class AuditedAdmin(ModelAdmin):
    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        stored = self.model._default_manager.filter(pk=obj.pk).first()
        form.before = audit.snapshot(stored) if stored else None
        super().save_model(request, obj, form, change)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        after = audit.snapshot(form.instance)
        audit.record_change(form.instance, admin_actor(request), form.before, after)

    def save_formset(
        self, request: HttpRequest, form: ModelForm[Any], formset: Any, change: bool
    ) -> None:
        def rows() -> dict[models.Model, Any]:
            stored = formset.model._default_manager.filter(**{formset.fk.name: form.instance})
            return {row: audit.snapshot(row) for row in stored}

        before = rows()
        super().save_formset(request, form, formset, change)
        after = rows()
        for row in before | after:
            if before.get(row) != after.get(row):
                audit.record_change(row, admin_actor(request), before.get(row), after.get(row))

    def delete_model(self, request: HttpRequest, obj: models.Model) -> None:
        audit.record_change(obj, admin_actor(request), audit.snapshot(obj), None)
        super().delete_model(request, obj)

    def delete_queryset(self, request: HttpRequest, queryset: models.QuerySet[Any]) -> None:
        for obj in queryset:
            self.delete_model(request, obj)


class SettingsAdmin(AuditedAdmin):
    """For `SiteSettings`: the list leads straight to the one row."""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", 1)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        return self.model.load()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReadOnlyAdmin(ModelAdmin):
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
