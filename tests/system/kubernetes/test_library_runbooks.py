"""Shipped runbooks on a real API server, from a stock alert to the fix. No target is registered."""

import time
from datetime import timedelta

import pytest

from remediation import approvals
from remediation.models import Gate
from tests.support.alerts import fire, triage_settings
from tests.support.fixes import FIXING, execution_of, fresh, set_policy
from tests.support.jobs import run_jobs
from tests.support.kubernetes import container
from tests.support.library import install_shipped
from tests.support.probing import discovered, make_connection
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("kubernetes")

# What the scrape of kube-state-metrics adds under kube-prometheus-stack, where a series lacks it.
SCRAPE = {
    "service": "kps-kube-state-metrics",
    "endpoint": "http",
    "namespace": "monitoring",
    "pod": "kps-kube-state-metrics-6b7c9d5f48-q8z2m",
    "container": "kube-state-metrics",
}
KSM = SCRAPE | {"job": "kube-state-metrics", "instance": "10.1.0.5:8080"}
WAITING = "kube_pod_container_status_waiting_reason"
CRASH_LOOPING = {
    "alert": "KubePodCrashLooping",
    "expr": f'max_over_time({WAITING}{{reason="CrashLoopBackOff", job="kube-state-metrics"}}[5m])'
    " >= 1",
    "labels": {"severity": "warning"},
}


@pytest.fixture
def alerted(cluster, source):
    """Gives the incident of an alert, once it is investigated."""
    triage_settings(group_wait=timedelta(0))
    cluster.allow_changes()
    cluster.add_node("one")

    def investigate(runbooks, **labels):
        install_shipped(*runbooks.split())
        discovered()
        alert = fire(source, **labels)
        run_jobs()
        return fresh(alert.incident)

    return investigate


def plan_of(incident):
    request = approvals.pending_request(incident.pk)
    assert request, (incident.status_reason, [it.account for it in incident.looks.all()])
    return request.plan


def of_pod(cluster, name):
    uid = cluster.get("Pod", name)["metadata"]["uid"]
    return {"namespace": cluster.namespace, "pod": name, "container": "app", "uid": uid}


def of_deployment(cluster):
    about = {"namespace": cluster.namespace, "deployment": "cart"}
    return KSM | about | {"alertname": "KubeDeploymentReplicasMismatch"}


def test_a_crash_loop_after_a_release_is_rolled_back_and_verified_by_the_stock_rule(
    cluster, source, alerted, approver, tmp_path, timeline
):
    def kube_state_metrics(_request):
        # The rule remembers a crash for five minutes, of which the test waits for the last seconds.
        at = round((time.time() - 294) * 1000)
        lines = [
            f'{WAITING}{{namespace="{cluster.namespace}",pod="{pod["metadata"]["name"]}",'
            f'uid="{pod["metadata"]["uid"]}",container="app",reason="{waiting["reason"]}"}} '
            f"1 {at}\n"
            for pod in cluster.get("Pod")["items"]
            for status in pod["status"].get("containerStatuses", [])
            if (waiting := status["state"].get("waiting"))
            and "deletionTimestamp" not in pod["metadata"]
        ]
        return 200, "".join(lines), {"Content-Type": "text/plain; version=0.0.4"}

    cluster.start(replicas=1, node="one")
    cluster.settle("cart")
    (old,) = cluster.pods("cart")
    released = {"template": {"spec": {"containers": [container("cart:2")]}}}
    cluster.change("Deployment", "cart", spec=released)
    wait_until(lambda: len(cluster.pods("cart")) == 2, "the new pod")
    (new,) = set(cluster.pods("cart")) - {old}
    cluster.crash(new, "Error", 1)
    set_policy(longest_watch=timedelta(0), crash_soak=timedelta(0))
    with web_server(kube_state_metrics) as exporter:
        targets = [{"targets": [exporter.address], "labels": SCRAPE}]
        scrape = {"job_name": KSM["job"], "honor_labels": True, "static_configs": targets}
        with running_prometheus(
            tmp_path, rules=[CRASH_LOOPING], interval="500ms", scrape_configs=[scrape]
        ) as url:
            source.prometheus = make_connection("metrics", "prometheus", {"url": url})
            source.save()
            wait_until(lambda: query(url, "ALERTS"), "the alert")
            labels = query(url, "ALERTS")[0]["metric"]
            del labels["__name__"], labels["alertstate"]

            incident = alerted("bad-rollout container-out-of-memory", **labels)

            plan = plan_of(incident)
            assert (incident.service, plan.runbook) == ("cart", "bad-rollout")
            assert "back to revision 1" in plan.summary
            approvals.approve(plan.request.pk, actor=approver)
            run_jobs(*FIXING)
            cluster.settle("cart")
            wait_until(lambda: not query(url, CRASH_LOOPING["expr"]), "the rule to be quiet")
            timeline.jump(seconds=30)
            run_jobs(*FIXING)

    assert fresh(incident).last_event == "verify_passed"
    assert execution_of(incident).gates.get(gate=Gate.METRIC).verdict == "passed"
    template = cluster.get("Deployment", "cart")["spec"]["template"]
    assert template["spec"]["containers"][0]["image"] == "cart:1"


@pytest.mark.parametrize(
    ("released", "change"), [(True, "back to revision 1"), (False, "from 256Mi to 384Mi")]
)
def test_a_lack_of_memory_is_blamed_on_a_release_only_if_it_began_with_one(
    cluster, alerted, released, change
):
    cluster.start(replicas=1, node="one")
    cluster.settle("cart")
    (old,) = pods = cluster.pods("cart")
    if released:
        spec = {"template": {"spec": {"containers": [container("cart:2")]}}}
        cluster.change("Deployment", "cart", spec=spec)
        wait_until(lambda: len(cluster.pods("cart")) == 2, "the new pod")
        pods = set(cluster.pods("cart")) - {old}
    (pod,) = pods
    cluster.crash(pod)
    labels = KSM | of_pod(cluster, pod) | {"reason": "CrashLoopBackOff"}

    incident = alerted(
        "bad-rollout container-out-of-memory", alertname="KubePodCrashLooping", **labels
    )

    assert change in plan_of(incident).summary


def test_a_node_under_pressure_is_cordoned(cluster, alerted):
    conditions = [{"type": kind, "status": "True"} for kind in ("Ready", "DiskPressure")]
    cluster.add_node("two", conditions=conditions)
    labels = KSM | {"node": "two", "condition": "DiskPressure"}

    incident = alerted("node-under-pressure", alertname="KubeNodePressure", **labels)

    assert "Cordon the node two" in plan_of(incident).summary


def test_the_cordoned_node_that_a_workload_needs_is_uncordoned(cluster, alerted):
    cluster.change("Node", "one", spec={"unschedulable": True, "taints": None})
    cluster.start(replicas=1)
    said = "0/1 nodes are available: 1 node(s) were unschedulable."
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    status = {"conditions": [refused | {"message": said}]}
    cluster.change("Pod", f"{cluster.pods('cart')[0]}/status", status=status)

    incident = alerted("nodes-cordoned", **of_deployment(cluster))

    assert plan_of(incident).summary == "Uncordon the node one."


def test_the_pod_that_its_node_cannot_set_up_is_evicted(cluster, alerted):
    cluster.start(node="one")
    cluster.settle("cart")
    pod = cluster.pods("cart")[0]
    creating = {"name": "app", "state": {"waiting": {"reason": "ContainerCreating"}}}
    status = {"containerStatuses": [creating], "conditions": [{"type": "Ready", "status": "False"}]}
    cluster.change("Pod", f"{pod}/status", status=status)
    about = {"kind": "Pod", "name": pod, "namespace": cluster.namespace}
    said = {"reason": "FailedCreatePodSandBox", "message": "failed to reserve sandbox name"}
    cluster.create("Event", "e", involvedObject=about, type="Warning", **said)

    incident = alerted("pod-cannot-be-set-up", **of_deployment(cluster))

    assert f"Evict the pod {pod} " in plan_of(incident).summary


def test_a_workload_that_was_scaled_to_zero_is_scaled_up(cluster, alerted):
    cluster.start(replicas=0)
    cluster.create("Service", "cart", spec={"selector": {"app": "cart"}, "ports": [{"port": 80}]})

    incident = alerted(
        "scaled-to-zero", alertname="CartDown", service="cart", namespace=cluster.namespace
    )

    assert "from 0 to 1 replicas" in plan_of(incident).summary


def test_a_job_that_failed_at_its_deadline_is_run_again(cluster, alerted):
    cluster.fail_job("migrate")
    labels = KSM | {"namespace": cluster.namespace, "job_name": "migrate", "condition": "true"}

    incident = alerted("job-failed", alertname="KubeJobFailed", **labels)

    assert "delete the failed Job migrate" in plan_of(incident).summary


def test_a_claim_that_fills_up_is_grown(cluster, source, alerted, tmp_path):
    cluster.add_claim("data")
    about = {"namespace": cluster.namespace, "persistentvolumeclaim": "data"}
    rules = [
        {"record": f"kubelet_volume_stats_{name}_bytes", "expr": f"vector({it})", "labels": about}
        for name, it in (("available", 2), ("capacity", 100))
    ]
    kubelet = {"job": "kubelet", "service": "kps-kubelet", "node": "one"}
    with running_prometheus(tmp_path, rules=rules) as url:
        source.prometheus = make_connection("metrics", "prometheus", {"url": url})
        source.save()
        wait_until(lambda: query(url, "kubelet_volume_stats_capacity_bytes"), "the series")

        incident = alerted(
            "claim-filling-up", alertname="KubePersistentVolumeFillingUp", **kubelet | about
        )

    assert "from 10Gi to 15Gi" in plan_of(incident).summary
