"""Shipped runbooks on a real API server, from the alert to the plan."""

from datetime import timedelta

import pytest

from aiops.core import clock
from remediation import approvals
from runbooks.versions import install_library
from tests.support.alerts import fire, triage_settings
from tests.support.jobs import run_jobs
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("kubernetes")


@pytest.mark.parametrize(
    ("hours_since_release", "runbook", "change"),
    [
        (0, "bad-rollout", "back to revision 1"),
        (3, "container-out-of-memory", "from 256Mi to 384Mi"),
    ],
)
def test_a_crash_loop_is_blamed_on_the_release_only_if_that_is_recent(
    cluster, source, timeline, hours_since_release, runbook, change
):
    triage_settings(group_wait=timedelta(0))
    install_library()
    cluster.deploy(replicas=1)
    cluster.settle("cart")
    cluster.release("cart", "cart:2")
    timeline.jump(hours=hours_since_release, seconds=5)
    ended = {"reason": "OOMKilled", "exitCode": 137, "finishedAt": clock.now().isoformat()}
    crashing = {
        "name": "app",
        "restartCount": 4,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": ended},
    }
    status = {"containerStatuses": [crashing], "conditions": [{"type": "Ready", "status": "False"}]}
    for pod in cluster.pods("cart"):
        cluster.change("Pod", f"{pod}/status", status=status)
    wait_until(
        lambda: not cluster.get("Deployment", "cart")["status"].get("availableReplicas"),
        "the Deployment to notice",
    )
    labels = {"job": "kube-state-metrics", "namespace": cluster.namespace, "container": "app"}

    alert = fire(source, alertname="KubePodCrashLooping", deployment="cart", **labels)
    run_jobs()

    plan = approvals.pending_request(alert.incident_id).plan
    assert (plan.runbook, change in plan.summary) == (runbook, True)
