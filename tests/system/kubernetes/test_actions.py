import pytest

from aiops.core.errors import RefusedError
from aiops.integrations.kubernetes.client import Cluster, open_cluster
from aiops.integrations.kubernetes.objects import read_object
from aiops.integrations.kubernetes.workloads import reconciler
from remediation import approvals
from remediation.actions.base import Effect, NotAppliedError
from tests.support.fixes import FIXING, awaiting_approval, fresh
from tests.support.jobs import run_jobs
from tests.support.probing import prepared
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("kubernetes")


def spec(cluster):
    return cluster.get("Deployment", "cart")["spec"]


def app(cluster):
    return spec(cluster)["template"]["spec"]["containers"][0]


def planned(*steps, verify=()):
    steps = [{"action": action, "target": "cart", "args": args} for action, args in steps]
    return awaiting_approval(*steps, checked=[], verify=verify)


def add_budget(cluster, least):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["cart"]}]}
    cluster.create(
        "PodDisruptionBudget", "cart", spec={"minAvailable": least, "selector": selector}
    )
    wait_until(
        lambda: cluster.get("PodDisruptionBudget", "cart")["status"].get("observedGeneration"),
        "the budget",
    )


def test_an_approved_plan_whose_pods_never_come_up_is_undone(cluster, approver, timeline):
    cluster.deploy()
    incident, request = planned(
        ("set_memory_limit", {"factor": 2}), ("restart_service", {}), ("scale_replicas", {"add": 1})
    )
    assert "from 256Mi to 512Mi" in request.plan.summary
    assert spec(cluster)["replicas"] == 2

    approvals.approve(request.pk, actor=approver)
    run_jobs(*FIXING)
    assert (spec(cluster)["replicas"], app(cluster)["resources"]["limits"]) == (
        3,
        {"memory": "512Mi"},
    )

    timeline.jump(minutes=11)
    run_jobs(*FIXING)
    assert fresh(incident).status == "escalated"
    assert [step.state for step in request.plan.steps.all()] == ["undone", "done", "undone"]
    assert spec(cluster)["replicas"] == 2
    assert app(cluster)["resources"]["limits"] == {"memory": "256Mi"}


def test_a_second_add_or_factor_does_just_what_the_approver_read(cluster, approver):
    cluster.deploy()
    more, double = ("scale_replicas", {"add": 2}), ("set_memory_limit", {"factor": 2})
    _incident, request = planned(double, double, more, more)
    assert "from 512Mi to 1024Mi" in request.plan.summary
    assert "from 4 to 6 replicas" in request.plan.summary

    approvals.approve(request.pk, actor=approver)
    run_jobs(*FIXING)
    limits = app(cluster)["resources"]["limits"]
    assert (spec(cluster)["replicas"], limits) == (6, {"memory": "1Gi"})


def test_two_adds_that_together_pass_the_range_are_not_planned(cluster):
    cluster.deploy()
    incident, request = planned(*[("scale_replicas", {"add": 10})] * 2)
    assert request is None
    assert "not 22" in fresh(incident).status_reason


def test_a_restart_outlasts_pod_churn_and_is_verified_by_its_rollout(cluster, approver, timeline):
    cluster.deploy()
    incident, request = planned(("restart_service", {}))
    cluster.call("DELETE", "Pod", cluster.pods("cart")[0])
    cluster.settle("cart")
    old = set(cluster.pods("cart"))

    approvals.approve(request.pk, actor=approver)
    run_jobs(*FIXING)
    assert fresh(incident).status == "verifying"
    cluster.settle("cart")
    timeline.run_for(*FIXING, minutes=6)

    assert fresh(incident).status == "resolved"
    assert not old & set(cluster.pods("cart"))


def test_each_restart_of_a_plan_replaces_the_pods(cluster, approver):
    cluster.deploy()
    _incident, request = planned(("restart_service", {}), ("restart_service", {}))
    approvals.approve(request.pk, actor=approver)
    run_jobs(*FIXING)

    first, second = (step.after["template"] for step in request.plan.steps.all())
    assert first != second


def test_a_deploy_between_the_plan_and_its_approval_asks_again(cluster, approver):
    cluster.deploy()
    incident, request = planned(("restart_service", {}))
    cluster.release("cart", "cart:2")

    approvals.approve(request.pk, actor=approver)
    run_jobs(*FIXING)

    assert approvals.pending_request(incident.pk).pk != request.pk
    assert "annotations" not in spec(cluster)["template"]["metadata"]


def test_a_rollback_passes_over_restarts_of_the_bad_release(cluster):
    target = cluster.deploy(replicas=1)
    cluster.release("cart", "cart:2")
    restart, attempt = prepared("restart_service", target)
    restart.apply(attempt)
    cluster.settle("cart")

    action, attempt = prepared("rollback_deployment", target)
    action.apply(attempt)
    cluster.settle("cart")

    assert app(cluster)["image"] == "cart:1"
    assert len(cluster.get("ReplicaSet")["items"]) == 3


def test_the_object_shows_whether_a_lost_call_arrived_and_a_replay_changes_nothing(cluster):
    action, attempt = prepared("scale_replicas", cluster.deploy(kind="StatefulSet"), add=1)
    assert action.effect(attempt)[0] is Effect.NOT_APPLIED
    result = action.apply(attempt)
    assert action.effect(attempt) == (Effect.APPLIED, result)
    assert action.undo_effect(attempt, result) is Effect.NOT_APPLIED
    action.undo(attempt, result)
    assert action.undo_effect(attempt, result) is Effect.APPLIED

    with pytest.raises(NotAppliedError):
        action.apply(attempt)
    assert cluster.get("StatefulSet", "cart")["spec"]["replicas"] == 2


def test_the_server_turns_down_a_write_that_someone_overtook_at_the_last_moment(
    cluster, monkeypatch
):
    action, attempt = prepared("scale_replicas", cluster.deploy(), replicas=3)
    patch = Cluster.patch

    def overtaken(*args):
        cluster.change("Deployment", "cart", spec={"replicas": 7})
        return patch(*args)

    monkeypatch.setattr(Cluster, "patch", overtaken)
    with pytest.raises(NotAppliedError):
        action.apply(attempt)
    assert spec(cluster)["replicas"] == 7


def test_an_undo_leaves_what_a_person_has_set_since(cluster):
    action, attempt = prepared("scale_replicas", cluster.deploy(), replicas=3)
    result = action.apply(attempt)
    cluster.change("Deployment", "cart", spec={"replicas": 5})
    with pytest.raises(NotAppliedError, match="Someone else"):
        action.undo(attempt, result)
    assert spec(cluster)["replicas"] == 5


def test_an_autoscaler_is_not_fought(cluster):
    target = cluster.deploy()
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "cart"}
    cluster.create(
        "HorizontalPodAutoscaler", "cpu", spec={"scaleTargetRef": scaled, "maxReplicas": 5}
    )
    with pytest.raises(RefusedError, match=r"HorizontalPodAutoscaler .*/cpu"):
        prepared("scale_replicas", target, add=1)


def test_what_gitops_owns_gets_a_patch_to_commit_and_can_only_be_restarted(cluster):
    target = cluster.deploy(annotations={"argocd.argoproj.io/tracking-id": "shop"})
    first = spec(cluster)["template"]
    secret = {"image": "cart:2", "env": [{"name": "LICENCE", "value": "hunter2"}]}
    released = {"spec": {"containers": [app(cluster) | secret]}}
    cluster.change("Deployment", "cart", spec={"template": released})
    cluster.settle("cart")

    def commit(name, **args):
        with pytest.raises(RefusedError, match="Argo CD") as refused:
            prepared(name, target, **args)
        merge = {"Content-Type": "application/strategic-merge-patch+json"}
        patch = str(refused.value).split("`")[1]
        cluster.call("PATCH", "Deployment", "cart", content=patch, headers=merge)

    commit("rollback_deployment")
    assert spec(cluster)["template"] == first
    cluster.settle("cart")
    commit("scale_replicas", add=1)
    commit("set_memory_limit", factor=2)
    assert (spec(cluster)["replicas"], app(cluster)["resources"]["limits"]) == (
        3,
        {"memory": "512Mi"},
    )
    with pytest.raises(RefusedError, match='"LICENCE", "value": "<revision 2>"'):
        prepared("rollback_deployment", target, to_revision=2)
    action, attempt = prepared("restart_service", target)
    assert "Argo CD" in action.preview(target, attempt.approved).warnings[0]


def test_argo_cds_older_label_counts_only_where_argo_cd_wrote(cluster):
    labels = {"app.kubernetes.io/instance": "shop"}
    target = cluster.deploy(labels=labels)
    prepared("scale_replicas", target, add=1)

    with open_cluster(cluster.reader) as api:
        workload = read_object(api, target)
    workload["metadata"]["managedFields"][0]["manager"] = "argocd-controller"

    assert reconciler(workload) == "Argo CD (shop)"


def test_a_change_out_of_bounds_is_refused_with_its_reason(cluster):
    target = cluster.deploy()
    add_budget(cluster, 2)
    for name, args, reason in [
        ("scale_replicas", {"replicas": 21}, "1 to 20"),
        ("scale_replicas", {"replicas": 1}, "at least 2"),
        ("scale_replicas", {}, "either"),
        ("set_memory_limit", {"limit": "2Gi"}, "4 times"),
        ("set_memory_limit", {"limit": "1Gi", "container": "proxy"}, "containers"),
        ("rollback_deployment", {}, "no earlier revision"),
        ("evict_pod", {"pod": "kube-state-metrics-0"}, "no living pod"),
    ]:
        with pytest.raises(RefusedError, match=reason):
            prepared(name, target, **args)
    cluster.change("Deployment", "cart", spec={"paused": True})
    with pytest.raises(RefusedError, match="paused"):
        prepared("restart_service", target)


def test_an_eviction_yields_to_a_disruption_budget_even_a_late_one(cluster):
    target = cluster.deploy()
    cluster.settle("cart")
    pod = cluster.pods("cart")[0]
    action, attempt = prepared("evict_pod", target, pod=pod)
    add_budget(cluster, 2)

    with pytest.raises(RefusedError, match="allows no disruption"):
        prepared("evict_pod", target, pod=pod)
    with pytest.raises(NotAppliedError, match="disruption budget"):
        action.apply(attempt)
    assert action.effect(attempt)[0] is Effect.NOT_APPLIED

    cluster.call("DELETE", "PodDisruptionBudget", "cart")
    action.apply(attempt)
    assert pod not in cluster.pods("cart")
    assert action.effect(attempt)[0] is Effect.APPLIED


def test_a_new_pod_of_the_same_name_is_not_evicted(cluster):
    action, attempt = prepared("evict_pod", cluster.deploy(kind="StatefulSet"), pod="cart-0")
    cluster.call("DELETE", "Pod", "cart-0")
    wait_until(lambda: cluster.pods("cart"), "its successor")
    with pytest.raises(NotAppliedError, match="gone already"):
        action.apply(attempt)


def test_a_node_is_cordoned_and_uncordoned_but_never_the_last(cluster):
    cluster.add_node("one")
    target = cluster.target("one", "node", node="one")
    with pytest.raises(RefusedError, match="No node but"):
        prepared("cordon_node", target)
    cluster.add_node("two")

    action, attempt = prepared("cordon_node", target)
    result = action.apply(attempt)
    assert cluster.get("Node", "one")["spec"]["unschedulable"]
    action.undo(attempt, result)
    assert "unschedulable" not in cluster.get("Node", "one")["spec"]


def test_the_read_account_can_change_nothing(cluster):
    action, attempt = prepared("scale_replicas", cluster.deploy(), add=1)
    cluster.writer.set_secrets(cluster.reader.secrets())
    with pytest.raises(NotAppliedError, match="403"):
        action.apply(attempt)
