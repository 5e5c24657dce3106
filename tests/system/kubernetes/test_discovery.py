import pytest

from incidents.catalog.models import Change, Host, Service, Team
from incidents.catalog.target_identity import read_identity
from tests.support.probing import discovered, prepared

pytestmark = pytest.mark.xdist_group("kubernetes")


def add_node(cluster, name, address):
    cluster.add_node(name, addresses=[{"type": "InternalIP", "address": address}])


def test_services_nodes_placements_and_owners_are_found(cluster):
    team = Team.objects.create(name="Payments")
    add_node(cluster, "one", "127.0.0.11")
    cluster.deploy("cart", node="one", labels={"team": "payments"})
    target = cluster.deploy("pg", kind="StatefulSet", node="one")
    target.service = "orders-db"
    target.save()

    topology = discovered()

    assert topology.placements == {("cart", "one"), ("orders-db", "one")}
    assert topology.host_aliases == {"127.0.0.11": "one"}
    assert Service.objects.get(name="cart").team == team


def test_what_a_person_declared_outlives_what_the_cluster_says(cluster):
    Team.objects.create(name="payments")
    cart = Service.objects.create(name="cart", team=Team.objects.create(name="shop"))
    cart.hosts.add(Host.objects.create(name="one", aliases=["rack-1"]))
    add_node(cluster, "one", "127.0.0.11")
    add_node(cluster, "two", "127.0.0.12")
    cluster.deploy("cart", node="two", labels={"team": "payments"})
    assert discovered().hosts_of["cart"] == {"one", "two"}

    cluster.call("DELETE", "Node", "two")
    add_node(cluster, "three", "127.0.0.12")
    topology = discovered()

    assert topology.hosts_of["cart"] == {"one"}
    assert topology.host_aliases == {"rack-1": "one", "127.0.0.11": "one", "127.0.0.12": "three"}
    assert Service.objects.get().team.name == "shop"


def test_each_rollout_becomes_one_change_and_so_does_a_rollback(cluster):
    target = cluster.deploy(replicas=1)
    cluster.release("cart", "cart:2")
    discovered()
    for name in ("restart_service", "rollback_deployment"):
        action, attempt = prepared(name, target)
        action.apply(attempt)
        cluster.settle("cart")
        discovered()

    changes = Change.objects.filter(service="cart").order_by("key")
    assert [(change.kind, change.summary.partition(": ")[2]) for change in changes] == [
        ("deploy", "cart:1"),
        ("deploy", "cart:1 → cart:2"),
        ("restart", "restarted"),
        ("deploy", "cart:2 → cart:1"),
    ]


def test_a_workload_is_a_service_of_its_namespace_and_is_recognised_by_its_uid(cluster):
    target = cluster.deploy("cart")
    discovered()

    service = Service.objects.get(name="cart")
    assert (service.namespace, service.found_by) == (cluster.namespace, cluster.reader)
    uid = cluster.get("Deployment", "cart")["metadata"]["uid"]
    assert f"kubernetes/{uid}/" in read_identity(target)
