from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import models, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from unfold.admin import StackedInline
from unfold.decorators import action
from unfold.forms import PaginationInlineFormSet
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget, UnfoldAdminPasswordWidget

from aiops.audit import trail
from aiops.audit.admin_base import (
    AuditedAdmin,
    DurationField,
    ReadOnlyAdmin,
    SettingsAdmin,
    admin_actor,
    reporting,
)
from aiops.core import clock
from aiops.core.language import recorded
from incidents.notify import delivery, known_issues, status, transports
from incidents.notify.models import (
    Channel,
    ChatIdentity,
    Escalation,
    KnownIssue,
    Level,
    Page,
    PagingSettings,
    Route,
)


def _secret(label: Any, help_text: Any) -> forms.CharField:
    return forms.CharField(
        label=label,
        required=False,
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text=format_lazy(
            "{} {}", help_text, _("It is never shown; leave it empty to keep the stored one.")
        ),
    )


class ChannelForm(forms.ModelForm[Channel]):
    url = _secret(_("URL"), _("For Apprise (such as mailtos://…), a webhook or a heartbeat."))
    routing_key = _secret(_("Routing key"), _("For PagerDuty: the integration key."))
    webhook_secret = _secret(_("Webhook secret"), _("For PagerDuty: that of its v3 webhook."))
    signing_secret = _secret(_("Signing secret"), _("For a webhook: 16 characters or more."))

    class Meta:
        model = Channel
        fields = ["name", "kind", "connection", "address", "user", "after", "language"]

    def entered_secrets(self) -> dict[str, str]:
        names = self.declared_fields
        return {name: value for name in names if (value := self.cleaned_data.get(name))}

    def clean(self) -> dict[str, Any] | None:
        if kind := self.cleaned_data.get("kind"):
            used, stored = transports.secret_names(kind), self.instance.secrets()
            kept = {name: value for name, value in stored.items() if name in used}
            self.instance.set_secrets(kept | self.entered_secrets())
        return super().clean()


@admin.register(Channel)
class ChannelAdmin(AuditedAdmin):
    form = ChannelForm
    list_display = ["name", "kind", "user", "working", "last_sent_at", "last_error"]
    readonly_fields = ["last_sent_at", "failing_since", "last_error"]
    actions_submit_line = ["save_and_test"]

    @admin.display(boolean=True, description=_("Working"))
    def working(self, channel: Channel) -> bool | None:
        return (
            None if not channel.last_sent_at and not channel.last_error else not channel.last_error
        )

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if change and (names := ", ".join(form.entered_secrets())):
            summary = recorded(
                "Replaced %(names)s of channel %(channel)s", names=names, channel=obj
            )
            actor = admin_actor(request)
            trail.record(trail.Kind.CONFIGURATION, "secrets_changed", actor, summary, subject=obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Its pages, which cannot be deleted one by one, go with it. The audit trail keeps them."""
        _shown, counts, _forbidden, protected = super().get_deleted_objects(objs, request)
        return [str(channel) for channel in objs], counts, set(), protected

    @action(description=_("Save and send a test page"))
    def save_and_test(self, request: HttpRequest, obj: Channel) -> None:
        transaction.on_commit(lambda: self._test(request, obj))

    def _test(self, request: HttpRequest, channel: Channel) -> None:
        with reporting(request, _("%(channel)s took the test page.") % {"channel": channel}):
            delivery.send_test(channel, actor=admin_actor(request))


class LevelForm(forms.ModelForm[Level]):
    def clean(self) -> dict[str, Any] | None:
        if not any(self.cleaned_data.get(name) for name in Level.WHOM):
            raise forms.ValidationError(_("A level needs a channel, a user or a schedule."))
        return super().clean()


class LevelFormSet(PaginationInlineFormSet):
    def clean(self) -> None:
        super().clean()
        stays = [it for it in self.forms if it.instance.pk or it.has_changed() or it.errors]
        if all(self._should_delete_form(form) for form in stays):
            raise forms.ValidationError(_("A route needs at least one level."))

    def save(self, commit: bool = True) -> list[Level]:
        """Rows are saved one by one, so those that give up their number first step aside."""
        used = {
            it for form in self.forms for it in (form.instance.number, form.initial.get("number"))
        }
        free = (number for number in range(2**15 - 1, 0, -1) if number not in used)
        for form in self.initial_forms:
            if {"number", "DELETE"} & set(form.changed_data):
                Level.objects.filter(pk=form.instance.pk).update(number=next(free))
        return super().save(commit)


class LevelInline(StackedInline):
    model = Level
    form = LevelForm
    formset = LevelFormSet
    fields = ["number", "schedules", "users", "channels", "wait"]
    min_num = 1
    extra = 0
    formfield_overrides = {
        models.DurationField: {"form_class": DurationField},
        models.ManyToManyField: {"widget": UnfoldAdminCheckboxSelectMultipleWidget},
    }


@admin.register(Route)
class RouteAdmin(AuditedAdmin):
    list_display = ["name", "team", "min_severity", "pages"]
    inlines = [LevelInline]
    empty_value_display = _("(fallback)")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Route]:
        named = (f"levels__{name}" for name in Level.WHOM)
        return super().get_queryset(request).prefetch_related("team", *named)

    def in_use(self, rows: QuerySet[Route]) -> str:
        if escalation := Escalation.objects.filter(route__in=rows, next_at__isnull=False).first():
            return _("Incident #%(id)d is still being paged along it.") % {
                "id": escalation.incident_id
            }
        return ""

    @admin.display(description=_("Pages"))
    def pages(self, route: Route) -> str:
        levels = route.levels.all()
        return " → ".join(", ".join(level.names()) or "-" for level in levels)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if warning := status.nobody_would_be_paged():
            messages.warning(request, warning)
        return super().changelist_view(request, extra_context)


@admin.register(ChatIdentity)
class ChatIdentityAdmin(AuditedAdmin):
    list_display = ["user", "connection", "chat_user"]


class KnownIssueForm(forms.ModelForm[KnownIssue]):
    def clean_until(self) -> Any:
        if (until := self.cleaned_data["until"]) > clock.now() + known_issues.LONGEST:
            raise forms.ValidationError(_("The date can be at most a year away."))
        return until


@admin.register(KnownIssue)
class KnownIssueAdmin(AuditedAdmin):
    """One is declared on its incident's page. Moving its date into the past wakes it."""

    form = KnownIssueForm
    list_display = ["incident", "owner", "until", "chronic", "occurrences", "ended_because"]
    list_filter = [("ended_at", admin.EmptyFieldListFilter), "chronic"]
    readonly_fields = ["incident", "severity", "occurrences", "last_seen_at", "ended_because"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


_PAGE_STATES = {
    "sent": _("Sent"),
    "withdrawn": _("Withdrawn"),
    "failing": _("Failing"),
    "waiting": _("Waiting"),
}


@admin.register(Page)
class PageAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "message", "reason", "text", "state"]
    list_filter = ["message__channel", "reason"]
    list_select_related = ["message__channel"]
    ordering = ["-id"]

    @admin.display(description=_("State"))
    def state(self, page: Page) -> str:
        return str(_PAGE_STATES[page.state])


admin.site.register(PagingSettings, SettingsAdmin)
