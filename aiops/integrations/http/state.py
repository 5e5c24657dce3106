"""What the look reads of an endpoint: its certificate, and its answer."""

import math

from aiops.connectors.http import HttpClient
from aiops.integrations.http import network
from aiops.integrations.http.targets import ENDPOINT, EndpointConfig
from incidents.catalog.models import Target
from incidents.investigation.look.question import State, StateReader

_FROM_A_GATEWAY = (502, 503, 504)


def read_endpoint(target: Target) -> State:
    state, client = State(), HttpClient(target.connection)
    if client.config.url.startswith("https:"):
        shown = network.certificate(network.address_of(target.connection))
        state.add(expires_at=shown.expires_at.timestamp(), untrusted=bool(shown.problem))
        if shown.problem:
            state.words["certificate_problem"] = shown.problem.rstrip(".")
            return state
    path = EndpointConfig.model_validate(target.config).path
    reply = client.request("GET", path, max_bytes=4096)
    state.add(http_status=reply.status, probe_time=reply.seconds)
    if reply.status in _FROM_A_GATEWAY:
        # It may be only a proxy before it that has answered.
        state.add(answers=math.nan)
    return state


READER = StateReader(ENDPOINT.name, ENDPOINT.connections, read_endpoint, direct=True)
