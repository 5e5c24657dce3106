"""A Kubernetes API server. Objects stay plain JSON, so that no field is lost on a way back."""

import base64
import json
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import quote

import httpx2
from django.utils.translation import gettext as _
from pydantic import Field, model_validator

from aiops.connectors import breaker, deadlines, http_pool
from aiops.connectors.errors import ConnectorError, TooSlowError, UnreachableError
from aiops.connectors.http import HttpConfig, Timeout, explained, parse_json, read_body
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject, Schema
from incidents.evidence.log_templates import Line

if TYPE_CHECKING:
    from lightkube.config.kubeconfig import KubeConfig

MAX_OBJECTS = 200_000
MAX_LOG_BYTES = 1024 * 1024
_MAX_REPLY_BYTES = 128 * 1024 * 1024
_PAGE = 250
_STAMPED = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) ?(.*)")
_LIST_SECONDS = 120
_KINDS = {
    "api/v1": "Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod "
    "ResourceQuota Secret Service ServiceAccount",
    "apis/apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "apis/authorization.k8s.io/v1": "SelfSubjectAccessReview",
    "apis/autoscaling/v2": "HorizontalPodAutoscaler",
    "apis/batch/v1": "CronJob Job",
    "apis/coordination.k8s.io/v1": "Lease",
    "apis/discovery.k8s.io/v1": "EndpointSlice",
    "apis/networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
    "apis/policy/v1": "PodDisruptionBudget",
    "apis/rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding",
    "apis/storage.k8s.io/v1": "StorageClass",
}
_GROUPS = {kind: group for group, kinds in _KINDS.items() for kind in kinds.split()}

ObjectName = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=253)]


class KubernetesConfig(Schema):
    url: str = ""
    ca_certificate: str = ""
    verify_certificate: bool = True
    server_name: str = Field("", description="The name in its certificate, if not the url's.")
    in_cluster: bool = Field(False, description="Use the pod's own service account, and no url.")
    timeout: Timeout = timedelta(seconds=10)
    cluster: str = Field("", max_length=253, description="What alerts call this cluster.")
    environment: str = Field("", max_length=50, description="Of what it runs; by default, any.")
    discover: bool = True
    namespaces: list[ObjectName] = Field([], description="Where to discover; by default, all.")
    team_label: str = "team"
    write_namespaces: list[ObjectName] = Field(
        [], description="Of a write connection: where it may change all that is discovered."
    )
    write_nodes: bool = Field(
        False, description="Of a write connection: whether it may cordon and uncordon any node."
    )

    @model_validator(mode="after")
    def _names_one_server(self) -> Self:
        if self.in_cluster == bool(self.url):
            raise ValueError(_("give either the API server's url or in_cluster: true"))
        if self.url:
            HttpConfig(url=self.url, ca_certificate=self.ca_certificate)
        return self


class KubernetesSecrets(Schema):
    token: str = Field("", pattern=r"^\s*[!-~]*\s*$", description="A service account's.")
    client_certificate: str = Field("", description="In PEM, instead of a token.")
    client_key: str = ""


class ApiError(ConnectorError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    def __init__(
        self,
        name: str,
        client: httpx2.Client,
        seconds: float = 60,
        *,
        writes: bool = False,
        calling: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`seconds` is how long each request may take in all."""
        self._name, self._client, self._seconds, self._writes = name, client, seconds, writes
        self._calling = calling

    def version(self) -> str:
        """Fails without a valid token, although anyone may ask for the version itself."""
        self._send("GET", "api")
        return self._json("GET", "version")["gitVersion"]

    def get(self, kind: str, namespace: str, name: str) -> JsonObject:
        return self._json("GET", _path(kind, namespace, name))

    def each(
        self, kind: str, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> Iterator[JsonObject]:
        """Page by page. Without a namespace, those of the whole cluster."""
        params: JsonObject = {"limit": _PAGE, "labelSelector": labels, "fieldSelector": fields}
        deadline = time.monotonic() + _LIST_SECONDS
        for _page in range(MAX_OBJECTS // _PAGE):
            page = self._json("GET", _path(kind, namespace), params=params)
            yield from (item | {"kind": kind} for item in page["items"])
            params["continue"] = page["metadata"].get("continue")
            if not params["continue"]:
                return
            if time.monotonic() > deadline:
                raise TooSlowError(
                    _("%(name)s did not list its %(kind)ss in %(seconds)s s.")
                    % {"name": self._name, "kind": kind, "seconds": _LIST_SECONDS}
                )
        raise ConnectorError(
            _("%(name)s has over %(max_objects)s %(kind)ss. Name namespaces.")
            % {"name": self._name, "max_objects": MAX_OBJECTS, "kind": kind}
        )

    def patch(self, kind: str, namespace: str, name: str, steps: list[JsonObject]) -> JsonObject:
        """A JSON patch: the server applies all of its steps and tests, or none."""
        return self._json(
            "PATCH",
            _path(kind, namespace, name),
            json=steps,
            params={"fieldManager": "aiops"},
            headers={"Content-Type": "application/json-patch+json"},
        )

    def create(self, thing: JsonObject) -> JsonObject:
        path = _path(thing["kind"], thing["metadata"].get("namespace", ""))
        return self._json("POST", path, json=_versioned(thing), params={"fieldManager": "aiops"})

    def apply(self, thing: JsonObject) -> JsonObject:
        """Makes it, or sets the given fields of the one that is there."""
        metadata = thing["metadata"]
        return self._json(
            "PATCH",
            _path(thing["kind"], metadata.get("namespace", ""), metadata["name"]),
            json=_versioned(thing),
            params={"fieldManager": "aiops", "force": True},
            headers={"Content-Type": "application/apply-patch+yaml"},
        )

    def delete(self, kind: str, namespace: str, name: str, uid: str) -> None:
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        self._send("DELETE", _path(kind, namespace, name), json=options)

    def evict(self, namespace: str, name: str, uid: str) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        self._send("POST", f"{_path('Pod', namespace, name)}/eviction", json=eviction)

    def log(self, namespace: str, pod: str, **params: Any) -> list[Line]:
        """Of a long one, the end. The server's own `limitBytes` would keep the beginning."""
        path, params = f"{_path('Pod', namespace, pod)}/log", params | {"timestamps": True}
        text, _status = self._send("GET", path, last_bytes=MAX_LOG_BYTES, params=params)
        return [_dated(line) for line in text.removesuffix("\n").split("\n")]

    def _json(self, method: str, path: str, **content: Any) -> Any:
        return parse_json(*self._send(method, path, **content))

    def _send(self, method: str, path: str, last_bytes: int = 0, **content: Any) -> tuple[str, int]:
        # A read connection may hold an admin's credentials, so the server would not refuse.
        if method != "GET" and not self._writes:
            raise ConnectorError(
                _("%(name)s is a read connection, so it changes nothing.") % {"name": self._name}
            )
        with self._calling():
            return self._exchange(method, path, last_bytes, content)

    def _exchange(
        self, method: str, path: str, last_bytes: int, content: JsonObject
    ) -> tuple[str, int]:
        with (
            explained(self._name, self._client.base_url, self._seconds),
            deadlines.deadline(self._seconds),
            self._client.stream(method, path, **content) as response,
        ):
            chunks = response.iter_bytes()
            body = (
                _last_lines(chunks, last_bytes)
                if last_bytes
                else read_body(chunks, _MAX_REPLY_BYTES)
            )
        text, status = body.decode(errors="replace"), response.status_code
        if not response.is_success:
            raise ApiError(
                _("%(name)s answered HTTP %(status)s: %(cause)s")
                % {"name": self._name, "status": status, "cause": _cause(text)},
                status,
            )
        return text, status


@contextmanager
def open_cluster(connection: Connection, *, connecting: bool = False) -> Iterator[Cluster]:
    """Only a write connection sends more than GET, and a user's own login while `connecting`."""
    from lightkube.config import client_adapter

    config = KubernetesConfig.model_validate(connection.config)
    context = _kubeconfig(config, KubernetesSecrets.model_validate(connection.secrets())).get()
    assert context
    limits = client_adapter.ConnectionParams(trust_env=False)
    try:
        client = http_pool.keeping_deadlines(client_adapter.Client(context, limits))
    except ssl.SSLError as error:
        why = _("The certificates or the key of %(name)s cannot be used: %(error)s")
        raise ConnectorError(why % {"name": connection.name, "error": error}) from None
    if config.server_name:
        named = {"sni_hostname": config.server_name}
        client.event_hooks["request"].append(lambda request: request.extensions.update(named))
    writes = connecting or connection.access == Connection.Access.WRITE
    seconds = config.timeout.total_seconds()
    calling = partial(breaker.calling, connection, seconds)
    with client:
        yield Cluster(connection.name, client, seconds, writes=writes, calling=calling)


def _kubeconfig(config: KubernetesConfig, secrets: KubernetesSecrets) -> "KubeConfig":
    """Made from the connection alone: a kubeconfig that lies about may be an admin's."""
    from lightkube import ConfigError
    from lightkube.config import models
    from lightkube.config.kubeconfig import KubeConfig

    if config.in_cluster:
        try:
            return KubeConfig.from_service_account()
        except (ConfigError, KeyError) as error:
            raise UnreachableError(
                _("This is no pod with a service account: %(error)s") % {"error": error}
            ) from None

    def encoded(pem: str) -> str | None:
        return base64.b64encode(pem.encode()).decode() or None

    return KubeConfig.from_one(
        cluster=models.Cluster(
            server=config.url.strip(),
            certificate_auth_data=encoded(config.ca_certificate),
            insecure=not config.verify_certificate,
        ),
        user=models.User(
            token=secrets.token.strip() or None,
            client_cert_data=encoded(secrets.client_certificate),
            client_key_data=encoded(secrets.client_key),
        ),
    )


def plural(kind: str) -> str:
    """As paths and roles name it."""
    return re.sub("(?<=s)s$", "es", re.sub("ys$", "ies", f"{kind.lower()}s"))


def _last_lines(chunks: Iterator[bytes], most_bytes: int) -> bytearray:
    kept, cut = bytearray(), False
    for chunk in chunks:
        kept += chunk
        cut |= len(kept) > most_bytes
        del kept[:-most_bytes]
    # Half a line may hold half a secret, which would not be recognised.
    return kept.partition(b"\n")[2] if cut else kept


def _dated(line: str) -> Line:
    stamped = _STAMPED.match(line)
    return (datetime.fromisoformat(stamped[1]).timestamp(), stamped[2]) if stamped else (None, line)


def _path(kind: str, namespace: str, name: str = "") -> str:
    within = ["namespaces", namespace] if namespace else []
    parts = [*within, plural(kind), *([name] if name else [])]
    return "/".join([_GROUPS[kind], *(quote(part, safe="") for part in parts)])


def _versioned(thing: JsonObject) -> JsonObject:
    return {"apiVersion": _GROUPS[thing["kind"]].partition("/")[2]} | thing


def _cause(text: str) -> str:
    try:
        return json.loads(text)["message"][:500]
    except (ValueError, KeyError, TypeError):
        return text[:200]


def _test(connection: Connection) -> str:
    with open_cluster(connection) as cluster:
        return _("Kubernetes %(version)s answers.") % {"version": cluster.version()}


KIND = ConnectionKind("kubernetes", KubernetesConfig, KubernetesSecrets, _test)
