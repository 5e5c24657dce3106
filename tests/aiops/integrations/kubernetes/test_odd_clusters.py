"""Clusters that are well, though they do not look like a tutorial's."""

import pytest

from tests.support.cluster_objects import Shop, ago, crashing, running, waiting

CALLS_CART = {"CART_ADDR": "cart:8080"}
PROBED = {"readinessProbe": {"tcpSocket": {"port": 8080}}}
CLUSTERS = []


def well(build):
    CLUSTERS.append(build)
    return build


@well
def an_operators_own_pods(shop):
    for role in ("primary", "replica"):
        shop.pod(role, shop.custom("Cluster", "db"), shop.template(cluster="db", role=role))
        shop.service(f"db-{role}", 8080, selector={"cluster": "db", "role": role})


@well
def a_rollout_that_has_taken_over_from_its_deployment(shop):
    shop.scale_to_zero(shop.app("cart"))
    template = shop.template(app="cart")
    spec = {"replicas": 1, "template": template}
    replicas = shop.add("ReplicaSet", "cart-a", owner=shop.custom("Rollout", "cart"), spec=spec)
    shop.pod("cart-a-x", replicas, template)
    shop.app("front", env=CALLS_CART)


@well
def a_native_sidecar_and_a_finished_init_container(shop):
    first = [
        {"name": "proxy", "image": "x", "restartPolicy": "Always"},
        {"name": "i", "image": "x"},
    ]
    pod = shop.app("cart", spec={"initContainers": first})
    done = {"name": "i", "ready": True, "state": {"terminated": {"exitCode": 0}}}
    pod["status"]["initContainerStatuses"] = [running() | {"name": "proxy"}, done]


@well
def a_service_for_a_native_sidecars_port(shop):
    proxy = {"name": "proxy", "image": "x", "restartPolicy": "Always"}
    proxy["ports"] = [{"containerPort": 8443, "name": "https"}]
    shop.app("cart", spec={"initContainers": [proxy]}, service={"targetPort": "https"}, **PROBED)


@well
def a_meshs_injected_proxy(shop):
    pod = shop.app("cart")
    proxy = {"name": "istio-proxy", "image": "x", "ports": [{"containerPort": 15090}]}
    pod["spec"]["containers"] = [*pod["spec"]["containers"], proxy]
    pod["status"]["containerStatuses"].append(running() | {"name": "istio-proxy"})
    shop.service("cart-stats", 15090, selector={"app": "cart"})


@well
def an_alias_that_still_has_a_selector(shop):
    spec = {"type": "ExternalName", "externalName": "cart.example.com", "selector": {"app": "x"}}
    shop.add("Service", "cart", spec=spec)
    shop.app("front", env=CALLS_CART)


@well
def a_service_with_endpoints_written_by_hand(shop):
    shop.by_hand("cart", {"addresses": ["192.0.2.1"]})
    shop.app("front", env=CALLS_CART)


@well
def a_job_whose_second_try_is_running(shop):
    template = shop.template(job="export")
    template["spec"]["restartPolicy"] = "Never"
    job = shop.add("Job", "export", spec={"template": template})
    ended = {"ready": False, "state": crashing()["lastState"]}
    shop.pod("export-a", job, template, ended)["status"]["phase"] = "Failed"
    shop.pod("export-b", job, template, running(since=50), age=50)


@well
def a_suspended_job_under_a_full_quota(shop):
    shop.add("Job", "export", spec={"template": shop.template(job="export"), "suspend": True})
    shop.add("ResourceQuota", "none", spec={"hard": {"pods": "0"}})


@well
def a_rolling_update_of_a_slow_starter(shop):
    shop.app("cart", age=9e4, **PROBED)
    pod = shop.revise(
        shop.find("Deployment", "cart"), 2, running(ready=False, since=45), age=50, image="cart:2"
    )
    shop.event(pod, "Unhealthy", "Readiness probe failed: connect: connection refused", count=4)


@well
def a_drain(shop):
    shop.nodes["node-1"]["spec"]["unschedulable"] = True
    shop.app("cart")["metadata"]["deletionTimestamp"] = ago(-20)
    replicas = shop.find("ReplicaSet", "cart-1")
    template = replicas["spec"]["template"]
    shop.pod("cart-1-y", replicas, template, waiting("ContainerCreating"), age=5, node="node-2")


@well
def a_volume_that_follows_its_pod_to_another_node(shop):
    pod = shop.app("db", waiting("ContainerCreating"), age=10)
    shop.event(pod, "FailedAttachVolume", 'Multi-Attach error for volume "pvc-1"', count=1, last=9)


@well
def a_setting_that_has_changed_and_only_looks_like_an_address(shop):
    shop.recorded.objects.remove(shop.app("cart", env={"LOG_TARGET": "stdout"}))
    shop.revise(shop.find("Deployment", "cart"), 2, env=[{"name": "LOG_TARGET", "value": "stderr"}])


@well
def a_spot_node_that_is_being_taken_away(shop):
    node = shop.nodes["node-2"]
    node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    node["status"]["conditions"][0]["lastTransitionTime"] = ago(30)
    node["spec"]["taints"] = [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]
    agent = shop.add("DaemonSet", "agent", spec={"template": shop.template(app="agent")})
    shop.pod("agent-x", agent, shop.template(app="agent"), running(ready=False), node="node-2")


@well
def a_node_that_is_joining(shop):
    conditions = [{"type": "Ready", "status": "False", "message": "cni plugin not initialized"}]
    shop.add("Node", "node-3", None, age=20, status={"conditions": conditions})
    shop.app("agent", waiting("ContainerCreating"), node="node-3", age=15)


@well
def a_pod_for_which_the_autoscaler_is_adding_a_node(shop):
    pod = shop.pending("cart", "0/2 nodes are available: 2 Insufficient cpu.", age=40)
    shop.event(pod, "TriggeredScaleUp", "pod triggered scale-up: [{pool 2->3 (max: 9)}]")


@well
def a_pod_whose_volume_is_being_made(shop):
    shop.add("StorageClass", "disk", None, provisioner="ebs.csi.aws.com")
    claim = shop.add("PersistentVolumeClaim", "data", age=4, spec={"storageClassName": "disk"})
    shop.event(claim, "ExternalProvisioning", "Waiting for a volume to be created", last=2)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    said = "0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims."
    shop.pending("db", said, age=4, spec={"volumes": volumes})


@well
def a_pod_that_keeps_room_for_others(shop):
    shop.pending("spare", "0/2 nodes are available: 2 Insufficient cpu.", spec={"priority": -10})


@well
def a_pod_that_a_queue_has_just_gated(shop):
    shop.pending("train", "", age=30, spec={"schedulingGates": [{"name": "kueue.x-k8s.io/a"}]})


@well
def keda_at_zero(shop):
    shop.scale_to_zero(shop.app("cart"))
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "cart"}, "maxReplicas": 4}
    shop.add("HorizontalPodAutoscaler", "cart", owner=shop.custom("ScaledObject", "c"), spec=spec)


@well
def knative_at_zero(shop):
    shop.scale_to_zero(shop.app("cart"))
    owner = {"kind": "Revision", "name": "cart-00001", "controller": True}
    shop.find("Deployment", "cart")["metadata"]["ownerReferences"] = [owner]


@well
def a_service_for_each_pod_of_a_stateful_set_and_one_to_spare(shop):
    template, key = shop.template(app="db"), "statefulset.kubernetes.io/pod-name"
    db = shop.add("StatefulSet", "db", spec={"replicas": 1, "template": template})
    shop.pod("db-0", db, shop.template(app="db", **{key: "db-0"}))
    for name in ("db-0", "db-1"):
        shop.service(name, 8080, selector={"app": "db", key: name})


@well
def the_idle_half_of_a_blue_green_pair(shop):
    for name, colour in (("cart", "blue"), ("cart-green", "green")):
        shop.app(name, service=False)["metadata"]["labels"].update(app="cart", colour=colour)
    shop.service("cart", 8080, selector={"app": "cart", "colour": "green"})


@well
def services_for_a_control_plane_that_the_provider_hides(shop):
    shop.app("konnectivity-agent", namespace="kube-system", service=False)
    selector = {"component": "kube-controller-manager"}
    service = shop.service("monitoring-kcm", 10257, namespace="kube-system", selector=selector)
    service["spec"]["clusterIP"] = "None"


@well
def a_daemon_set_for_windows_nodes_of_which_there_are_none(shop):
    shop.add("DaemonSet", "agent", spec={"template": shop.template(app="agent")})
    shop.service("agent", 8080)


@well
def a_dns_cache_on_each_node(shop):
    shop.app("cart")
    config = {"nameservers": ["169.254.20.10"], "searches": ["shop.svc.cluster.local"]}
    shop.app("front", env=CALLS_CART, spec={"dnsPolicy": "None", "dnsConfig": config})


@well
def objects_without_their_optional_fields(shop):
    shop.app("cart", ports=[])["spec"]["containers"][0].pop("env")
    shop.add("CronJob", "idle", spec={"jobTemplate": {"spec": {"template": shop.template()}}})
    for kind in ("ResourceQuota", "PodDisruptionBudget", "Ingress", "NetworkPolicy", "Service"):
        del shop.add(kind, "bare")["spec"]
    del shop.add("Lease", "kube-scheduler", "kube-system")["spec"]


@well
def the_record_of_a_workload_that_is_gone(shop):
    spec = {"replicas": 0, "template": shop.template(app="old")}
    shop.add("ReplicaSet", "old-1", owner=shop.custom("Deployment", "old"), spec=spec)
    shop.add("Job", "old-2", owner=shop.custom("CronJob", "old"), spec=spec)


@well
def a_server_that_names_itself_before_it_has_a_service(shop):
    shop.app("worker", service=False, env={"WORKER_HOST": "worker"})


@pytest.mark.parametrize("build", CLUSTERS)
def test_it_has_no_cause(build):
    build(shop := Shop())

    assert (shop.report().causes, shop.report().unread) == ([], [])
