"""The admin page that tries the policy. It lies above both the policy and the runbooks."""

from typing import Any

from django import forms
from django.db.models import F
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from aiops.core.types import JsonObject
from aiops.queries.what_if import matrix, what_if
from incidents.alerts.models import Source
from incidents.catalog.models import Target
from incidents.investigation.models import Diagnosis
from remediation.actions.base import Risk
from remediation.models import PolicySettings
from runbooks.models import RunbookVersion
from runbooks.versions import active_versions


class _RunbookField(forms.ModelChoiceField[RunbookVersion]):
    def label_from_instance(self, obj: RunbookVersion) -> str:
        return obj.runbook.name


class WhatIfForm(forms.Form):
    target = forms.ModelChoiceField(
        Target.objects.all(),
        label=_("Target"),
        widget=widgets.UnfoldAdminSelectWidget,
    )
    source = forms.ModelChoiceField(
        Source.objects.all(),
        label=_("Alert source"),
        required=False,
        widget=widgets.UnfoldAdminSelectWidget,
    )
    author = forms.ChoiceField(
        label=_("Plan from"),
        choices=Diagnosis.Source.choices,
        widget=widgets.UnfoldAdminSelectWidget,
    )
    runbook = _RunbookField(
        active_versions().annotate(name=F("runbook__name")),
        to_field_name="name",
        label=_("Runbook"),
        required=False,
        error_messages={"invalid_choice": _("No active runbook is called %(value)s.")},
        widget=widgets.UnfoldAdminSelectWidget,
    )
    risk = forms.ChoiceField(
        label=_("Risk"), choices=Risk.choices, widget=widgets.UnfoldAdminSelectWidget
    )
    confidence = forms.FloatField(
        label=_("Confidence"),
        min_value=0,
        max_value=1,
        initial=0.9,
        widget=widgets.UnfoldAdminDecimalFieldWidget,
    )
    blast_radius = forms.IntegerField(
        label=_("Blast radius"),
        min_value=1,
        initial=1,
        widget=widgets.UnfoldAdminIntegerFieldWidget,
    )

    def clean(self) -> Any:
        given = self.cleaned_data
        by_runbook = given.get("author") == Diagnosis.Source.RUNBOOK
        if by_runbook and "runbook" in given and given["runbook"] is None:
            self.add_error("runbook", _("Choose the runbook that the plan is from."))
        return given


def what_if_context(request: HttpRequest) -> JsonObject:
    form = WhatIfForm(request.GET or None)
    return {
        "title": _("What would happen if"),
        "opts": PolicySettings._meta,
        "form": form,
        "decision": what_if(**form.cleaned_data) if form.is_valid() else None,
        "risks": Risk.labels,
        "matrix": matrix(PolicySettings.load()),
    }
