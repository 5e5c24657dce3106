"""What every admin page builds on: changes are audited, and records of what happened are fixed."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import NestedObjects
from django.core.exceptions import PermissionDenied
from django.db import DataError, IntegrityError, models, transaction
from django.forms.models import _get_foreign_key
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin

from aiops.audit import meanwhile, trail
from aiops.audit.admin_forms import CheckedForm, UniqueRows
from aiops.audit.usernames import audited_name
from aiops.core.durations import format_duration, parse_duration
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor
from aiops.core.types import JsonObject

_SECRET_FIELDS = ("secret", "digest", "password")
_FEW = 1000


def admin_actor(request: HttpRequest) -> Actor:
    """Only admins get into the admin site."""
    return Actor(audited_name(request.user.get_username()), user_id=request.user.pk)


@contextmanager
def reporting(request: HttpRequest, success: str) -> Iterator[None]:
    """Tell the admin that it was done, or why it was refused."""
    try:
        yield
    except RefusedError as error:
        messages.error(request, str(error))
    else:
        messages.success(request, success)


class DurationField(forms.DurationField):
    """Written as everywhere else in the product: 15m, and not 00:15:00."""

    default_error_messages = {"invalid": _("Write it with a unit, as 30s, 5m or 1h30m.")}

    def prepare_value(self, value: Any) -> Any:
        return format_duration(value) if isinstance(value, timedelta) else value

    def to_python(self, value: Any) -> timedelta | None:
        if value in self.empty_values or ":" in str(value):
            return super().to_python(value)
        try:
            return parse_duration(value)
        except (ValueError, OverflowError):
            raise forms.ValidationError(self.error_messages["invalid"], "invalid") from None


class GovernedAdmin(ModelAdmin):
    def in_use(self, rows: models.QuerySet[Any]) -> str:
        """Why a deletion may not remove or change these rows now; empty if it may."""
        return ""

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, models.DurationField):
            kwargs["form_class"] = DurationField
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """A filter in the address would tell a hidden value, letter by letter."""
        hidden = any(word in lookup for word in _SECRET_FIELDS)
        return not hidden and super().lookup_allowed(lookup, value, request)

    def _get_obj_does_not_exist_redirect(
        self, request: HttpRequest, opts: Any, object_id: str
    ) -> HttpResponse:
        if deletion := meanwhile.deletion_of(self.model, pk=object_id):
            messages.warning(request, deletion)
            return redirect(f"admin:{opts.app_label}_{opts.model_name}_changelist")
        return super()._get_obj_does_not_exist_redirect(request, opts, object_id)

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        query = self.history_search(request, object_id)
        return redirect(reverse("admin:core_auditentry_changelist", query=query))

    def history_parts(self) -> list[tuple[type[models.Model], str]]:
        """The models whose rows' changes belong to this one's History, each with its key to it."""
        return [
            (inline.model, _get_foreign_key(self.model, inline.model, inline.fk_name).name)
            for inline in self.inlines
        ]

    def history_search(self, request: HttpRequest, object_id: str) -> dict[str, str]:
        return {"object_type": self.opts.label_lower, "object_id": object_id}


class AuditedAdmin(GovernedAdmin):
    def changeform_view(
        self, request: Any, object_id: Any = None, form_url: str = "", extra_context: Any = None
    ) -> Any:
        """What only the database or a command refuses comes back as the form's error."""
        # The theme offers these buttons only for a row that exists.
        buttons = self.get_actions_submit_line(request, object_id)
        extra_context = {"actions_submit_line": buttons} | (extra_context or {})
        if any(button.action_name in request.POST for button in buttons):
            # If a test fails, this is where to mend it.
            request.POST = request.POST.copy()
            request.POST["_continue"] = "1"
        try:
            return super().changeform_view(request, object_id, form_url, extra_context)
        except RefusedError as error:
            request.refusal = str(error)
        except IntegrityError:
            request.refusal = _(
                "Nothing was saved: it doubles another record, or needs one that is gone."
            )
        except DataError:
            request.refusal = _(
                "Nothing was saved: a number or a character in it cannot be stored."
            )
        return super().changeform_view(request, object_id, form_url, extra_context)

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        checks = {
            "refusal": getattr(request, "refusal", ""),
            "warnings": staticmethod(self.admin_site.cut_off_by_change),
        }
        return type(form)(form.__name__, (CheckedForm, form), checks | {"Meta": form.Meta})

    def get_formsets_with_inlines(self, request: HttpRequest, obj: Any = None) -> Any:
        for formset, inline in super().get_formsets_with_inlines(request, obj):
            yield type(formset.__name__, (UniqueRows, formset), {}), inline

    def render_change_form(
        self, request: HttpRequest, context: JsonObject, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        """See `aiops.console.submissions.stale`."""
        form = context["adminform"].form
        form.only_suggests = kwargs["add"] or not self.has_change_permission(request, kwargs["obj"])
        form.replaces = getattr(kwargs["obj"], "encrypted_secrets", None)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        form.before = trail.snapshot(self.get_object(request, obj.pk)) if change else None
        super().save_model(request, obj, form, change)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if (after := trail.snapshot(form.instance)) != form.before:
            trail.record_change(form.instance, admin_actor(request), form.before, after)

    def save_formset(
        self, request: HttpRequest, form: forms.ModelForm[Any], formset: Any, change: bool
    ) -> None:
        def rows() -> dict[models.Model, Any]:
            stored = formset.model._default_manager.filter(**{formset.fk.name: form.instance})
            return {row: trail.snapshot(row) for row in stored}

        before = rows()
        super().save_formset(request, form, formset, change)
        after = rows()
        for row in before | after:
            if before.get(row) != after.get(row):
                # By this the parent's History finds it, also after it is gone.
                part = {"part_of": str(form.instance.pk)}
                trail.record_change(
                    row, admin_actor(request), before.get(row), after.get(row), part
                )

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        shown, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        reach = _reach(objs)
        protected = [*protected, *self._objections(reach)]
        if not (protected or request.POST.get("post")):
            for warning in self._cut_off(reach):
                messages.warning(request, warning)
        # Django also lists the rows of the tables that link two models, under made-up names.
        links = [model._meta for model in reach.model_objs if model._meta.auto_created]
        for link in links:
            counts.pop(link.verbose_name_plural, None)
        starts = tuple(f"{capfirst(link.verbose_name)}:" for link in links)
        return _without(shown, starts), counts, forbidden, protected

    def _cut_off(self, reach: Any) -> list[str]:
        """Django's page lists what goes too, but not the settings that stay and lose something."""
        settings = self._audited_models()
        gone = {row for model in settings for row in reach.model_objs.get(model, ())}
        warnings = self.admin_site.cut_off_by_deletion(gone)
        for model in sorted(settings, key=str):
            for field in (*model._meta.fields, *model._meta.many_to_many):
                lost = [row for row in gone if type(row) is field.related_model]
                if not (lost and field.editable):
                    continue
                holders = model._base_manager.filter(**{f"{field.name}__in": lost}).distinct()
                if names := [str(row) for row in holders[:_FEW] if row not in gone]:
                    warnings.append(
                        _("It would be taken out of “%(field)s” of %(kind)s: %(names)s.")
                        % {
                            "field": field.verbose_name,
                            "kind": model._meta.verbose_name,
                            "names": Truncator(", ".join(names)).chars(300),
                        }
                    )
        return warnings

    @transaction.atomic
    def delete_model(self, request: HttpRequest, obj: models.Model) -> None:
        """Each setting that goes with it gets its own entry; other rows are counted."""
        reach, actor = _reach([obj]), admin_actor(request)
        if objections := self._objections(reach):
            raise PermissionDenied(" ".join(objections))
        settings, effects = self._audited_models(), {}
        for model, rows in reach.model_objs.items():
            if model in settings:
                for row in rows - {obj}:
                    trail.record_change(row, actor, trail.snapshot(row), None, {"with": str(obj)})
            else:
                effects[f"removed {model._meta.label_lower}"] = len(rows)
        for (field, _value), batches in reach.field_updates.items():
            if count := sum(rows.count() for rows in batches):
                effects[f"cleared {field.model._meta.label_lower}.{field.name}"] = count
        trail.record_change(obj, actor, trail.snapshot(obj), None, effects)
        super().delete_model(request, obj)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: models.QuerySet[Any]) -> None:
        for obj in queryset:
            self.delete_model(request, obj)

    def _audited_models(self) -> set[type[models.Model]]:
        pages = [p for p in self.admin_site._registry.values() if isinstance(p, AuditedAdmin)]
        return {each.model for page in pages for each in (page, *page.inlines)}

    def _objections(self, reach: Any) -> list[str]:
        touched = [
            model._base_manager.filter(pk__in=[row.pk for row in rows])
            for model, rows in reach.model_objs.items()
        ]
        touched += [rows for batches in reach.field_updates.values() for rows in batches]
        pages = [(self.admin_site._registry.get(rows.model), rows) for rows in touched]
        found = (page.in_use(rows) for page, rows in pages if isinstance(page, GovernedAdmin))
        return list(dict.fromkeys(filter(None, found)))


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


class ReadOnlyAdmin(GovernedAdmin):
    list_per_page = 25
    show_full_result_count = False

    def history_search(self, request: HttpRequest, object_id: str) -> dict[str, str]:
        """What happened to a part of an incident is recorded as that incident's."""
        if incident := getattr(self.get_object(request, object_id), "incident_id", None):
            return {"q": f"#{incident}"}
        return super().history_search(request, object_id)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        names = super().get_fields(request, obj)
        if not self.fields:
            # What the list shows matters most. A model's own order has inherited fields first.
            names = sorted(names, key=lambda name: name not in self.list_display)
        data = {f.name: f for f in self.opts.fields if isinstance(f, models.JSONField)}
        return [_as_json(data[name]) if obj and name in data else name for name in names]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        """With no total, the theme would offer to "show all" of a list that nothing narrows."""
        rows = super().get_changelist_instance(request)
        if not rows.query and not rows.get_filters_params():
            rows.full_result_count = rows.result_count
        return rows

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        """A rare word is looked for once, and not again to count what was found."""
        found, duplicates = super().get_search_results(request, queryset, search_term)
        if search_term and len(ids := found.values_list("pk", flat=True)[:_FEW]) < _FEW:
            return queryset.filter(pk__in=list(ids)), False
        return found, duplicates

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def _as_json(field: Any) -> Callable[[models.Model], str]:
    """The theme would escape Chinese letters, and colour it with styles that our policy blocks."""

    @admin.display(description=field.verbose_name)
    def shown(row: models.Model) -> str:
        text = json.dumps(getattr(row, field.name), indent=2, ensure_ascii=False)
        return format_html('<pre class="json">{}</pre>', text)

    shown.__name__ = field.name
    return shown


def _without(lines: list[Any], starts: tuple[str, ...]) -> list[Any]:
    kept = (
        _without(it, starts) if isinstance(it, list) else not str(it).startswith(starts) and it
        for it in lines
    )
    return list(filter(None, kept))


def _reach(rows: Any) -> Any:
    """All that deleting `rows` would remove or change."""
    collector = NestedObjects("default")
    collector.collect(list(rows))
    return collector
