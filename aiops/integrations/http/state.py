"""What the look reads of an endpoint: its certificate, and its answer."""

import math
import re

from aiops.connectors.http import HttpClient
from aiops.core.redaction import redact
from aiops.integrations.http import network
from aiops.integrations.http.targets import ENDPOINT, EndpointConfig
from incidents.catalog.models import Target
from incidents.investigation.look.question import State, StateReader
from incidents.investigation.look.wording import shortened

_FROM_A_GATEWAY = (502, 503, 504)
_TITLE = re.compile(r"(?i)<title>([^<]*)")
_TAG = re.compile(r"<[^<>]*>")


def read_endpoint(target: Target) -> State:
    state, client = State(), HttpClient(target.connection)
    if client.config.url.startswith("https:"):
        shown = network.certificate(network.address_of(target.connection))
        state.add(expires_at=shown.expires_at.timestamp(), untrusted=bool(shown.problem))
        if shown.problem:
            state.words["certificate_problem"] = shown.problem.rstrip(".")
            if "local issuer" in shown.problem:
                state.words["missing_issuer"] = shown.issuer
            return state
    path = EndpointConfig.model_validate(target.config).path
    reply = client.request("GET", path, max_bytes=4096)
    state.add(http_status=reply.status, probe_time=reply.seconds)
    if reply.status >= 400:
        title = _TITLE.search(reply.text)
        state.error_page = shortened(redact(_TAG.sub(" ", title[1] if title else reply.text)))
    if reply.status in _FROM_A_GATEWAY:
        # It may be only a proxy before it that has answered.
        state.add(answers=math.nan)
    return state


READER = StateReader(ENDPOINT.name, ENDPOINT.connections, read_endpoint, direct=True)
