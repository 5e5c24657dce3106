"""The forms of the steps, filled in with all that is known. They show no secret again."""

import shlex
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.commands.coverage import MOST_HOSTS, AddEndpoint, ConnectHosts, account_of
from aiops.connectors.kinds import connection_kind
from aiops.console.schema_forms import fields_for, values_of
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from aiops.queries.coverage import (
    CoverageStep,
    StepKind,
    account_title,
    endpoint_title,
    suggested_config,
    unconnected_hosts,
)
from incidents.catalog.models import DiscoverySettings
from incidents.coverage.hosts import host_access


class SecretText(forms.Textarea):
    render_value = False

    def format_value(self, value: Any) -> None:
        return None


def _password() -> forms.PasswordInput:
    return forms.PasswordInput({"autocomplete": "new-password"})


def address_of(step: CoverageStep) -> str:
    match step.kind:
        case StepKind.READ_ACCOUNT | StepKind.WRITE_ACCOUNT:
            write = step.kind == StepKind.WRITE_ACCOUNT
            return _account_address(step.service_id, step.host, write)
        case StepKind.WRITE_CONNECTION | StepKind.TARGET_SETTINGS:
            return reverse("admin:catalog_target_change", args=[step.target_id])
        case StepKind.ENDPOINT:
            return _endpoint_address(step.service_id, step.url)
        case StepKind.ACCEPT:
            return reverse("console:suggestions")
    return reverse(f"console:{step.kind}")


def form_of(step: CoverageStep, actor: Actor) -> forms.Form | None:
    if step.kind in (StepKind.READ_ACCOUNT, StepKind.WRITE_ACCOUNT):
        return AccountForm(step.service_id, step.host, step.kind == StepKind.WRITE_ACCOUNT, actor)
    if step.kind == StepKind.ENDPOINT:
        return EndpointForm(step.service_id, step.url)
    return HostsForm(actor) if step.kind == StepKind.HOSTS else None


def _account_address(service_id: int, host: str, write: bool) -> str:
    query = urlencode({"host": host} | ({"write": "1"} if write else {}))
    return f"{reverse('console:add_account', args=[service_id])}?{query}"


def _endpoint_address(service_id: int, url: str) -> str:
    return f"{reverse('console:add_endpoint', args=[service_id])}?{urlencode({'url': url})}"


class EndpointForm(forms.Form):
    template = "console/coverage/endpoint_form.html"
    only_suggests = True

    def __init__(self, service_id: int, url: str, data: Any = None) -> None:
        super().__init__(data, initial={"url": url})
        self.title, self.address = endpoint_title(url), _endpoint_address(service_id, url)
        self.fields.update(fields_for(AddEndpoint))


class AccountForm(forms.Form):
    template = "console/coverage/account_form.html"
    only_suggests = True

    def __init__(
        self, service_id: int, host: str, write: bool, actor: Actor, data: Any = None
    ) -> None:
        service, account = account_of(service_id, host, write, actor)
        suggested = suggested_config(service, host, account, write=write)
        super().__init__(data, initial={f"config-{key}": it for key, it in suggested.items()})
        self.title = account_title(account, host or service.name, write=write)
        self.grant = (account.write if write and account.write else account.read).lines
        self.address = _account_address(service_id, host, write)
        kind = connection_kind(account.connection)
        self.fields.update(fields_for(kind.config, "config-"))
        for rare in "config-timeout", "config-socket":
            self.fields.pop(rare, None)
        self.fields["config-host"].required = True
        for name, field in fields_for(kind.secrets, "secret-").items():
            field.widget, self.fields[name] = _password(), field
        for name, label in ("config-tls", "TLS"), ("config-ca_file", _("File of a private CA")):
            if name in self.fields:
                self.fields[name].label = label
        self.order_fields(["config-host", "config-port", "config-username", "secret-password"])

    def payload(self) -> JsonObject:
        # A user name that was wiped out must not come back as the suggested one.
        config = {"username": ""} if "config-username" in self.fields else {}
        config |= values_of(self.cleaned_data, "config-")
        return {"config": config, "secrets": values_of(self.cleaned_data, "secret-")}


class HostsForm(forms.Form):
    template = "console/coverage/hosts_form.html"
    only_suggests = True

    def __init__(self, actor: Actor, data: Any = None) -> None:
        names, access = unconnected_hosts(actor)[:MOST_HOSTS], host_access()
        super().__init__(data, initial={"hosts": names})
        self.title = _("Give one login for your hosts")
        self.grant = access.read.lines
        self.key_command = f"{access.identity_command} {shlex.join(names or ['HOST'])}"
        self.fields.update(fields_for(ConnectHosts))
        del self.fields["config"]
        self.fields["hosts"].widget.attrs["rows"] = min(max(len(names), 2), 8)
        self.fields["private_key"].widget = SecretText({"rows": 3})
        for name in ("passphrase", "password"):
            self.fields[name].widget = _password()


class OwnerForm(forms.Form):
    label = forms.CharField(label=gettext_lazy("Label"), required=False)

    def __init__(self) -> None:
        self.subject = DiscoverySettings.load()
        super().__init__(initial={"label": self.subject.owner_label})
