"""What a Prometheus does to an alert on its way out, and where it sends it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import re2
import yaml
from django.utils.translation import gettext as _
from pydantic import BaseModel, ConfigDict, ValidationError

from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import HttpClient
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject

Labels = dict[str, str]

LOOPBACK = {"127.0.0.1", "localhost", "::1"}
# The rest of the file can be megabytes of scrape jobs, which take seconds to parse.
_SECTIONS = re.compile(r"(?m)^(?:global|alerting):\n(?:[ -].*\n?)*")
_GROUP = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
# A Prometheus that posts straight to us has no Alertmanager there.
_OUR_WEBHOOK = "/api/v1/ingest/"


class Relabelling(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    action: str = "replace"
    source_labels: list[str] = []
    separator: str = ";"
    regex: str | None = None
    target_label: str = ""
    replacement: str = "$1"

    def apply(self, labels: Labels) -> Labels | None:
        """None if it drops the alert. Actions that are of no use on alerts change nothing."""
        pattern = re2.compile(f"(?s:{'(.*)' if self.regex is None else self.regex})")
        if self.action in ("labeldrop", "labelkeep"):
            keep = self.action == "labelkeep"
            return {key: it for key, it in labels.items() if bool(pattern.fullmatch(key)) == keep}
        value = self.separator.join(labels.get(name, "") for name in self.source_labels)
        found = pattern.fullmatch(value)
        if self.action in ("drop", "keep"):
            return labels if bool(found) == (self.action == "keep") else None
        if self.action in ("lowercase", "uppercase"):
            value = value.lower() if self.action == "lowercase" else value.upper()
        elif self.action == "replace" and found:
            groups = {str(n): it for n, it in enumerate([value, *found.groups()])}
            groups |= found.groupdict()
            value = _GROUP.sub(lambda it: groups.get(it[1] or it[2]) or "", self.replacement)
        else:
            return labels
        return {key: it for key, it in (labels | {self.target_label: value}).items() if it}


@dataclass(frozen=True)
class Setup:
    external_labels: Labels = field(default_factory=dict)
    relabelling: list[Relabelling] = field(default_factory=list)
    # False only where the server shows that it has none. Thanos and the like do not tell.
    may_have_alertmanager: bool = True

    def as_sent(self, labels: Labels) -> Labels | None:
        """An alert's labels as Alertmanager gets them. None if it is not sent."""
        sent: Labels | None = self.external_labels | labels
        for step in self.relabelling:
            sent = sent and step.apply(sent)
        return sent


def read_setup(connection: Connection) -> Setup:
    """Raises ConnectorError."""
    text = str(_status(connection, "status/config").get("yaml") or "")
    try:
        config = yaml.safe_load("".join(_SECTIONS.findall(text))) or {}
        settings, alerting = config.get("global") or {}, config.get("alerting") or {}
        external = {key: str(it) for key, it in (settings.get("external_labels") or {}).items()}
        steps = [Relabelling(**it) for it in alerting.get("alert_relabel_configs") or []]
    except (yaml.YAMLError, ValidationError):
        return Setup()
    # VictoriaMetrics shows a file too, but only of its scraping.
    evaluates = "evaluation_interval" in settings
    managers = [it for it in alerting.get("alertmanagers") or [] if _OUR_WEBHOOK not in str(it)]
    return Setup(external, steps, bool(managers) or not evaluates)


def named_alertmanagers(connection: Connection) -> list[str]:
    """Their addresses as seen from here: the server's loopback is the server's host."""
    found, its_host = [], urlsplit(connection.config["url"]).hostname or ""
    for each in _status(connection, "alertmanagers").get("activeAlertmanagers") or []:
        with suppress(ValueError):
            url = urlsplit(re.sub(r"/api/v[12]/alerts$", "", each["url"]))
            if _OUR_WEBHOOK not in url.path and each["url"].isprintable():
                address = url.netloc.rpartition("@")[2]
                if url.hostname in LOOPBACK and its_host not in LOOPBACK:
                    host = f"[{its_host}]" if ":" in its_host else its_host
                    address = f"{host}:{url.port}" if url.port else host
                found.append(f"{url.scheme}://{address}{url.path}")
    return sorted(found)


def started_at(connection: Connection) -> datetime | None:
    started = _status(connection, "status/runtimeinfo").get("startTime")
    return datetime.fromisoformat(started) if started else None


def _status(connection: Connection, path: str) -> JsonObject:
    """Empty if the server has no such route, or does not show it to us."""
    reply = HttpClient(connection).request("GET", f"/api/v1/{path}")
    if reply.status == 429 or (reply.status >= 500 and reply.status != 501):
        raise ConnectorError(
            _("%(name)s answered HTTP %(status)s: %(text)s")
            % {"name": connection, "status": reply.status, "text": reply.text[:300].strip()}
        )
    with suppress(ConnectorError):
        answer: Any = reply.json()
        if isinstance(answer, dict) and isinstance(answer.get("data"), dict):
            return answer["data"]
    return {}
