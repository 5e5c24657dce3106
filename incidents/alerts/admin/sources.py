import json
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldBooleanWidget

from aiops.audit.admin_base import AuditedAdmin, admin_actor
from aiops.core.errors import RefusedError
from aiops.core.types import JsonObject
from incidents.alerts.ingest import source_setup, sources
from incidents.alerts.models import Delivery, Source

SHOWN_DELIVERIES = 15
SHOWN_IN_PREVIEW = 10


class SourceForm(forms.ModelForm[Source]):
    signing_secret = forms.CharField(
        label=_("Signing secret"),
        required=False,
        widget=UnfoldAdminPasswordWidget(attrs={"autocomplete": "new-password"}),
        help_text=_(
            "Once it is set, a body with no valid signature is refused. It is never shown; "
            "leave this empty to keep it."
        ),
    )
    remove_signing_secret = forms.BooleanField(
        label=_("Remove the signing secret"), required=False, widget=UnfoldBooleanWidget
    )

    @property
    def sample_body(self) -> str:
        return self.data.get("sample_body", "").strip()

    def clean_field_mapping(self) -> Any:
        """A path can be checked only against a body, and no delivery's body is kept."""
        mapping = self.cleaned_data["field_mapping"]
        if mapping and self.sample_body and "field_mapping" in self.changed_data:
            try:
                problem = source_setup.preview(
                    self.instance,
                    self.sample_body,
                    label_mapping="",
                    field_mapping=json.dumps(mapping),
                ).note
            except RefusedError as error:
                problem = str(error)
            if problem:
                advice = _("Mend the mapping or, if it is right, clear the pasted body.")
                raise forms.ValidationError(f"{problem} {advice}")
        return mapping


@admin.register(Source)
class SourceAdmin(AuditedAdmin):
    form = SourceForm
    change_form_template = "admin/alerts/source/page.html"
    list_display = ["name", "kind", "environment", "enabled", "last_delivery"]
    list_filter = ["kind", "enabled"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Source]:
        newest = Delivery.objects.filter(source=OuterRef("pk")).order_by("-pk")
        return (
            super().get_queryset(request).annotate(last=Subquery(newest.values("received_at")[:1]))
        )

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Its alerts keep it; it can be disabled instead."""
        return not (obj and obj.alerts.exists())

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Its deliveries, which cannot be deleted one by one, go with it."""
        if kept := [source for source in objs if source.alerts.exists()]:
            return (
                [],
                {},
                set(),
                [_("%(name)s has alerts. Disable it instead.") % {"name": s} for s in kept],
            )
        _shown, counts, _forbidden, protected = super().get_deleted_objects(objs, request)
        return [str(source) for source in objs], counts, set(), protected

    @admin.display(ordering="last", description=_("Last delivery"))
    def last_delivery(self, source: Any) -> Any:
        return source.last

    def get_readonly_fields(self, request: HttpRequest, obj: Source | None = None) -> list[str]:
        # Another kind would give the alerts that are firing other identities.
        return ["kind"] if obj else []

    def get_fieldsets(self, request: HttpRequest, obj: Source | None = None) -> Any:
        if obj is None:
            return [(None, {"fields": ["name", "kind", "environment"]})]
        access = ["allow_url_token", "confined_to"]
        if obj.sender.signature_header:
            access.append("signing_secret")
        if obj.encrypted_secrets:
            access.append("remove_signing_secret")
        mappings = ["label_mapping", *(["field_mapping"] if obj.kind == "generic" else [])]
        apart = {*access, *mappings, "field_mapping", "id"}
        general = [f.name for f in self.opts.fields if f.editable and f.name not in apart]
        return [
            (_("Settings"), {"fields": general}),
            (_("Access"), {"fields": access}),
            (_("Mapping"), {"fields": mappings}),
        ]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if isinstance(field, forms.JSONField):
            field.widget.attrs["rows"] = 8 if db_field.name == "field_mapping" else 3
            field.help_text = _MAPPING_HELP.get(db_field.name, field.help_text)
        return field

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        actor = admin_actor(request)
        if not change:
            obj.token = sources.add_source(obj, actor=actor)
            return
        super().save_model(request, obj, form, change)
        if obj.field_mapping and "field_mapping" in form.changed_data and not form.sample_body:
            messages.warning(request, _UNTRIED)
        secret = form.cleaned_data["signing_secret"]
        if secret or form.cleaned_data["remove_signing_secret"]:
            source_setup.set_signing_secret(obj, secret, actor=actor)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        # Adding has written its own audit entry.
        if change:
            super().save_related(request, form, formsets, change)

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        return self._show_token(request, obj, obj.token)

    def render_change_form(
        self, request: HttpRequest, context: JsonObject, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if kwargs["change"]:
            # As it is stored: the form's own copy may hold edits that were refused.
            source = Source.objects.get(pk=context["original"].pk)
            deliveries = source.deliveries.defer("payload").order_by("-id")[:SHOWN_DELIVERIES]
            context |= _setup(source, "YOUR_TOKEN") | {"deliveries": deliveries}
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        views = {"rotate": self._rotate, "test": self._test, "preview": self._preview}
        return [
            path(
                f"<int:pk>/{name}/",
                self.admin_site.admin_view(require_POST(view)),
                name=f"alerts_source_{name}",
            )
            for name, view in views.items()
        ] + super().get_urls()

    def _rotate(self, request: HttpRequest, pk: int) -> HttpResponse:
        source = get_object_or_404(Source.objects, pk=pk)
        token = sources.rotate_token(source, actor=admin_actor(request))
        return self._show_token(request, source, token)

    def _test(self, request: HttpRequest, pk: int) -> HttpResponse:
        source = get_object_or_404(Source.objects, pk=pk)
        source_setup.send_test_alert(source, actor=admin_actor(request))
        messages.success(request, _("A test alert was sent. It ends by itself in five minutes."))
        return redirect("admin:alerts_source_change", pk)

    def _preview(self, request: HttpRequest, pk: int) -> HttpResponse:
        context: JsonObject = {}
        try:
            if body := request.POST.get("sample_body", "").strip():
                parsed = source_setup.preview(
                    get_object_or_404(Source.objects, pk=pk),
                    body,
                    label_mapping=request.POST.get("label_mapping", ""),
                    field_mapping=request.POST.get("field_mapping", ""),
                )
                shown = [(e, e.labels.items()) for e in parsed.envelopes[:SHOWN_IN_PREVIEW]]
                context = {"parsed": parsed, "shown": shown}
        except RefusedError as error:
            context = {"refusal": str(error)}
        return TemplateResponse(request, "admin/alerts/source/preview.html", context)

    def _show_token(self, request: HttpRequest, source: Source, token: str) -> HttpResponse:
        context = self.admin_site.each_context(request) | _setup(source, token)
        context |= {"title": source.name, "opts": self.opts}
        response = TemplateResponse(request, "admin/alerts/source/token.html", context)
        add_never_cache_headers(response)
        return response


_UNTRIED = _(
    "The paths of the field mapping have not been tried on a body. Paste one under Preview, or "
    "look at the next delivery, which names each path that finds nothing."
)
_MAPPING_HELP = {
    "label_mapping": _(
        "Only where your labels have other names. For example "
        '{"service": ["team_app", "job"], "severity_words": {"page": "critical"}}.'
    ),
    "field_mapping": _(
        "Paths into your JSON. For example "
        '{"name": "check.title", "id": "check.id", "status": "state", "resolved_when": ["green"], '
        '"labels": {"service": "tags.app"}}.'
    ),
}


def _setup(source: Source, token: str) -> JsonObject:
    url = settings.PUBLIC_URL.rstrip("/") + source.webhook_path
    return {
        "source": source,
        "token": token,
        "configuration": source.sender.configuration_for(url, token),
    }
