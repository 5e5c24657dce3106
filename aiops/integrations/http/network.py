"""Looks at the address of a configured connection: its name, its port and its certificate."""

import socket
import ssl
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

from django.utils.translation import gettext as _

from aiops.connectors import deadlines
from aiops.connectors.errors import ConnectorError, UnreachableError
from aiops.connectors.http import tls_context
from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection

_SECONDS = 5


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    ca_certificate: str = ""

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Certificate:
    subject: str
    issuer: str
    expires_at: datetime
    # Why a client would not trust it; empty if it would.
    problem: str


def address_of(connection: Connection) -> Address:
    config = connection_kind(connection.kind).config.model_validate(connection.config).model_dump()
    authority = config.get("ca_certificate") or ""
    url = urlsplit(config.get("url") or "")
    if url.hostname:
        return Address(url.hostname, url.port or (443 if url.scheme == "https" else 80), authority)
    if config.get("host") and config.get("port") and not config["host"].startswith("/"):
        return Address(config["host"], config["port"], authority)
    raise ConnectorError(
        _("The connection %(connection)s has no network address.") % {"connection": connection}
    )


def resolve(address: Address) -> list[str]:
    """Through the system's resolver, as every client does. Empty if the name does not exist."""
    try:
        with deadlines.deadline(_SECONDS):
            return sorted(deadlines.addresses(address.host, None))
    except OSError as error:
        if error.errno in (socket.EAI_NONAME, socket.EAI_NODATA):
            return []
        raise ConnectorError(
            _("The resolver gave no answer for %(host)s: %(error)r")
            % {"host": address.host, "error": error}
        ) from None


def connect(address: Address) -> socket.socket:
    try:
        with deadlines.deadline(_SECONDS):
            return deadlines.connect(address.host, address.port)
    except OSError as error:
        raise UnreachableError(
            _("Cannot connect to %(address)s: %(error)s.")
            % {"address": address, "error": error.strerror or error}
        ) from None


def certificate(address: Address) -> Certificate:
    from cryptography import x509

    problem = ""
    try:
        shown = _handshake(address, tls_context(address.ca_certificate))
    except ssl.SSLCertVerificationError as error:
        # An expired or foreign certificate is the very thing to look at. Nothing is sent to it.
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
        shown, problem = _handshake(address, trusting), error.verify_message
    found = x509.load_der_x509_certificate(shown)
    subject, issuer = found.subject.rfc4514_string(), found.issuer.rfc4514_string()
    return Certificate(subject, issuer, found.not_valid_after_utc, problem)


def _handshake(address: Address, context: ssl.SSLContext) -> bytes:
    try:
        with connect(address) as raw, context.wrap_socket(raw, server_hostname=address.host) as tls:
            return tls.getpeercert(binary_form=True) or b""
    except ssl.SSLCertVerificationError:
        raise
    except OSError as error:
        raise ConnectorError(
            _("%(address)s does not complete a TLS handshake: %(error)s")
            % {"address": address, "error": error}
        ) from None
