"""What a user chooses for themselves."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.password_validation import password_validators_help_texts
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters

from aiops.accounts.logins import record_new_password
from aiops.accounts.models import Preferences
from aiops.console.pages import page
from aiops.core import language
from aiops.core.errors import ForbiddenError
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
    context |= {"is_responder": actor.can(Role.RESPONDER), "has_password": _has_password(request)}
    return TemplateResponse(
        request, "console/profile.html", context, status=400 if form.is_bound else 200
    )


@sensitive_post_parameters()
@page
def password(request: Any, actor: Actor) -> HttpResponse:
    if not _has_password(request):
        raise ForbiddenError(_("A user of single sign-on has no password here."))
    form = PasswordChangeForm(request.user, request.POST if request.method == "POST" else None)
    # Django's is a list in HTML, which cannot stand in a line of small print.
    form.fields["new_password1"].help_text = " ".join(password_validators_help_texts())
    if form.is_valid():
        with transaction.atomic():
            record_new_password(form.save(), by=request.user.get_username())
        update_session_auth_hash(request, request.user)
        messages.success(request, _("Your password is changed."))
        return redirect("console:profile")
    status = 400 if form.is_bound else 200
    return TemplateResponse(request, "console/password.html", {"form": form}, status=status)


def _has_password(request: Any) -> bool:
    return request.user.has_usable_password() and not hasattr(request.user, "identity")
