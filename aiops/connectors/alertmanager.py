"""An Alertmanager's silences and live alerts. Its webhook says nothing of what it silences."""

from typing import TypeVar
from urllib.parse import quote

import yaml
from django.utils.translation import gettext as _
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import HttpClient, HttpConfig, HttpSecrets
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.errors import describe
from aiops.core.types import JsonObject

T = TypeVar("T")


class _Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class State(_Reply):
    state: str
    silenced_by: list[str] = []


class Receiver(_Reply):
    name: str


class LiveAlert(_Reply):
    labels: dict[str, str]
    annotations: dict[str, str] = {}
    generator_url: str = Field("", alias="generatorURL")
    receivers: list[Receiver] = []
    starts_at: AwareDatetime
    status: State


class SilenceMatcher(_Reply):
    name: str
    value: str
    is_regex: bool
    is_equal: bool = True


class LiveSilence(_Reply):
    id: str
    matchers: list[SilenceMatcher]
    starts_at: AwareDatetime
    ends_at: AwareDatetime
    created_by: str = ""
    comment: str = ""
    status: State

    @property
    def expired(self) -> bool:
        return self.status.state == "expired"


class Status(_Reply):
    # When it started.
    uptime: AwareDatetime | None = None
    config: dict[str, str] = {}

    def receivers_of_nobody(self) -> set[str]:
        """Those with no way to notify. If all are so, nobody has chosen who hears of what."""
        try:
            receivers = yaml.safe_load(self.config.get("original", ""))["receivers"]
        except (yaml.YAMLError, KeyError, TypeError):
            return set()
        mute = {it["name"] for it in receivers if not any(key.endswith("_configs") for key in it)}
        return mute if len(mute) < len(receivers) else set()


_STATUS = TypeAdapter(Status)
_ALERTS = TypeAdapter(list[LiveAlert])
_SILENCES = TypeAdapter(list[LiveSilence])


class Alertmanager:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection)

    def alerts(self) -> list[LiveAlert]:
        """All that fire, silenced and inhibited ones too."""
        return self._get("alerts", _ALERTS)

    def silences(self, *, with_expired: bool = False) -> list[LiveSilence]:
        return [s for s in self._get("silences", _SILENCES) if with_expired or not s.expired]

    def put_silence(self, silence: JsonObject) -> None:
        """With an `id`, it changes that silence."""
        self._http.request_ok("POST", "/api/v2/silences", json=silence)

    def expire_silence(self, silence_id: str) -> None:
        self._http.request_ok("DELETE", f"/api/v2/silence/{quote(silence_id, safe='')}")

    def status(self) -> Status:
        return self._get("status", _STATUS)

    def _get(self, path: str, shape: TypeAdapter[T]) -> T:
        try:
            return shape.validate_python(self._http.get_json(f"/api/v2/{path}"))
        except ValidationError as error:
            raise ConnectorError(
                _("%(name)s does not answer as an Alertmanager: %(error)s")
                % {"name": self._http.name, "error": describe(error)}
            ) from None


def _test(connection: Connection) -> str:
    return _("It answers, and has %(count)s silences.") % {
        "count": len(Alertmanager(connection).silences())
    }


KIND = ConnectionKind("alertmanager", HttpConfig, HttpSecrets, _test)
