from collections.abc import Callable, Iterable
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action

from aiops.audit.admin_base import (
    AuditedAdmin,
    ReadOnlyAdmin,
    SettingsAdmin,
    admin_actor,
    reporting,
)
from aiops.core import language
from remediation.actions.base import Risk
from remediation.models import (
    Decision,
    FreezeWindow,
    PolicySettings,
    Reservation,
    Strike,
)
from remediation.policy import controls


@admin.register(PolicySettings)
class PolicySettingsAdmin(SettingsAdmin):
    change_form_before_template = "admin/remediation/policy_intro.html"
    fieldsets = [
        (None, {"fields": ["shadow_mode"]}),
        (
            _("Confidence that each risk needs"),
            {"fields": [(f"{risk}_approval_from", f"{risk}_auto_from") for risk in Risk]},
        ),
        (_("Approval"), {"fields": ["approval_timeout", "two_people_for_high_risk"]}),
        (
            _("Guards"),
            {
                "fields": [
                    ("max_unattended_blast_radius", "max_blast_radius"),
                    ("max_actions_per_hour", "cooldown"),
                    ("breaker_failures", "breaker_window"),
                    ("repeat_fixes", "repeat_window"),
                ]
            },
        ),
        (
            _("Gates"),
            {"fields": ["gate_time_limit", "longest_watch", "crash_soak", "baseline_tolerance"]},
        ),
    ]


class FreezeWindowForm(forms.ModelForm):
    """Its start and end are typed and shown on the clock of its own zone, not the reader's."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            self.initial.setdefault("time_zone", timezone.get_current_timezone_name())
            return
        zone = ZoneInfo(self.instance.time_zone)
        for name in ("starts_at", "ends_at"):
            self.initial[name] = timezone.make_naive(getattr(self.instance, name), zone)

    def full_clean(self) -> None:
        typed = self.data.get(self.add_prefix("time_zone"), "").strip()
        with timezone.override(typed if typed in language.time_zones() else "UTC"):
            super().full_clean()


@admin.register(FreezeWindow)
class FreezeWindowAdmin(AuditedAdmin):
    form = FreezeWindowForm
    list_display = ["name", "starts_at", "ends_at", "repeat", "environment", "allows_approved"]


@admin.register(Decision)
class DecisionAdmin(ReadOnlyAdmin):
    list_display = ["at", "incident", "plan", "stage", "mode", "shadow"]
    list_filter = ["mode", "shadow", "stage"]
    list_select_related = ["plan__incident"]
    ordering = ["-id"]

    @admin.display(description=_("Incident"))
    def incident(self, decision: Decision) -> object:
        return decision.plan.incident


@admin.display(description=_("Incident"))
def _incident(row: Reservation | Strike) -> object:
    return row.execution and row.execution.plan.incident


@admin.register(Reservation)
class ReservationAdmin(ReadOnlyAdmin):
    list_display = ["target", _incident, "execution"]
    list_select_related = ["target", "execution__plan__incident"]
    actions = ["release"]

    @action(description=_("Release: I have looked at the target"))
    def release(self, request: HttpRequest, queryset: QuerySet[Reservation]) -> None:
        _for_each(request, controls.release_target, [each.target.name for each in queryset])


@admin.register(Strike)
class StrikeAdmin(ReadOnlyAdmin):
    list_display = ["component", "at", _incident]
    list_select_related = ["execution__plan__incident"]
    ordering = ["-at"]
    actions = ["reset"]

    @action(description=_("Reset the breaker of these components"))
    def reset(self, request: HttpRequest, queryset: QuerySet[Strike]) -> None:
        _for_each(request, controls.reset_breaker, {each.component for each in queryset})


def _for_each(request: HttpRequest, control: Callable[..., Any], names: Iterable[str]) -> None:
    for name in names:
        with reporting(request, _("Actions may run on %(name)s again.") % {"name": name}):
            control(name, actor=admin_actor(request))
