"""From one address to what was found there."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.debug import sensitive_post_parameters

from aiops.commands.catalog import Connect
from aiops.connectors.recognition import without_login
from aiops.console.forms import CommandForm
from aiops.console.pages import page
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor

MOST_ROWS = 200


class ConnectForm(CommandForm):
    """It shows no secret again, also not one that was typed into an address."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(Connect, None, request)
        # A link must not choose where credentials go.
        self.initial = {}
        for name in ("password", "token"):
            self.fields[name].widget = forms.PasswordInput({"autocomplete": "new-password"})

    def forget_logins(self) -> None:
        self.data = {key: self.data[key] for key in self.data}
        for name in ("url", "alertmanager"):
            self.data[name] = without_login(self.data.get(name, ""))


@sensitive_post_parameters()
@page
def connect(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Connect.role)
    form, status = ConnectForm(request), 400 if request.method == "POST" else 200
    if form.is_valid():
        try:
            report = Connect.parse(form.payload()).run(actor)
        except RefusedError as error:
            form.add_error(None, str(error))
        else:
            context = {"report": report, "most": f":{MOST_ROWS}"}
            return TemplateResponse(request, "console/connected.html", context)
    form.forget_logins()
    shown = {"label": Connect.label, "about": Connect.about, "form": form, "back": "/"}
    return TemplateResponse(request, "console/command.html", shown, status=status)
