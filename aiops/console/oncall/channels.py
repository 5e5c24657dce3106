"""The channels on a person's profile."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from aiops.commands.own_channels import AddChannel, SetDelay, remove_channel, try_channel
from aiops.connectors.models import Connection
from aiops.console.oncall.asking import ask, do, typed
from aiops.console.pages import page
from aiops.core.roles import Actor


class _Address(forms.TextInput):
    """It is legible as it is typed, but an Apprise address is a secret."""

    render_value = False

    def format_value(self, value: Any) -> None:
        return None


class ChannelForm(forms.Form):
    def __init__(self, request: Any) -> None:
        super().__init__(typed(request))
        kinds = [("apprise", _("Push or chat app"))]
        example = _(
            "An Apprise address, such as ntfy://my-secret-topic, pover://USER@TOKEN or "
            "tgram://BOT_TOKEN/CHAT. It is never shown again."
        )
        if Connection.objects.filter(kind="twilio").exists():
            kinds += [("sms", _("Text message")), ("voice", _("Call"))]
            example += " " + _("For a text message or a call, a number such as +4915112345678.")
        plain = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
        self.fields["kind"] = forms.ChoiceField(label=_("Kind"), choices=kinds)
        self.fields["address"] = forms.CharField(
            label=_("Address"), help_text=example, widget=_Address(plain)
        )
        self.fields["after"] = forms.CharField(
            label=_("Rings after"),
            initial="0m",
            help_text=_("With 0m it rings at once, and with 5m if you have not answered by then."),
        )


@page
def add(request: Any, actor: Actor) -> HttpResponse:
    actor.require(AddChannel.role)

    def run(command: AddChannel) -> str:
        return _("%(channel)s is added. Send it a test.") % {"channel": command.run(actor)}

    return ask(request, AddChannel, ChannelForm(request), run, reverse("console:profile"))


@require_POST
@page
def change(request: Any, actor: Actor, id: int) -> HttpResponse:
    actor.require(SetDelay.role)

    def run() -> str:
        if "test" in request.POST:
            return _("%(channel)s took the test page.") % {"channel": try_channel(id, actor)}
        if "remove" in request.POST:
            remove_channel(id, actor)
            return _("The channel is removed.")
        SetDelay.parse({"after": request.POST.get("after", "")}).run(id, actor)
        return _("Your choices are saved.")

    return do(request, run, reverse("console:profile"))
