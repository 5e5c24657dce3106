"""Where a pod stops once it has a node. The messages are the kubelet's and the runtimes' own."""

import pytest

from tests.support.cluster_objects import Shop, ago, crashing, running, waiting

PULL = 'Failed to pull image "{0}": failed to resolve reference "{0}": '
GRPC, HTTP = {"grpc": {"port": 8080}}, {"httpGet": {"port": 8080, "path": "/healthz"}}


@pytest.fixture
def shop():
    return Shop()


def test_a_well_cluster_has_no_cause(shop):
    shop.app("cart")
    shop.app("front", env={"CART_ADDR": "cart:8080", "UNUSED_ADDR": "assistant:80"})
    shop.app("starting", running(ready=False, since=10), readinessProbe=HTTP)
    end = {"exitCode": 1, "startedAt": ago(402), "finishedAt": ago(400)}
    shop.app("settled", running(since=390) | {"restartCount": 3, "lastState": {"terminated": end}})

    assert shop.causes() == []


@pytest.mark.parametrize(
    ("error", "failure_mode", "confirmed"),
    [
        ("reg.example.com/denied:2: not found", "image not found", True),
        (
            "dial tcp: lookup reg.example.com on 10.0.0.2:53: no such host",
            "registry does not resolve",
            True,
        ),
        (
            "failed to authorize: failed to fetch anonymous token: 401 Unauthorized",
            "image pull denied",
            True,
        ),
        (
            "pull access denied, repository does not exist or may require authorization",
            "image not found",
            False,
        ),
        ("429 Too Many Requests - Server message: toomanyrequests", "registry rate limit", True),
        ("no match for platform in manifest: not found", "image for another platform", True),
        ("x509: certificate signed by unknown authority", "registry unreachable", True),
        ("something new", "image pull fails", False),
    ],
)
def test_a_failed_pull_is_told_by_the_registrys_answer(shop, error, failure_mode, confirmed):
    image = "reg.example.com/denied:2"
    pod = shop.app("cart", waiting("ImagePullBackOff"), image=image)
    shop.event(pod, "Failed", PULL.format(image) + error)

    assert (shop.cause().failure_mode, shop.cause().confirmed) == (failure_mode, confirmed)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ('secret "db" not found', "needs the Secret db, which does not exist"),
        (
            "couldn't find key URL in ConfigMap shop/settings",
            "the key URL of the ConfigMap settings",
        ),
        ("container has runAsNonRoot and image will run as root", "its image would run as root"),
    ],
)
def test_a_container_that_cannot_be_configured(shop, message, said):
    shop.app("cart", waiting("CreateContainerConfigError", message))

    assert said in shop.cause().summary and shop.cause().confirmed


@pytest.mark.parametrize(
    ("reason", "message", "component", "failure_mode"),
    [
        (
            "FailedMount",
            'MountVolume.SetUp failed for volume "tls" : secret "tls" not found',
            "cart",
            "secret or config map missing",
        ),
        (
            "FailedAttachVolume",
            'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) x',
            "cart",
            "volume in use",
        ),
        (
            "FailedCreatePodSandBox",
            "failed to allocate for range 0: no IP addresses available in range set",
            "cart",
            "pod addresses exhausted",
        ),
        (
            "FailedCreatePodSandBox",
            "dial unix /run/containerd/containerd.sock: connect: connection refused",
            "node-1",
            "container runtime down",
        ),
    ],
)
def test_a_pod_that_cannot_be_set_up(shop, reason, message, component, failure_mode):
    shop.event(shop.app("cart", waiting("ContainerCreating")), reason, message)

    assert (shop.cause().component, shop.cause().failure_mode) == (component, failure_mode)


@pytest.mark.parametrize(
    ("probes", "failure", "failure_mode", "confirmed"),
    [
        (
            {"livenessProbe": {"grpc": {"port": 9090}}, "readinessProbe": GRPC},
            'failed to connect service "10.1.0.4:9090" within 1s',
            "probe asks the wrong port",
            True,
        ),
        (
            {"livenessProbe": {"grpc": {"port": 9090}}},
            "connect: connection refused",
            "probe asks the wrong port",
            False,
        ),
        (
            {"livenessProbe": HTTP},
            'Get "http://10.1.0.4:8080/": malformed HTTP response',
            "probe speaks the wrong protocol",
            True,
        ),
        (
            {"livenessProbe": HTTP},
            "HTTP probe failed with statuscode: 404",
            "probe asks the wrong path",
            True,
        ),
        (
            {"livenessProbe": HTTP | {"periodSeconds": 1}},
            "connect: connection refused",
            "probe too impatient",
            True,
        ),
        (
            {"livenessProbe": HTTP},
            "HTTP probe failed with statuscode: 500",
            "killed by its probe",
            False,
        ),
    ],
)
def test_a_container_that_its_probe_kills(shop, probes, failure, failure_mode, confirmed):
    pod = shop.app("cart", crashing(143, lived=30), **probes)
    shop.event(pod, "Unhealthy", f"Liveness probe failed: {failure}")
    shop.event(pod, "Killing", "Container app failed liveness probe, will be restarted")

    assert (shop.cause().failure_mode, shop.cause().confirmed) == (failure_mode, confirmed)


def test_a_readiness_probe_is_checked_against_the_port_that_the_log_names(shop):
    pod = shop.app("cart", running(ready=False), readinessProbe={"tcpSocket": {"port": 8081}})
    shop.logs(pod, "listening on 0.0.0.0:8080")

    assert shop.cause().confirmed
    assert (
        "readiness probe of Deployment shop/cart asks port 8081, but its pods listen on 8080"
        in shop.cause().summary
    )


@pytest.mark.parametrize(
    ("state", "line", "more", "failure_mode"),
    [
        (
            crashing(137, "OOMKilled"),
            "",
            {"resources": {"limits": {"memory": "64Mi"}}},
            "container out of memory",
        ),
        (
            crashing(),
            "open data.db: Permission denied",
            {"volumeMounts": [{"mountPath": "/data"}]},
            "volume permission denied",
        ),
        (
            crashing(),
            "open /etc/app/key: Permission denied",
            {"volumeMounts": [{"mountPath": "/data"}]},
            "permission denied",
        ),
        (
            crashing(),
            "OSError: Read-only file system: '/tmp/x'",
            {"securityContext": {"readOnlyRootFilesystem": True}},
            "root file system read-only",
        ),
        (crashing(), "exec /app: exec format error", {}, "image for another platform"),
        (crashing(), "ModuleNotFoundError: No module named 'flask'", {}, "code does not load"),
        (crashing(127), "", {}, "command not found"),
    ],
)
def test_a_crash_is_explained_by_its_end_and_its_last_words(shop, state, line, more, failure_mode):
    shop.logs(shop.app("cart", state, **more), line)

    assert shop.cause().failure_mode == failure_mode and shop.cause().confirmed


def test_a_crash_with_no_known_reason_quotes_its_error_and_confirms_nothing(shop):
    shop.logs(shop.app("cart", crashing()), "ValueError: bad price")

    assert not shop.cause().confirmed and "ValueError: bad price" in shop.cause().summary


def test_a_sidecar_that_has_the_port_is_named(shop):
    main = {"name": "app", "image": "cart:1", "ports": [{"containerPort": 8080}]}
    others = [
        {"name": "logs", "image": "x"},
        {"name": "proxy", "image": "x", "args": ["--port=8080"]},
    ]
    pod = shop.app("cart", crashing(), spec={"containers": [main, *others]})
    shop.logs(pod, "listen tcp :8080: bind: address already in use")

    assert "cannot listen on 8080, because proxy in the same pod" in shop.cause().summary


def test_a_revision_whose_pods_crash_beside_well_old_ones_is_a_bad_release(shop):
    shop.app("cart", age=9e4)
    secret = [{"name": "KEY", "value": "hunter2hunter2"}]
    shop.revise(shop.find("Deployment", "cart"), 2, crashing(), image="cart:2", env=secret)

    assert (shop.cause().failure_mode, shop.cause().confirmed) == ("bad release", True)
    assert (
        "since revision 2, which changed image (cart:1 → cart:2), env.KEY" in shop.cause().summary
    )
    assert "hunter2" not in repr(shop.cause())


def test_a_release_is_not_blamed_where_the_old_pods_crash_too(shop):
    shop.app("cart", crashing(), age=9e4)
    shop.revise(shop.find("Deployment", "cart"), 2, crashing(), image="cart:2")

    assert (shop.cause().failure_mode, shop.cause().confirmed) == ("crash loop", False)


def test_what_has_been_broken_for_weeks_comes_last(shop):
    limit = {"limits": {"memory": "64Mi"}}
    shop.app("abandoned", crashing(137, "OOMKilled", restarts=6000), age=2e6, resources=limit)
    shop.app("cart", crashing())

    assert [it.component for it in shop.causes()] == ["cart", "abandoned"]


@pytest.mark.parametrize(
    ("status", "message", "stopped", "failure_mode"),
    [
        ("Unknown", "Kubelet stopped posting node status.", [], "node down"),
        ("Unknown", "Kubelet stopped posting node status.", ["kubelet"], "kubelet down"),
        (
            "Unknown",
            "Kubelet stopped posting node status.",
            ["kubelet", "containerd"],
            "container runtime down",
        ),
        ("False", "container runtime is down", [], "container runtime down"),
        (
            "False",
            "container runtime network not ready: NetworkReady=false",
            [],
            "node network down",
        ),
    ],
)
def test_a_lost_node_is_one_cause_of_all_that_ran_on_it(
    shop, status, message, stopped, failure_mode
):
    shop.nodes["node-2"]["status"]["conditions"] = [
        {"type": "Ready", "status": status, "message": message}
    ]
    for node in shop.nodes:
        units = ("kubelet", "containerd")
        shop.recorded.units[node] = {
            it: "inactive" if node == "node-2" and it in stopped else "active" for it in units
        }
    for name in ("cart", "front"):
        shop.app(name, running(ready=False), node="node-2")

    assert (shop.cause().component, shop.cause().failure_mode) == ("node-2", failure_mode)
    assert len(shop.cause().breaks) == 2


def test_a_pod_that_no_scheduler_has_seen_blames_the_holder_of_the_stale_lease(shop):
    lease = {"holderIdentity": "node-2_4f1c", "renewTime": ago(500)}
    shop.add("Lease", "kube-scheduler", "kube-system", spec=lease)
    pod = shop.app("cart", waiting(""), node=None)
    pod["status"] = {"phase": "Pending"}

    assert (shop.cause().component, shop.cause().failure_mode) == ("node-2", "scheduler down")


def test_only_the_latest_run_of_a_cron_job_counts(shop):
    template = {"metadata": {"labels": {}}, "spec": {"restartPolicy": "Never"}}
    template["spec"]["containers"] = [{"name": "app", "image": "export:1"}]
    cron = shop.add("CronJob", "export", spec={"jobTemplate": {"spec": {"template": template}}})

    def run(number, outcome, **condition):
        status = {"conditions": [{"type": outcome, "status": "True"} | condition]}
        shop.add("Job", f"export-{number}", owner=cron, age=1000 - number, status=status)

    run(1, "Failed", reason="BackoffLimitExceeded", message="Job has reached the backoff limit")
    failed = shop.cause()
    run(2, "Complete")

    assert "The run export-1 of CronJob shop/export has failed" in failed.summary
    assert shop.causes() == []


def test_an_autoscaler_at_its_limit_and_a_budget_that_stops_a_drain(shop):
    shop.app("cart", node="node-2")
    shop.nodes["node-2"]["spec"]["unschedulable"] = True
    limited = {"type": "ScalingLimited", "status": "True", "reason": "TooManyReplicas"}
    scaled = {"scaleTargetRef": {"kind": "Deployment", "name": "cart"}, "maxReplicas": 4}
    shop.add("HorizontalPodAutoscaler", "cart", spec=scaled, status={"conditions": [limited]})
    healthy = {"expectedPods": 1, "currentHealthy": 1}
    shop.add("PodDisruptionBudget", "cart", spec={"selector": {}}, status=healthy)

    assert [it.failure_mode for it in shop.causes()] == [
        "autoscaler at its limit",
        "budget allows no eviction",
    ]
