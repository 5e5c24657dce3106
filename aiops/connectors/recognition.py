"""Finds out what answers at an address that a person gave, or says why nothing useful does."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.connectors.errors import ConnectorError, UnreachableError
from aiops.connectors.http import HttpClient, HttpConfig, HttpSecrets, Reply
from aiops.connectors.models import Connection
from aiops.core.errors import describe
from aiops.core.types import JsonObject

TENANT_HEADER = "X-Scope-OrgID"
# People paste the address of the page that they have open.
_PAGE = re.compile(
    r"/(graph|query|alerts|targets|rules|status|config|stores|vmui|metrics|api/v[12](/.*)?)/*$"
)
# Where Mimir and a VictoriaMetrics cluster have the query API, and Mimir its Alertmanager.
_QUERY_PREFIXES = ("", "/prometheus", "/select/0/prometheus")
_ALERTMANAGER_PREFIXES = ("", "/alertmanager")
_LOGIN = re.compile(r"(?i)log.?in|sign.?in|oauth|saml|\bsso\b|/auth|type=.?password")
_ENOUGH_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Address:
    """As a person gave it. The URL may hold a user and a password."""

    url: str = field(repr=False)
    username: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    tenant: str = ""
    ca_certificate: str = ""


@dataclass(frozen=True)
class Server:
    # As "Thanos 0.37.2".
    product: str
    # Not stored, and with no name of its own yet. Its kind is prometheus or alertmanager.
    connection: Connection

    @property
    def family(self) -> str:
        return self.product.split()[0].lower()

    @property
    def url(self) -> str:
        return self.connection.config["url"]


def recognise(address: Address, preferred: str = "prometheus") -> Server:
    """Asks only the host and port of the address. Raises ConnectorError.

    Mimir is both kinds, and then counts as the `preferred` one.
    """
    asker = _Asker(*_settings(address))
    ways = [_as_prometheus, _as_alertmanager][:: 1 if preferred == "prometheus" else -1]
    for base in asker.bases():
        if server := next((found for way in ways for found in way(asker, base)), None):
            return server
    raise ConnectorError(asker.what_is_wrong())


def alertmanager_at(address: Address) -> Server | None:
    """Asks for its status and nothing else. Raises ConnectorError."""
    asker = _Asker(*_settings(address))
    return next(_as_alertmanager(asker, asker.url), None)


def without_login(url: str) -> str:
    return re.sub(r"(?s)^(\s*\w+://)?.*@", r"\1", url)


def _as_prometheus(asker: "_Asker", base: str) -> Iterator[Server]:
    for url in (base + prefix for prefix in _QUERY_PREFIXES):
        if asker.data(url, "/api/v1/query", query="1").get("resultType"):
            yield asker.server("prometheus", _query_product(asker, url), url)


def _as_alertmanager(asker: "_Asker", base: str) -> Iterator[Server]:
    for url in (base + prefix for prefix in _ALERTMANAGER_PREFIXES):
        if isinstance(info := asker.json(url, "/api/v2/status").get("versionInfo"), dict):
            yield asker.server("alertmanager", _titled("Alertmanager", info), url)


def _settings(address: Address) -> tuple[JsonObject, JsonObject]:
    text = address.url.strip()
    scheme, rest = re.findall(r"(?s)^(?:(\w+)://)?(.*)", text)[0]
    # Not by urlsplit: a password may hold a slash, and its errors would quote the password.
    login, _at, rest = rest.rpartition("@")
    username, _colon, password = map(unquote, login.partition(":"))
    url = f"{scheme.lower() or 'http'}://{_PAGE.sub('', re.split('[?#]', rest)[0].rstrip('/'))}"
    config = {
        "url": url,
        "username": username or address.username,
        "headers": {TENANT_HEADER: address.tenant} if address.tenant else {},
        "ca_certificate": address.ca_certificate,
    }
    secrets = {"password": password or address.password, "token": address.token}
    if secrets["password"] and not config["username"]:
        raise ConnectorError(_("A password needs a user name, as in https://USER@HOST."))
    try:
        config["url"] = HttpConfig.model_validate(config).url
        HttpSecrets.model_validate(secrets)
    except ValidationError as error:
        raise ConnectorError(describe(error)) from None
    return _given(config), _given(secrets)


def _given(values: Mapping[str, Any]) -> JsonObject:
    return {name: value for name, value in values.items() if value}


class _Asker:
    def __init__(self, config: JsonObject, secrets: JsonObject) -> None:
        self.config, self.secrets, self.url = config, secrets, config["url"]
        self.replies: list[Reply] = []

    def server(self, kind: str, product: str, url: str) -> Server:
        connection = Connection(name=product, kind=kind, config=self.config | {"url": url})
        connection.set_secrets(self.secrets)
        return Server(product, connection)

    def bases(self) -> Iterator[str]:
        yield self.url
        # A server with a path prefix sends its front page there.
        moved = urljoin(f"{self.url}/", self.get(self.url, "/").location).partition("?")[0]
        moved = _PAGE.sub("", moved.rstrip("/"))
        if moved.startswith(f"{self.url}/") and not _LOGIN.search(moved.removeprefix(self.url)):
            yield moved

    def get(self, url: str, path: str, **params: str) -> Reply:
        client = HttpClient(self.server("http", _("the server"), url).connection)
        try:
            reply = client.request("GET", path, params=params, max_bytes=_ENOUGH_BYTES)
        except UnreachableError as error:
            raise UnreachableError(f"{error} {_advice_on(str(error))}") from None
        self.replies.append(reply)
        return reply

    def json(self, url: str, path: str, **params: str) -> JsonObject:
        reply = self.get(url, path, **params)
        with suppress(ConnectorError):
            if isinstance(found := reply.json(), dict):
                return found
        return {}

    def data(self, url: str, path: str, **params: str) -> JsonObject:
        found = self.json(url, path, **params).get("data")
        return found if isinstance(found, dict) else {}

    def what_is_wrong(self) -> str:
        first, here = self.replies[0], {"url": self.url}
        said = " ".join(it.text[:5000] for it in self.replies)
        refusal = next((it.status for it in self.replies if it.status in (401, 403)), None)
        if "no org id" in said:
            return _("%(url)s needs a tenant: give the value of its X-Scope-OrgID header.") % here
        if re.search("HTTP request (was sent )?to (an )?HTTPS", said):
            return _("%(url)s speaks HTTPS. Start the address with https://.") % here
        if "Prometheus Agent" in said:
            return _("%(url)s is a Prometheus agent. Give the server that it writes to.") % here
        if "database" in self.json(self.url, "/api/health"):
            return _("%(url)s is Grafana. Give the address of its Prometheus data source.") % here
        if refusal and self.secrets:
            text = _("%(url)s refused the credentials (HTTP %(status)s).")
            return text % (here | {"status": refusal})
        if refusal:
            text = _("%(url)s asks for a user and password, or for a token (HTTP %(status)s).")
            return text % (here | {"status": refusal})
        if _LOGIN.search(first.location or (first.text if first.status == 200 else "")):
            text = _(
                "%(url)s answers with a login page. Give an address behind the login, or a "
                "token that lets a program through."
            )
            return text % here
        if first.location:
            there = urlsplit(urljoin(self.url, first.location))
            moved = f"{there.scheme}://{there.netloc}{_PAGE.sub('', there.path)}"
            text = _("%(url)s redirects to %(moved)s. If that is the server, give its address.")
            return text % (here | {"moved": moved})
        if re.search(r"(?m)^# (HELP|TYPE) ", self.get(self.url, "/metrics").text):
            text = _(
                "%(url)s exposes metrics, and answers no queries. Give the address of the "
                "Prometheus that scrapes it."
            )
            return text % here
        text = _(
            "What answers at %(url)s is not Prometheus, Thanos, Mimir, VictoriaMetrics or "
            "Alertmanager: a query got HTTP %(status)s. Check the port and the path."
        )
        return text % (here | {"status": first.status})


def _advice_on(error: str) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in error and "mismatch" not in error and "expired" not in error:
        return _("If a private CA signed its certificate, give that CA's certificate.")
    if "WRONG_VERSION_NUMBER" in error or "record layer failure" in error:
        return _("It does not speak HTTPS. Start the address with http://.")
    return _("Check the host and the port.")


def _query_product(asker: _Asker, url: str) -> str:
    build = asker.data(url, "/api/v1/status/buildinfo")
    if "Mimir" in str(build.get("application")):
        return _titled("Mimir", build)
    if asker.json(url, "/api/v1/stores").get("status") == "success":
        return _titled("Thanos", build)
    # The version that it gives is that of the Prometheus which it stands in for.
    if "topByCount" in asker.json(url, "/api/v1/status/top_queries", topN="1"):
        return "VictoriaMetrics"
    return _titled("Prometheus", build)


def _titled(product: str, build: JsonObject) -> str:
    version = re.match(r"[\w.+~-]{0,30}", str(build.get("version") or ""))
    return f"{product} {version[0] if version else ''}".strip()
