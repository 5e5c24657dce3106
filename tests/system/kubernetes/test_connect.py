"""`aiops connect --kubeconfig`, and the targets that nobody registers."""

import json
import sys

import pytest
import yaml
from django.db.models import ProtectedError

from aiops.connectors.models import Connection
from aiops.core.errors import RefusedError
from aiops.integrations.kubernetes.read_account import objections
from incidents.catalog.models import Service, Target
from incidents.catalog.resource import Resource
from remediation.actions.base import NotAppliedError
from tests.support.kubernetes import Admin
from tests.support.probing import discovered, observe, prepared
from tests.support.sites import aiops

pytestmark = pytest.mark.xdist_group("kubernetes")


@pytest.fixture
def connect(cluster, tmp_path):
    """Runs the command as the cluster's admin, on an installation with no connection."""
    Connection.objects.all().delete()
    config = yaml.safe_load((cluster.folder / "kubeconfig").read_text())
    config["clusters"][0]["cluster"]["certificate-authority"] = f"{cluster.folder}/apiserver.crt"
    config["contexts"][0]["name"] = "arn:aws:eks:eu-west-1:1:cluster/prod.eu"
    token = config["users"][0]["user"]["token"]

    def run(*options, plugin=False, fails=False):
        if plugin:
            script = f"print({json.dumps({'status': {'token': token}})!r})"
            config["users"][0]["user"] = {
                "exec": {"command": sys.executable, "args": ["-c", script]}
            }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        given = ["--kubeconfig", str(tmp_path / "config"), "-n", cluster.namespace]
        context = ["--context", config["contexts"][0]["name"]]
        return " ".join(aiops("connect", *given, *context, *options, fails=fails).split())

    return run


def test_a_cluster_is_read_with_no_target_and_an_admins_login_is_objected_to(cluster, connect):
    cluster.add_node("one")
    cluster.start("redis", node="one")

    printed = connect()

    assert "as prod-eu" in printed
    assert f"redis ({cluster.namespace}) redis one" in printed
    assert "can change the cluster" in printed
    workload = {"resource": Resource(namespace=cluster.namespace, service="redis")}
    assert observe("kubernetes_workload", workload).values["desired"] == 2
    assert observe("kubernetes_node", {"resource": Resource(node="one")}).values["ready"]
    with pytest.raises(RefusedError, match="no write connection"):
        Target.objects.get(service="redis").writer()


def test_a_plugins_token_is_never_stored_and_our_own_account_can_only_read(cluster, connect):
    cluster.start()
    assert "--create-account" in connect(plugin=True, fails=True)
    assert not Connection.objects.exists()

    assert "Found 1 service" in connect("--create-account", plugin=True)

    assert objections(Connection.objects.get()) == {}
    stored = Connection.objects.get().secrets()
    connect(plugin=True)
    assert Connection.objects.get().secrets() == stored


def test_a_token_that_expires_is_said_to(cluster):
    (objection,) = objections(cluster.reader).values()
    assert "expires at" in objection


def test_namesakes_are_two_services_and_only_the_given_namespace_can_be_changed(cluster):
    other = Admin(cluster.client, cluster.folder, f"{cluster.namespace}-eu")
    other.create("Namespace", other.namespace)
    for admin in cluster, other:
        admin.start(replicas=1)
    cluster.reader.config["namespaces"].append(other.namespace)
    cluster.reader.save()
    cluster.allow_changes()

    discovered()

    assert Service.objects.filter(name="cart").count() == 2
    ours, theirs = (Target.objects.get(namespace=it.namespace) for it in (cluster, other))
    assert (ours.write_connection, theirs.write_connection) == (cluster.writer, None)
    action, attempt = prepared("scale_replicas", ours, add=1)
    ours.write_connection.config["write_namespaces"] = []
    with pytest.raises(NotAppliedError, match="no write connection"):
        action.apply(attempt)


def test_a_discovered_target_gives_way_to_a_declared_one_and_goes_with_its_object(
    cluster, tmp_path
):
    cluster.allow_changes()
    for name in ("cart", "mail", "wiki"):
        cluster.start(name, replicas=0)
    discovered()
    assert "-cart" not in aiops("export")
    name, config = f"{cluster.namespace}-cart", {"name": "cart", "max_replicas": 3}
    declared = {"name": name, "kind": "workload", "namespace": cluster.namespace, "config": config}
    (tmp_path / "site.yaml").write_text(
        yaml.safe_dump({"targets": [declared | {"connection": cluster.reader.name}]})
    )
    aiops("apply", str(tmp_path / "site.yaml"))
    cluster.call("DELETE", "Deployment", "mail")

    discovered()

    rows = Target.objects.values_list("config__name", "discovered", "write_connection")
    assert list(rows) == [("cart", False, None), ("wiki", True, cluster.writer.pk)]
    cluster.writer.delete()
    with pytest.raises(ProtectedError):
        cluster.reader.delete()
    Target.objects.get(name=name).delete()
    cluster.reader.delete()
    assert not Target.objects.exists()
