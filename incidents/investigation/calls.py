"""Finds who calls whom in the metrics that each integration's `calls.yaml` names."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from aiops.connectors import quoting
from aiops.connectors.errors import ConnectorError
from aiops.connectors.prometheus import Prometheus
from aiops.connectors.prometheus_setup import LOOPBACK
from aiops.core import yamlfile
from aiops.core.registry import integrations
from aiops.core.types import Schema
from incidents.catalog.models import LONGEST_NAME
from incidents.catalog.places import Place
from incidents.catalog.resource import Resource
from incidents.catalog.surveys import FoundService, ServiceName, Shown, Survey
from incidents.investigation.look.joining import address_in
from incidents.investigation.look.metrics import metrics_in
from incidents.investigation.look.question import Labels
from incidents.investigation.look.replicas import Replica
from incidents.investigation.look.signs import Texts, knowledge

logger = logging.getLogger(__name__)

MOST_SERIES = 50_000
# Stand-ins for whatever is not traced or not in the mesh. They would join unrelated services.
_NOBODY = {"", "user", "unknown", "PassthroughCluster", "BlackHoleCluster"}
# What people put around a service's name, to name a proxy's backend or a database's user.
_AFFIX = re.compile(r"^(be|bk|backend|upstream)[-_]|[-_](be|backend|servers|pool|app|user|r[ow])$")
# The labels from which the scraped end's name and place are read.
_OF_THE_TARGET = ("job", "instance")
_OF_THE_PLACE = ("cluster", "env", "environment")


class End(Schema):
    """One end of a call. With none of these, it is the scraped service itself."""

    # Labels with a service's name or address. The first that leads to a service counts.
    labels: Texts = []
    namespace: str = ""
    # It is one of these. With no labels, the only one there is.
    technology: str = ""
    # The label holds a service's own name, also of one that is not scraped.
    names_services: bool = False


class CallSign(Schema):
    # PromQL whose series stand for calls.
    series: str
    caller: End = End()
    callee: End = End()
    # A match of names may be chance.
    guess: bool = False

    @property
    def metric(self) -> str:
        return min(metrics_in(self.series))

    @property
    def query(self) -> str:
        ends = self.caller, self.callee
        own = () if all(end.labels for end in ends) else _OF_THE_TARGET
        by = {
            *_OF_THE_PLACE,
            *own,
            *(name for end in ends for name in (*end.labels, end.namespace)),
        }
        labels = ", ".join(map(quoting.label, sorted(by - {""})))
        return f"topk({MOST_SERIES}, group by ({labels}) ({self.series}))"


class CallSigns(Schema):
    calls: list[CallSign]


@cache
def call_signs() -> list[CallSign]:
    paths = (integration.folder / "calls.yaml" for integration in integrations().values())
    return [
        sign
        for path in paths
        if path.exists()
        for document in yamlfile.load_all(path.read_bytes(), str(path))
        for sign in document.validate(CallSigns).calls
    ]


class _Match(NamedTuple):
    service: ServiceName
    guessed: bool = False


class Directory:
    """The scraped services, by all that another's label may call them."""

    def __init__(self) -> None:
        self._index: dict[tuple[object, ...], set[ServiceName]] = defaultdict(set)

    def add(self, service: ServiceName, replica: Replica) -> None:
        keys: list[tuple[object, ...]] = [
            ("name", service.name),
            ("target", replica.job, replica.instance),
            ("technology", replica.technology),
        ]
        if address := address_in(replica.instance):
            # An exporter's port is not its service's.
            usual = replica.exported and replica.technology
            ports = knowledge()[replica.technology].recognised_by.ports if usual else [address[1]]
            keys += [("address", address[0], port) for port in ports]
            keys += [] if address[0] in LOOPBACK else [("host", address[0])]
        for key in keys:
            self._index[key].add(service)

    def find(self, end: End, labels: Labels, near: Place) -> _Match | None:
        if not end.labels:
            key = ("target", *(labels.get(name, "") for name in _OF_THE_TARGET))
            found = self._only(
                end, near, *(("technology", end.technology) if end.technology else key)
            )
            return found and _Match(found, guessed=bool(end.technology))
        namespace = labels.get(end.namespace, "")[:LONGEST_NAME]
        near = near._replace(namespace=namespace or near.namespace)
        values = [it for name in end.labels if (it := labels.get(name, "")) not in _NOBODY]
        if end.names_services:
            return next((self._named(it[:LONGEST_NAME], near, namespace) for it in values), None)
        matches = [match for value in values for match in self._matches(end, value, near)]
        return min(matches, key=lambda match: match.guessed, default=None)

    def _named(self, name: str, near: Place, namespace: str) -> _Match:
        found = self._only(End(), near, "name", name)
        is_it = found and found.place.fits(Place(namespace=namespace))
        return _Match(found if found and is_it else ServiceName(name, near))

    def _matches(self, end: End, value: str, near: Place) -> Iterator[_Match]:
        host, port = address_in(value) or ("", 0)
        name, namespace, in_cluster = (*host.split("."), "", "")[:3]
        there = near._replace(namespace=namespace) if in_cluster == "svc" else near
        for guessed, place, *key in (
            (False, near, "name", value),
            (False, near, "address", host, port),
            (bool(namespace) and in_cluster != "svc", there, "name", name),
            (True, near, "host", host),
            (True, near, "name", _AFFIX.sub("", value).replace("_", "-")),
        ):
            if found := self._only(end, place, *key):
                yield _Match(found, guessed)

    def _only(self, end: End, near: Place, *key: object) -> ServiceName | None:
        """Of namesakes, the nearest. A call may leave its namespace, but not its environment."""
        found = self._index.get(key, set())
        if end.technology:
            found = found & self._index.get(("technology", end.technology), set())
        for place in (near, near._replace(namespace=""), Place(near.environment)):
            if fitting := [it for it in found if it.place.fits(place)]:
                return fitting[0] if len(fitting) == 1 else None
        return None


def find_calls(
    source: Prometheus,
    metric_names: set[str],
    directory: Directory,
    resource_of: Callable[[Labels], Resource],
    survey: Survey,
) -> None:
    """Adds them to the survey, with the services that only a trace or a mesh names."""
    for sign in (it for it in call_signs() if it.metric in metric_names):
        try:
            series = [sample.labels for sample in source.query(sign.query)]
        except ConnectorError as error:
            # The services are of use without it, and the calls that it showed before are kept.
            logger.warning("The calls in %s could not be read: %s", sign.metric, error)
            continue
        for caller, callee in _ends(sign, series, directory, resource_of):
            call = caller.service, callee.service
            guessed = sign.guess or caller.guessed or callee.guessed
            if call not in survey.calls or (survey.shown[call].guessed and not guessed):
                survey.calls.add(call)
                survey.shown[call] = Shown(sign.metric, guessed)
            for service in call:
                survey.services.setdefault(service, FoundService())


def _ends(
    sign: CallSign,
    series: Sequence[Labels],
    directory: Directory,
    resource_of: Callable[[Labels], Resource],
) -> Iterator[tuple[_Match, _Match]]:
    for labels in series:
        place = resource_of({name: labels[name] for name in _OF_THE_PLACE if name in labels}).place
        scraped = directory.find(End(), labels, place)
        near = scraped.service.place if scraped else place
        caller, callee = (directory.find(end, labels, near) for end in (sign.caller, sign.callee))
        if caller and callee and caller.service != callee.service:
            yield caller, callee
