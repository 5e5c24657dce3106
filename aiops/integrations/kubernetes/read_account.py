"""Makes the account aiops-read of deploy/kubernetes-roles.yaml, and judges other credentials."""

import base64
import json
import time
from contextlib import suppress
from datetime import UTC, datetime

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.client import ApiError, Cluster, KubernetesConfig, open_cluster
from aiops.integrations.kubernetes.workloads import dig

NAMESPACE, NAME = "aiops", "aiops-read"
# By API group and verbs. A test keeps these, the file and the chart equal.
RULES = [
    {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
    for group, verbs, resources in [
        ("", "get list", "nodes persistentvolumeclaims pods"),
        ("", "list", "events limitranges namespaces persistentvolumes"),
        ("", "list", "resourcequotas serviceaccounts services"),
        ("", "get", "pods/log"),
        ("apps", "get list", "deployments statefulsets daemonsets"),
        ("apps", "list", "replicasets controllerrevisions"),
        ("autoscaling", "list", "horizontalpodautoscalers"),
        ("batch", "get list", "cronjobs jobs"),
        ("coordination.k8s.io", "list", "leases"),
        ("discovery.k8s.io", "list", "endpointslices"),
        ("networking.k8s.io", "list", "ingressclasses ingresses networkpolicies"),
        ("storage.k8s.io", "list", "storageclasses"),
        ("policy", "list", "poddisruptionbudgets"),
    ]
]
_TOKEN_SECONDS = 30
_NEEDLESS = [("get", "", "secrets"), ("patch", "apps", "deployments"), ("create", "", "pods")]


def make_account(connection: Connection) -> dict[str, str]:
    """Safe to run again. The token is a Secret's, since clouds cut a requested one to a day."""
    named = {"name": NAME, "namespace": NAMESPACE}
    of_account = {"kubernetes.io/service-account.name": NAME}
    token = {"name": f"{NAME}-token", "namespace": NAMESPACE, "annotations": of_account}
    things: list[JsonObject] = [
        {"kind": "Namespace", "metadata": {"name": NAMESPACE}},
        {"kind": "ServiceAccount", "metadata": named},
        {"kind": "ClusterRole", "metadata": {"name": NAME}, "rules": RULES},
        {
            "kind": "ClusterRoleBinding",
            "metadata": {"name": NAME},
            "roleRef": {
                "apiGroup": "rbac.authorization.k8s.io",
                "kind": "ClusterRole",
                "name": NAME,
            },
            "subjects": [{"kind": "ServiceAccount", **named}],
        },
        {"kind": "Secret", "metadata": token, "type": "kubernetes.io/service-account-token"},
    ]
    with open_cluster(connection, connecting=True) as cluster:
        for thing in things:
            cluster.apply(thing)
        deadline = time.monotonic() + _TOKEN_SECONDS
        while time.monotonic() < deadline:
            if issued := dig(cluster.get("Secret", NAMESPACE, f"{NAME}-token"), "data", "token"):
                return {"token": base64.b64decode(issued).decode()}
            time.sleep(0.2)
    raise ConnectorError(
        _("The cluster has issued no token for %(name)s. Does its controller manager run?")
        % {"name": NAME}
    )


def objections(connection: Connection) -> dict[str, str]:
    namespaces = KubernetesConfig.model_validate(connection.config).namespaces or [""]
    found = {}
    try:
        with open_cluster(connection, connecting=True) as cluster:
            if any(_may(cluster, where, *it) for where in namespaces for it in _NEEDLESS):
                found["rights"] = _("These credentials can change the cluster or read its Secrets.")
    except ApiError:
        # As behind a proxy that passes only GET.
        found["unknown rights"] = _("The cluster does not say what these credentials can do.")
    if end := _expiry(connection.secrets().get("token", "")):
        time_of_day = f"{end:%Y-%m-%d %H:%M} UTC"
        found["expiry"] = _("Their token expires at %(time)s.") % {"time": time_of_day}
    return found


def _may(cluster: Cluster, namespace: str, verb: str, group: str, resource: str) -> bool:
    asked = {"namespace": namespace, "verb": verb, "group": group, "resource": resource}
    review = {"kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": asked}}
    return cluster.create(review | {"metadata": {}})["status"]["allowed"]


def _expiry(token: str) -> datetime | None:
    """Only a JSON web token shows it."""
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return datetime.fromtimestamp(claims["exp"], UTC)
    return None
