from pydantic import Field

from aiops.connectors.errors import TooSlowError, UnreachableError
from aiops.connectors.http import HttpClient, UrlPath
from aiops.core.errors import RefusedError
from incidents.catalog.models import Target
from incidents.catalog.target_kinds import EndpointConfig
from incidents.evidence.probes.base import Reading, Scope, Signal, Value, table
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
            raise RefusedError(f"{target} allows only these paths: {', '.join(paths) or '/'}")
        client, path = HttpClient(target.connection), self.path or config.path
        url = client.config.url + path
        values: dict[str, Value]
        try:
            reply = client.request("GET", path, max_bytes=_BODY_BYTES)
        except (UnreachableError, TooSlowError) as error:
            summary, values = str(error), {"status": 0, "ok": False, "seconds": None, "body": None}
        else:
            summary = f"{url} answers {reply.status} in {reply.seconds * 1000:.0f} ms."
            values = {
                "status": reply.status,
                "ok": 200 <= reply.status < 300,
                "seconds": reply.seconds,
                "body": reply.text,
            }
        return Reading(
            summary, values, f"GET {url}", data=table(list(values), [[*values.values()]])
        )
