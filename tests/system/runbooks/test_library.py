"""The shipped runbooks with PromQL, on a real Prometheus with well and unwell machines."""

import time

import pytest

from aiops.connectors.models import Connection
from tests.support.alerts import fire
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import free_port, running, system_program, wait_until
from tests.support.starter_runbooks import runbooks_for_alerts
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("starter runbooks")

GIB = 2**30
MODES = ("iowait", "irq", "nice", "softirq", "steal", "system", "user")


def machine(name, anonymous=0.3, **modes):
    """Series of the node exporter: (name, labels, a gauge's value or a counter's rate)."""
    target = {"job": "node-exporter", "instance": f"{name}:9100"}
    shares = dict.fromkeys(MODES, 0) | (modes or {"user": 0.15, "system": 0.05})
    for cpu in "0123":
        for mode, share in (shares | {"idle": 1 - sum(shares.values())}).items():
            yield "node_cpu_seconds_total", target | {"cpu": cpu, "mode": mode}, share
    yield "node_memory_MemTotal_bytes", target, 16 * GIB
    yield "node_memory_AnonPages_bytes", target, anonymous * 16 * GIB


def pod(name, **containers):
    """Series of cAdvisor and kube-state-metrics. A container is (share throttled, of its limit)."""
    where = {"namespace": "shop", "pod": name, "node": "worker-3"}
    kubelet = {"job": "kubelet", "instance": "10.0.0.3:10250", "metrics_path": "/metrics/cadvisor"}
    cgroup = f"/kubepods/burstable/pod-{name}"
    # The pod's own cgroup repeats what its containers use, with no container label.
    whole = sum(0.5 * used for _, used in containers.values())
    yield (
        "container_cpu_usage_seconds_total",
        where | kubelet | {"id": cgroup, "cpu": "total"},
        whole,
    )
    for container, (throttled, used) in containers.items():
        own = where | {"container": container}
        seen = own | kubelet | {"id": f"{cgroup}/{container}", "image": container, "name": "0f3a"}
        yield "container_cpu_cfs_periods_total", seen, 10
        yield "container_cpu_cfs_throttled_periods_total", seen, 10 * throttled
        yield "container_cpu_usage_seconds_total", seen | {"cpu": "total"}, 0.5 * used
        own |= {"job": "kube-state-metrics", "instance": "10.1.0.9:8080", "uid": name}
        for resource, unit, limit in ("cpu", "core", 0.5), ("memory", "byte", GIB):
            labels = own | {"resource": resource, "unit": unit}
            yield "kube_pod_container_resource_limits", labels, limit


SERIES = [
    *machine("calm"),
    *machine("busy", user=0.8, nice=0.06, system=0.1),
    *machine("robbed", user=0.5, steal=0.45),
    *machine("waiting", user=0.2, iowait=0.75),
    *machine("stuffed", anonymous=0.9),
    *pod("cart-5d9c7b6f4d-calm2", cart=(0, 0.2)),
    *pod("cart-5d9c7b6f4d-h4rd2", cart=(0.7, 0.97), proxy=(0, 0.05)),
    *pod("cart-5d9c7b6f4d-b8rst", cart=(0.4, 0.1), proxy=(0.9, 0.99)),
]
FULL = {"memory": {"used_percent": 96}}


def on(host):
    return {"job": "node-exporter", "instance": f"{host}:9100"}


def of(replica):
    labels = {"namespace": "shop", "pod": f"cart-5d9c7b6f4d-{replica}", "container": "cart"}
    return labels | {"instance": "10.0.0.3:10250"}


# Runbook: its alert, what the other probes read, and the labels of the case, of look-alikes and of
# one that is well.
CASES = {
    "container-cpu-throttled": ("CPUThrottlingHigh", {}, of("h4rd2"), [of("b8rst")], of("calm2")),
    "host-cpu-busy": (
        "NodeSystemSaturation",
        {},
        on("busy"),
        [on("robbed"), on("waiting")],
        on("calm"),
    ),
    "host-cpu-stolen": ("NodeCPUHighUsage", {}, on("robbed"), [on("busy")], on("calm")),
    # On the look-alike, a ZFS cache counts as used.
    "host-memory-exhausted": (
        "NodeMemoryHighUtilization",
        FULL,
        on("stuffed"),
        [on("waiting")],
        on("calm"),
    ),
}


def exposition(at, began):
    for name, labels, value in SERIES:
        pairs = ",".join(f'{key}="{text}"' for key, text in labels.items())
        value = value * (at - began) if name.endswith("_total") else value
        yield f"{name}{{{pairs}}} {value} {at}000\n"


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """The first scrape brings ten minutes of history. It also scrapes a real node exporter."""
    folder, port = tmp_path_factory.mktemp("starter-runbooks"), free_port()
    began = latest = int(time.time()) - 600

    def expose(_):
        nonlocal latest
        times = range(latest + 15, int(time.time()), 15)
        latest = max(times, default=latest)
        text = "".join(line for at in times for line in exposition(at, began))
        return 200, text, {"Content-Type": "text/plain; version=0.0.4"}

    exporter = [
        system_program("prometheus-node-exporter", package="prometheus-node-exporter"),
        f"--web.listen-address=127.0.0.1:{port}",
        *("--collector.disable-defaults", "--collector.cpu", "--collector.meminfo"),
    ]
    with web_server(expose) as history, running(exporter, folder / "exporter.log", port):
        scrapes = [
            {"job_name": job, "honor_labels": True, "static_configs": [{"targets": [address]}]}
            for job, address in [("history", history.address), ("real", f"127.0.0.1:{port}")]
        ]
        with running_prometheus(folder, interval="3s", scrape_configs=scrapes) as url:
            both = "count(count by (job) (rate(node_cpu_seconds_total[5m]))) == 2"
            wait_until(lambda: query(url, both), "the first scrapes")
            yield url


@pytest.mark.parametrize("name", sorted(runbooks_for_alerts(with_promql=True)))
def test_each_runbook_wins_its_case_and_not_its_look_alike(prometheus, winner, source, name):
    Connection.objects.create(name="metrics", kind="prometheus", config={"url": prometheus})
    alertname, world, case, look_alikes, well = CASES[name]

    def winner_of(labels, world):
        return winner(fire(source, alertname=alertname, **labels), world)

    assert winner_of(case, world) == name
    assert name not in [winner_of(labels, world) for labels in look_alikes]
    assert winner_of(well, {}) is None


def test_the_made_up_machines_have_the_series_of_a_real_node_exporter(db, prometheus):
    def shapes(selector):
        names = "|".join({name for name, _, _ in machine("any")})
        found = [it["metric"] for it in query(prometheus, f'{{__name__=~"{names}",{selector}}}')]
        return {(it["__name__"], it.get("mode"), frozenset(it)) for it in found}

    assert shapes('instance="calm:9100"') == shapes('job="real"') != set()
