from typing import Any

import yaml
from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import (
    UnfoldAdminSelectWidget,
    UnfoldAdminTextareaWidget,
    UnfoldBooleanWidget,
)

from aiops.connectors.kinds import kind_names
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject

_ADDRESS = ("url", "base_url", "host", "port", "socket")


def _kind_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in kind_names()]


class _WriteOnlyTextarea(UnfoldAdminTextareaWidget):
    render_value = False

    def format_value(self, value: Any) -> str:
        return ""


class ConnectionForm(forms.ModelForm[Connection]):
    new_secrets = forms.CharField(
        label=gettext_lazy("Secrets"),
        required=False,
        widget=_WriteOnlyTextarea({"rows": 4, "autocomplete": "off", "spellcheck": "false"}),
        help_text=gettext_lazy(
            "YAML, as `token: abc123`. They replace all stored secrets and are never shown "
            "again. Leave it empty to keep the stored ones."
        ),
    )
    remove_secrets = forms.BooleanField(
        label=gettext_lazy("Remove the secrets"), required=False, widget=UnfoldBooleanWidget
    )

    class Meta:
        model = Connection
        fields = ["name", "kind", "access", "config"]
        widgets = {"kind": UnfoldAdminSelectWidget(choices=_kind_choices)}
        help_texts = {
            "config": gettext_lazy(
                'JSON. Prometheus needs only {"url": "http://prometheus:9090"}. '
                "When you save, any key that is missing or unknown is named."
            )
        }

    def clean_new_secrets(self) -> JsonObject | None:
        if not (text := self.cleaned_data["new_secrets"]):
            return None
        try:
            # This loader keeps a password such as 0123 or "no" as the text that was typed.
            values = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError:
            # Its message would quote the secret.
            values = None
        if not isinstance(values, dict):
            raise forms.ValidationError(
                _("Write one `name: value` a line, with odd values in quotes.")
            )
        return values

    def clean(self) -> None:
        entered = self.cleaned_data.get("new_secrets")
        if entered or self.cleaned_data.get("remove_secrets"):
            self.instance.access = self.cleaned_data.get("access", self.instance.access)
            self.instance.set_secrets(entered or {})
        elif self.instance.encrypted_secrets and self._address_changed():
            raise forms.ValidationError(
                _("Enter the secrets again: stored ones are not sent to a new address.")
            )
        super().clean()

    def _address_changed(self) -> bool:
        old, new = self.instance.config, self.cleaned_data.get("config")
        return isinstance(new, dict) and any(old.get(key) != new.get(key) for key in _ADDRESS)
