import ssl

import pytest
from django.core.exceptions import ValidationError

from aiops.connectors.health import try_connection
from aiops.core import clock
from aiops.integrations.kubernetes import client as kubernetes
from tests.support.kubernetes import container
from tests.support.probing import make_connection, prepared, probed
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("kubernetes")


@pytest.fixture
def kubelet(cluster):
    def logs(request):
        if "/cart-1/" in request.path:
            return 500, "no answer from the runtime"
        text = "ERROR out of memory" if request.query.get("previous") == "true" else "starting"
        text = "ERROR no such table" if request.path.endswith("/migrate") else text
        return 200, f"{clock.now():%Y-%m-%dT%H:%M:%S}.123456789Z {text}\n"

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cluster.folder / "apiserver.crt", cluster.folder / "apiserver.key")
    with web_server(logs, tls=context) as server:
        cluster.add_node(
            "one",
            addresses=[{"type": "InternalIP", "address": "127.0.0.1"}],
            daemonEndpoints={"kubeletEndpoint": {"Port": server.server_port}},
        )
        yield


def test_a_crash_loop_shows_in_its_own_workload_and_in_no_other(cluster, monkeypatch):
    monkeypatch.setattr(kubernetes, "_PAGE", 1)
    for name in ("cart", "cart-api"):
        cluster.deploy(name)
    pod = cluster.pods("cart-api")[1]
    cluster.crash(pod)
    about = {"kind": "Pod", "name": pod, "namespace": cluster.namespace}
    cluster.create("Event", "e", involvedObject=about, type="Warning", reason="BackOff")

    def seen(target):
        return (
            probed("kubernetes_workload", target=target).values["problems"],
            probed("kubernetes_last_termination", target=target).values["reason"],
            probed("kubernetes_events", target=target).values["reasons"],
        )

    assert seen("cart-api") == ("CrashLoopBackOff", "OOMKilled", "BackOff")
    assert seen("cart") == ("", "", "")


def test_the_logs_from_before_a_crash_are_read(cluster, kubelet):
    cluster.deploy(replicas=1, node="one")
    cluster.crash(cluster.pods("cart")[0])
    evidence = probed("pod_logs", target="cart")
    assert (evidence.error, evidence.values["text"]) == ("", "ERROR out of memory")


def test_an_init_containers_log_is_read_although_another_pods_cannot_be(cluster, kubelet):
    first = [{"name": "migrate", "image": "cart:1"}]
    pod = {"nodeName": "one", "initContainers": first, "containers": [container("cart:1")]}
    labels = {"app": "cart"}
    spec = {"replicas": 2, "podManagementPolicy": "Parallel", "selector": {"matchLabels": labels}}
    template = {"metadata": {"labels": labels}, "spec": pod}
    cluster.create("StatefulSet", "cart", spec=spec | {"template": template})
    cluster.target("cart", "workload", config={"kind": "StatefulSet", "name": "cart"})
    wait_until(lambda: len(cluster.pods("cart")) == 2, "pods")
    failed = {"name": "migrate", "state": {"terminated": {"exitCode": 1}}}
    for name in cluster.pods("cart"):
        cluster.change("Pod", f"{name}/status", status={"initContainerStatuses": [failed]})

    evidence = probed("pod_logs", target="cart")

    assert evidence.values["text"] == "ERROR no such table"
    assert "The logs of cart-1 could not be read" in evidence.summary
    assert probed("pod_logs", target="cart", contains="panic").values["lines"] is None
    assert "HTTP 500" in probed("pod_logs", target="cart", pod="cart-1").error


def test_a_release_counts_as_a_rollout_and_a_restart_does_not(cluster):
    target = cluster.deploy(replicas=1)
    cluster.release("cart", "cart:2")
    action, attempt = prepared("restart_service", target)
    action.apply(attempt)
    cluster.settle("cart")
    values = probed("kubernetes_rollouts", target="cart").values
    assert (values["recent"], values["revision"], values["images"]) == (2, 3, "cart:2")


def test_a_node_under_pressure_says_so(cluster):
    conditions = [
        {"type": "Ready", "status": "Unknown"},
        {"type": "DiskPressure", "status": "True"},
    ]
    cluster.add_node("one", conditions=conditions)
    cluster.target("one", "node", node="one")
    values = probed("kubernetes_node", target="one").values
    assert values == {"ready": False, "schedulable": True, "pressure": "DiskPressure"}


def test_only_the_connections_own_address_authority_and_token_are_used(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.folder / "kubeconfig"))
    config = cluster.reader.config
    assert try_connection(cluster.reader).ok
    with pytest.raises(ValidationError, match="either"):
        make_connection("nowhere", "kubernetes", {}, {})
    assert not try_connection(make_connection("no-token", "kubernetes", config, {})).ok
    untrusting = make_connection("no-ca", "kubernetes", {"url": config["url"]}, {})
    assert "CERTIFICATE_VERIFY_FAILED" in try_connection(untrusting).message
