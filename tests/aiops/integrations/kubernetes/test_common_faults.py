"""Faults that operators meet. Each builds its cluster, and gives whom to blame and for what."""

import pytest

from tests.support.cluster_objects import Shop, ago, crashing, running, waiting

CALLS_CART = {"CART_ADDR": "cart:8080"}
NO_NODE = "0/2 nodes are available: "
FAULTS = []


def blames(component, failure_mode):
    return lambda build: FAULTS.append((build, component, failure_mode))


def refused(shop, message):
    shop.recorded.objects.remove(shop.app("cart"))
    shop.event(shop.find("ReplicaSet", "cart-1"), "FailedCreate", f"Error creating: {message}")


@blames("policy", "crash loop")
def a_webhook_that_is_down(shop):
    shop.app("policy", crashing())
    refused(
        shop, 'failed calling webhook "v.example.com": Post "https://policy.shop.svc:443/": EOF'
    )


@blames("cart", "service account missing")
def no_account(shop):
    refused(shop, 'error looking up service account shop/a: serviceaccount "a" not found')


@blames("cart", "pod class missing")
def no_priority_class(shop):
    refused(shop, 'pods "cart-" is forbidden: no PriorityClass with name high was found')


@blames("cart", "volume out of reach")
def a_volume_in_another_zone(shop):
    shop.pending("cart", f"{NO_NODE}2 node(s) had volume node affinity conflict.")


@blames("cart", "no node has room")
def no_gpu(shop):
    gpu = {"requests": {"nvidia.com/gpu": "1"}}
    shop.pending("cart", f"{NO_NODE}2 Insufficient nvidia.com/gpu.", resources=gpu)


@blames("cart", "no node has room")
def an_autoscaler_whose_node_never_comes(shop):
    pod = shop.pending("cart", f"{NO_NODE}2 Insufficient cpu.", age=1500)
    shop.event(pod, "TriggeredScaleUp", "pod triggered scale-up: [{pool 2->3 (max: 9)}]")


@blames("cart", "crash loop")
def an_init_container_that_crashes(shop):
    first = [{"name": "migrate", "image": "x"}]
    pod = shop.app("cart", waiting("PodInitializing"), spec={"initContainers": first})
    pod["status"]["initContainerStatuses"] = [crashing() | {"name": "migrate"}]


@blames("cart", "container does not start")
def a_pod_with_an_init_container_that_never_begins(shop):
    first = [{"name": "migrate", "image": "x"}]
    pod = shop.app("cart", waiting("PodInitializing"), spec={"initContainers": first})
    pod["status"]["initContainerStatuses"] = [waiting("PodInitializing") | {"name": "migrate"}]


@blames("cart", "image not found")
def a_failed_pull_after_a_slow_mount(shop):
    pod = shop.app("cart", waiting("ErrImagePull", "manifest unknown"))
    shop.event(pod, "FailedMount", "failed to sync configmap cache: timed out waiting")


@blames("cart", "crash loop")
def a_rollouts_pod_that_crashes(shop):
    template = shop.template(app="cart")
    spec = {"replicas": 1, "template": template}
    replicas = shop.add("ReplicaSet", "cart-a", owner=shop.custom("Rollout", "cart"), spec=spec)
    shop.pod("cart-a-x", replicas, template, crashing())


@blames("cart", "service account missing")
def a_rollout_whose_pods_are_refused(shop):
    spec = {"replicas": 1, "template": shop.template(app="cart")}
    replicas = shop.add("ReplicaSet", "cart-a", owner=shop.custom("Rollout", "cart"), spec=spec)
    shop.event(replicas, "FailedCreate", 'serviceaccount "a" not found')


@blames("cart", "pod does not end")
def a_finalizer(shop):
    shop.app("cart")["metadata"] |= {"deletionTimestamp": ago(900), "finalizers": ["a/b"]}


@blames("cart", "readiness gate closed")
def a_load_balancers_gate(shop):
    pod = shop.app("cart", spec={"readinessGates": [{"conditionType": "target-health"}]})
    pod["status"]["conditions"] = []


@blames("cart", "evicted for its own storage")
def a_full_empty_dir(shop):
    said = 'Usage of EmptyDir volume "tmp" exceeds the limit "1Gi".'
    shop.app("cart")["status"] = {"phase": "Failed", "reason": "Evicted", "message": said}


@blames("node-1", "node disk pressure")
def a_full_node(shop):
    shop.nodes["node-1"]["status"]["conditions"].append({"type": "DiskPressure", "status": "True"})
    said = "The node was low on resource: ephemeral-storage."
    shop.app("cart")["status"] = {"phase": "Failed", "reason": "Evicted", "message": said}


@blames("cart", "service has no pods")
def a_service_whose_endpoints_nobody_wrote(shop):
    shop.by_hand("cart")
    shop.app("front", env=CALLS_CART)


@blames("cart", "service has no pods")
def a_service_whose_only_endpoint_is_not_ready(shop):
    shop.by_hand("cart", {"addresses": ["192.0.2.1"], "conditions": {"ready": False}})
    shop.app("front", env=CALLS_CART)


@blames("front", "blocked by a network policy")
def a_default_deny_that_forgot_dns(shop):
    shop.add("NetworkPolicy", "deny", spec={"podSelector": {}, "policyTypes": ["Egress"]})
    shop.logs(shop.app("front", crashing()), "ERROR dial tcp: lookup cart: i/o timeout")


@blames("front", "wrong address")
def a_misspelt_host_that_does_not_resolve(shop):
    shop.app("cart")
    pod = shop.app("front", crashing(), env={"CART_ADDR": "carts:8080"})
    shop.logs(pod, "ERROR dial tcp: lookup carts on 10.96.0.10:53: no such host")


@blames("front", "host alias hides a service")
def a_host_alias_that_hides_a_service(shop):
    shop.app("cart")
    aliases = {"hostAliases": [{"ip": "192.0.2.1", "hostnames": ["cart"]}]}
    pod = shop.app("front", crashing(), env=CALLS_CART, spec=aliases)
    shop.logs(pod, "ERROR dial tcp 192.0.2.1:8080: connect: connection refused")


@blames("front", "wrong DNS policy")
def a_resolver_of_its_own_and_addresses_in_a_secret(shop):
    own = {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.1"]}}
    shop.app("db", image="mysql:8", port=3306)
    said = "com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure"
    shop.logs(shop.app("front", crashing(), spec=own), said)


@blames("front", "wrong DNS policy")
def a_silent_crash_of_the_only_workload_with_its_nodes_resolver(shop):
    shop.app("cart")
    shop.app("mailer")
    shop.app("front", crashing(), spec={"dnsPolicy": "Default"})


@blames("cart", "service missing")
def a_deleted_service_whose_caller_cannot_resolve_it(shop):
    shop.app("cart", service=False)
    pod = shop.app("front", crashing(), env=CALLS_CART)
    shop.logs(pod, "ERROR dial tcp: lookup cart on 10.96.0.10:53: server misbehaving")


@blames("cart", "registry does not resolve")
def a_lookup_of_the_registry_that_times_out(shop):
    shop.app("cart", waiting("ErrImagePull", "dial tcp: lookup reg.example.com: i/o timeout"))


@blames("cart", "probe asks the wrong port")
def a_probe_that_names_no_port(shop):
    pod = shop.app("cart", running(ready=False), readinessProbe={"httpGet": {"port": "web"}})
    shop.event(pod, "Unhealthy", 'Readiness probe errored: strconv.Atoi: parsing "web"')


@blames("cart", "not ready")
def a_probe_of_an_undeclared_port_that_has_not_come_up(shop):
    probe = {"httpGet": {"port": 9000}}
    pod = shop.app("cart", running(ready=False), readinessProbe=probe)
    shop.event(pod, "Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503")


@blames("cart", "killed by its probe")
def a_hang_after_hours_under_a_strict_probe(shop):
    probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 3}
    pod = shop.app("cart", crashing(137, lived=9000), livenessProbe=probe)
    shop.event(pod, "Unhealthy", "Liveness probe failed: connect: connection refused")
    shop.event(pod, "Killing", "Container app failed liveness probe, will be restarted")


@blames("cart", "killed by its probe")
def a_probe_that_is_rate_limited(shop):
    pod = shop.app("cart", crashing(143), livenessProbe={"httpGet": {"port": 8080, "path": "/"}})
    shop.event(pod, "Unhealthy", "Liveness probe failed: HTTP probe failed with statuscode: 429")
    shop.event(pod, "Killing", "Container app failed liveness probe, will be restarted")


@blames("export", "crash loop")
def a_job_that_fails_each_try(shop):
    template = shop.template(job="export")
    template["spec"]["restartPolicy"] = "Never"
    job = shop.add("Job", "export", spec={"template": template})
    for name in "abc":
        ended = {"ready": False, "state": crashing()["lastState"]}
        shop.pod(f"export-{name}", job, template, ended)["status"]["phase"] = "Failed"


@blames("cart", "pods not made")
def a_stateful_set_that_lacks_a_pod_and_says_nothing(shop):
    spec = {"replicas": 2, "template": shop.template(app="cart")}
    cart = shop.add("StatefulSet", "cart", spec=spec, status={"observedGeneration": 1})
    shop.pod("cart-0", cart, spec["template"])


@blames("node-2", "node down")
def a_node_that_the_autoscaler_fails_to_take_away(shop):
    node = shop.nodes["node-2"]
    node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    node["status"]["conditions"][0]["lastTransitionTime"] = ago(3000)
    node["spec"]["taints"] = [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]
    shop.app("cart", node="node-2")


@blames("cart", "container out of memory")
def beside_an_object_that_no_rule_expects(shop):
    shop.app("odd", crashing())["status"]["containerStatuses"][0]["restartCount"] = "many"
    shop.add("HorizontalPodAutoscaler", "odd")
    shop.add("Ingress", "odd", spec={"rules": [{"http": {"paths": [{}]}}]})
    shop.app("cart", crashing(137, "OOMKilled"), resources={"limits": {"memory": "1Mi"}})
    (unread,) = shop.report().unread
    assert "Deployment shop/odd" in unread and "Ingress shop/odd" in unread


@pytest.mark.parametrize(("build", "component", "failure_mode"), FAULTS)
def test_it_is_the_one_cause(build, component, failure_mode):
    build(shop := Shop())

    assert [(it.component, it.failure_mode) for it in shop.causes()] == [(component, failure_mode)]


def test_no_value_of_the_environment_is_told_even_where_a_message_quotes_it():
    shop, env = Shop(), {"DB_PASSWORD": "opensesame", "SEED": "quite-private-1"}
    said = 'exec: "run --seed quite-private-1 opensesame": executable file not found'
    shop.app("cart", waiting("CreateContainerError", said), env=env)
    shop.logs(shop.app("front", crashing(), env=env), "ValueError: bad opensesame")

    told = repr(shop.report())

    assert len(shop.causes()) == 2
    assert [it for it in env.values() if it in told] == []
