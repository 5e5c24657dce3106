"""Who is on call, and taking or swapping a shift."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from aiops.commands import oncall as commands
from aiops.console.oncall import days
from aiops.console.oncall.asking import ask, do, typed
from aiops.console.pages import page
from aiops.core import clock
from aiops.core.downloads import download
from aiops.core.roles import Actor, Role
from aiops.queries import oncall as queries
from incidents.oncall.models import YEARS, Schedule

SHOWN_DAYS = 14
_MOST_LISTED = 12
_SWAP_WITHIN, _MOST_TO_SWAP = timedelta(days=62), 100


@page
def overview(request: Any, actor: Actor) -> HttpResponse:
    context = {
        "overview": queries.overview(actor),
        "routes": queries.visible_routes(actor),
        "is_admin": actor.can(Role.ADMIN),
        "lacks_channel": actor.can(Role.RESPONDER) and not queries.own_channels(actor),
    }
    return TemplateResponse(request, "console/oncall/overview.html", context)


@page
def calendar(request: Any, actor: Actor, schedule: str) -> HttpResponse:
    found, now = queries.schedule_named(schedule, actor), clock.now()
    first, length = timezone.localdate(now), timedelta(days=SHOWN_DAYS)
    with suppress(ValueError):
        wanted = date.fromisoformat(request.GET.get("from", ""))
        first = wanted if wanted.year in YEARS else first
    duties = queries.duties(found, days.midnight(first), days.midnight(first + length))
    listed_from = max(now, days.midnight(first))
    context = {
        "schedule": found,
        "standing": queries.standing(found),
        "days": days.lay_out(duties, first, SHOWN_DAYS, now),
        "earlier": first - length,
        "later": first + length,
        "coming": queries.duties(found, listed_from, listed_from + _SWAP_WITHIN)[:_MOST_LISTED],
        "overrides": queries.coming_overrides(found),
        "rotations": found.rotations.prefetch_related("members__user"),
        "may_override": queries.may_override(found, actor),
        "is_admin": actor.can(Role.ADMIN),
    }
    return TemplateResponse(request, "console/oncall/schedule.html", context)


@page
def export(request: Any, actor: Actor, schedule: str) -> HttpResponse:
    text = queries.calendar_file(actor, schedule).decode()
    return download(text, "text/calendar", f"{schedule}.ics")


@page
def subscribe(request: Any, actor: Actor) -> HttpResponse:
    addresses = []
    if request.method == "POST":
        own = settings.PUBLIC_URL + reverse(
            "api-calendar", query={"token": commands.renew_calendar_token(actor)}
        )
        each = [(it.name, f"{own}&schedule={it.name}") for it in queries.visible_schedules(actor)]
        addresses = [(_("Your shifts"), own), *each]
    return TemplateResponse(request, "console/oncall/subscribe.html", {"addresses": addresses})


class OverrideForm(forms.Form):
    only_suggests = True

    def __init__(self, request: Any, actor: Actor, schedule: Schedule) -> None:
        # By default, the rest of the present shift.
        now = queries.standing(schedule).now
        end = min(now.ends_at, now.starts_at + timedelta(days=7))
        initial = {
            "user": request.user.get_username(),
            "starts_at": _given(request, "starts_at") or now.starts_at,
            "ends_at": _given(request, "ends_at") or end,
        }
        super().__init__(typed(request), initial=initial)
        names = [(user.username, user.username) for user in queries.colleagues(actor)]
        self.fields["user"] = forms.ChoiceField(label=_("Who"), choices=names)
        zone = _("In %(zone)s.") % {"zone": timezone.get_current_timezone_name()}
        for name, label in (("starts_at", _("From")), ("ends_at", _("Until"))):
            widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
            self.fields[name] = forms.DateTimeField(label=label, widget=widget, help_text=zone)


@page
def override(request: Any, actor: Actor, schedule: str) -> HttpResponse:
    found = commands.schedule_to_override(schedule, actor)

    def run(command: commands.AddOverride) -> str:
        made = command.run(schedule, actor)
        return _("%(user)s is on call from %(start)s until %(end)s.") % {
            "user": made.user,
            "start": days.when(made.starts_at),
            "end": days.when(made.ends_at),
        }

    form = OverrideForm(request, actor, found)
    return ask(request, commands.AddOverride, form, run, found.get_absolute_url())


class SwapForm(forms.Form):
    def __init__(self, request: Any, schedule: Schedule) -> None:
        super().__init__(typed(request))
        now = clock.now()
        end = days.midnight(timezone.localdate(now + _SWAP_WITHIN))
        shifts = queries.spans(schedule, now, end)[:_MOST_TO_SWAP]
        # A shift is named by its last second, which stays the same while the form is open.
        choices = [(user, self._choice(user, start, end)) for user, start, end in shifts]
        own = [choice for user, choice in choices if user == request.user]
        others = [choice for user, choice in choices if user != request.user]
        self.fields["shift"] = forms.ChoiceField(label=_("This shift"), choices=own + others)
        self.fields["other"] = forms.ChoiceField(label=_("For this one"), choices=others)

    def clean(self) -> dict[str, Any]:
        at, _space, user = self.cleaned_data.get("shift", "").partition(" ")
        other_at, _space, other = self.cleaned_data.get("other", "").partition(" ")
        return {"user": user, "at": at, "other_user": other, "other_at": other_at}

    @staticmethod
    def _choice(user: User, start: datetime, end: datetime) -> tuple[str, str]:
        value = f"{(end - timedelta(seconds=1)).isoformat()} {user}"
        return value, f"{user}: {days.when(start)} – {days.when(end)}"


@page
def swap(request: Any, actor: Actor, schedule: str) -> HttpResponse:
    found = commands.schedule_to_override(schedule, actor)

    def run(command: commands.SwapShifts) -> str:
        command.run(schedule, actor)
        return _("The shifts are swapped.")

    return ask(
        request, commands.SwapShifts, SwapForm(request, found), run, found.get_absolute_url()
    )


@require_POST
@page
def cancel(request: Any, actor: Actor, schedule: str, id: int) -> HttpResponse:
    def run() -> str:
        commands.cancel_override(schedule, id, actor)
        return _("The override is cancelled.")

    return do(request, run, reverse("console:schedule", args=[schedule]))


def _given(request: Any, name: str) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(request.GET.get(name, ""))
        return moment if moment.year in YEARS else None
    return None
