"""Setting up a schedule and its rotations."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from aiops.commands.oncall import SetSchedule, delete_schedule
from aiops.connectors.models import Connection
from aiops.console.oncall.asking import do, typed
from aiops.console.pages import page
from aiops.console.schema_forms import LinesField, values_of
from aiops.core import language
from aiops.core.durations import format_duration
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.queries import oncall as queries
from incidents.catalog.models import Team
from incidents.oncall.models import Rotation, Schedule

_LOCAL_TIME = {"type": "datetime-local"}


def _zones() -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ")) for name in sorted(language.time_zones())]


class ScheduleForm(forms.Form):
    only_suggests = False

    name = forms.SlugField(label=gettext_lazy("Name"), max_length=100)
    team = forms.ModelChoiceField(Team.objects, label=gettext_lazy("Team"), required=False)
    time_zone = forms.ChoiceField(label=gettext_lazy("Time zone"), choices=_zones)
    feed = forms.ModelChoiceField(
        Connection.objects.filter(kind="icalendar"),
        label=gettext_lazy("Outside calendar"),
        required=False,
        help_text=gettext_lazy("To follow one, first add a connection of the kind icalendar."),
    )

    def clean_name(self) -> str:
        name = self.cleaned_data["name"]
        if name != self.initial.get("name") and Schedule.objects.filter(name=name).exists():
            raise forms.ValidationError(_("Another schedule has this name."))
        return name


class RotationForm(forms.Form):
    users = forms.CharField(
        label=gettext_lazy("People"),
        help_text=gettext_lazy("User names in the order of their turns, with commas between."),
    )
    starts_at = forms.CharField(
        label=gettext_lazy("First hand-over"),
        widget=forms.TextInput(_LOCAL_TIME),
        help_text=gettext_lazy("Later ones keep this time of day when the clocks change."),
    )
    shift = forms.CharField(
        label=gettext_lazy("Shift length"),
        initial="7d",
        help_text=gettext_lazy("Such as 12h, 1d or 7d."),
    )
    restrictions = LinesField(
        label=gettext_lazy("Only during"),
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text=gettext_lazy("One a line, such as mon-fri 18:00-09:00 or sat,sun."),
    )
    time_zone = forms.ChoiceField(
        label=gettext_lazy("Its own time zone"),
        required=False,
        choices=lambda: [("", _("The schedule's")), *_zones()],
    )
    ends_at = forms.CharField(
        label=gettext_lazy("Until"), required=False, widget=forms.TextInput(_LOCAL_TIME)
    )
    layer = forms.IntegerField(
        label=gettext_lazy("Layer"),
        required=False,
        min_value=0,
        help_text=gettext_lazy("A higher layer wins. Equal layers are on call together."),
    )

    def clean_users(self) -> list[str]:
        return self.cleaned_data["users"].replace(",", " ").replace("，", " ").split()


Rotations: Any = forms.formset_factory(
    RotationForm, can_delete=True, can_delete_extra=False, max_num=50
)


@page
def edit(request: Any, actor: Actor, schedule: str = "") -> HttpResponse:
    actor.require(Role.ADMIN)
    found = queries.schedule_named(schedule, actor) if schedule else None
    initial: JsonObject = {"time_zone": timezone.get_current_timezone_name()}
    if found:
        initial = {name: getattr(found, name) for name in ScheduleForm.base_fields}
    form = ScheduleForm(typed(request), initial=initial)
    form.fields["name"].disabled, form.only_suggests = bool(found), not found
    stored = [_shown(rotation) for rotation in found.rotations.all()] if found else []
    rotations = Rotations(typed(request), initial=stored)
    if form.is_valid() and rotations.is_valid():
        try:
            saved = _command(form, rotations).run(form.cleaned_data["name"], actor)
        except RefusedError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, _("The schedule is saved."))
            return redirect(saved)
    context = {"form": form, "rotations": rotations, "schedule": found}
    status = 400 if form.is_bound else 200
    return TemplateResponse(request, "console/oncall/editor.html", context, status=status)


@require_POST
@page
def delete(request: Any, actor: Actor, schedule: str) -> HttpResponse:
    def run() -> str:
        delete_schedule(schedule, actor)
        return _("The schedule is deleted.")

    return do(request, run, reverse("console:on_call"))


def _command(form: ScheduleForm, rotations: Any) -> SetSchedule:
    given = {name: str(value) for name, value in values_of(form.cleaned_data).items()}
    del given["name"]
    rows = [values_of(each.cleaned_data) for each in rotations]
    kept = [row for row in rows if not row.pop("DELETE", False) and row]
    return SetSchedule.parse(given | {"rotations": kept})


def _shown(rotation: Rotation) -> JsonObject:
    def local(moment: datetime | None) -> str:
        return f"{moment.astimezone(rotation.zone):%Y-%m-%dT%H:%M}" if moment else ""

    return {
        "users": ", ".join(rotation.usernames),
        "starts_at": local(rotation.starts_at),
        "ends_at": local(rotation.ends_at),
        "shift": format_duration(rotation.shift),
        "restrictions": rotation.restrictions,
        "time_zone": rotation.time_zone,
        "layer": rotation.layer,
    }
