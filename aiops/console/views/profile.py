"""What a user chooses for themselves."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils import translation
from django.utils.translation import gettext as _

from aiops.accounts.models import Preferences
from aiops.console.pages import page
from aiops.core import language
from aiops.core.roles import Actor, Role
from aiops.queries.oncall import own_channels


class PreferencesForm(forms.ModelForm[Preferences]):
    class Meta:
        model = Preferences
        fields = ["language", "time_zone"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        automatic = ("", _("The same as the browser"))
        zones = [(name, name.replace("_", " ")) for name in sorted(language.time_zones())]
        self.fields["language"] = forms.ChoiceField(
            label=_("Language"), choices=[automatic, *language.LANGUAGES], required=False
        )
        self.fields["time_zone"] = forms.ChoiceField(
            label=_("Time zone"), choices=[automatic, *zones], required=False
        )


@page
def profile(request: Any, actor: Actor) -> HttpResponse:
    typed = request.POST if request.method == "POST" else None
    form = PreferencesForm(typed, instance=Preferences.of(request.user.pk))
    if form.is_valid():
        with translation.override(form.save().language or translation.get_language()):
            messages.success(request, _("Your choices are saved."))
        return redirect("console:profile")
    context = {"form": form, "teams": request.user.teams.all(), "channels": own_channels(actor)}
    context["is_responder"] = actor.can(Role.RESPONDER)
    return TemplateResponse(
        request, "console/profile.html", context, status=400 if form.is_bound else 200
    )
