import time
from datetime import timedelta
from typing import ClassVar

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.errors import TooSlowError, UnreachableError
from aiops.connectors.http import HttpClient, UrlPath
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.integrations.http import network
from aiops.integrations.http.targets import EndpointConfig
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Reading, Scope, Signal, Value, reading_of
from incidents.evidence.probes.targets import TargetProbe

_BODY_BYTES = 4096


class Http(TargetProbe):
    """Gets a registered endpoint. A redirect is reported, not followed."""

    name = "http"
    signal = Signal.NETWORK
    target_kinds = (Target.Kind.ENDPOINT,)
    gives = {
        "status": "The HTTP status; 0 if nothing answered.",
        "ok": "Whether the status is 2xx.",
        "seconds": "How long the answer took.",
        "body": "The start of the answer.",
    }

    path: UrlPath = Field("", description="One of the target's paths. By default, its first.")

    def read(self, target: Target, scope: Scope) -> Reading:
        config = EndpointConfig.model_validate(target.config)
        # Even a GET can change something, so the paths are an admin's choice.
        if self.path and self.path not in (paths := [config.path, *config.other_paths]):
            raise RefusedError(
                _("%(target)s allows only these paths: %(paths)s")
                % {"target": target, "paths": ", ".join(paths) or "/"}
            )
        client, path = HttpClient(target.connection), self.path or config.path
        url = client.config.url + path
        values: dict[str, Value]
        try:
            reply = client.request("GET", path, max_bytes=_BODY_BYTES)
        except (UnreachableError, TooSlowError) as error:
            summary, values = str(error), {"status": 0, "ok": False, "seconds": None, "body": None}
        else:
            summary = recorded(
                "%(url)s answers %(status)s in %(seconds).0f ms.",
                url=url,
                status=reply.status,
                seconds=reply.seconds * 1000,
            )
            values = {
                "status": reply.status,
                "ok": 200 <= reply.status < 300,
                "seconds": reply.seconds,
                "body": reply.text,
            }
        return reading_of(summary, values, f"GET {url}")


class AddressProbe(TargetProbe):
    """Looks at the address of a target's connection, from where the worker runs."""

    signal = Signal.NETWORK
    target_kinds: ClassVar[tuple[str, ...]] = (
        Target.Kind.ENDPOINT,
        Target.Kind.DATABASE,
        Target.Kind.HOST,
    )


class Tcp(AddressProbe):
    """Whether the port of a registered endpoint, database or host takes connections."""

    name = "tcp"
    gives = {"open": "Whether it connects.", "seconds": "How long that took."}

    def read(self, target: Target, scope: Scope) -> Reading:
        address, started = network.address_of(target.connection), time.monotonic()
        try:
            network.connect(address).close()
        except UnreachableError as error:
            return reading_of(str(error), {"open": False, "seconds": None}, f"connect {address}")
        summary = recorded("%(address)s takes connections.", address=address)
        seconds = time.monotonic() - started
        return reading_of(summary, {"open": True, "seconds": seconds}, f"connect {address}")


class Dns(AddressProbe):
    """What the name of a registered endpoint, database or host resolves to."""

    name = "dns"
    gives = {
        "resolves": "Whether the name exists.",
        "addresses": "Its addresses, with spaces between them.",
        "seconds": "How long the resolver took.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        address, started = network.address_of(target.connection), time.monotonic()
        found = " ".join(network.resolve(address))
        return reading_of(
            recorded(
                "%(host)s resolves to %(addresses)s.",
                host=address.host,
                addresses=found or recorded("nothing"),
            ),
            {"resolves": bool(found), "addresses": found, "seconds": time.monotonic() - started},
            f"resolve {address.host}",
        )


class TlsCertificate(AddressProbe):
    """The certificate that a registered endpoint shows."""

    name = "certificate"
    target_kinds = (Target.Kind.ENDPOINT,)
    gives = {
        "days_left": "Until it expires; negative once it has.",
        "trusted": "Whether its chain, its name and its dates are all accepted.",
        "problem": "Why not.",
        "subject": "Whom it is for.",
        "issuer": "Who signed it.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        address = network.address_of(target.connection)
        found = network.certificate(address)
        verdict = (
            recorded("is not trusted (%(problem)s)", problem=found.problem)
            if found.problem
            else recorded("is trusted")
        )
        return reading_of(
            recorded(
                "The certificate of %(address)s %(verdict)s; its last day is %(day)s.",
                address=address,
                verdict=verdict,
                day=found.expires_at.date(),
            ),
            {
                "days_left": (found.expires_at - scope.now) / timedelta(days=1),
                "trusted": not found.problem,
                "problem": found.problem,
                "subject": found.subject,
                "issuer": found.issuer,
            },
            recorded("TLS handshake with %(address)s", address=address),
        )
