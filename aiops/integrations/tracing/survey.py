"""The services and calls that a few recent traces show, for discovery."""

import random

from aiops.connectors.models import Connection
from aiops.connectors.traces import Search
from aiops.core import clock
from incidents.catalog.environments import environment_of
from incidents.catalog.places import Place
from incidents.catalog.surveys import FoundService, ServiceName, Shown, Survey
from incidents.evidence.traces import trees
from incidents.evidence.traces.sampling import NAMESPACE, open_store

MOST_SERVICES, TRACES_A_SERVICE = 20, 5
_SECONDS = 3600


def survey_traces(connection: Connection) -> Survey | None:
    """Each survey reads other services and other traces, and their calls add up."""
    store, now = open_store(connection), clock.now().timestamp()
    names = store.services()
    nodes = [
        node
        for name in random.sample(names, min(len(names), MOST_SERVICES))
        for trace in store.search(Search(name, now - _SECONDS, now, TRACES_A_SERVICE))
        for node in trees.nodes_of(trace)
    ]
    survey = Survey(sampled=True)
    for node, callee in trees.calls_in(nodes):
        theirs = next((it for it in node.children if it.span.service == callee), node)
        call = _named(node.span.service, node), _named(callee, theirs)
        survey.services |= dict.fromkeys(call, FoundService())
        survey.calls.add(call)
        survey.shown[call] = Shown("traces")
    return survey if survey.calls else None


def _named(service: str, node: trees.Node) -> ServiceName:
    """A service that has no spans of its own may be in any namespace."""
    resource = node.span.resource
    namespace = resource.get(NAMESPACE, "") if service == node.span.service else ""
    return ServiceName(service, Place(environment_of(resource), namespace=namespace))
