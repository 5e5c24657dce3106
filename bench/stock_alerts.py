"""Plays the rules of kube-prometheus on a real Prometheus, and checks what each alert is about.

    python -m bench.stock_alerts FOLDER

FOLDER has PrometheusRule files. The series are made up, of a cluster in which all is broken. They
are scraped with the target labels of kube-prometheus-stack, and then with those of kube-prometheus.
"""

import os
import re
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import django
import httpx2
import yaml

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
os.environ.setdefault("AIOPS_SECRET_KEY", "only-for-this-benchmark-" * 3)
django.setup()

from incidents.alerts.senders.labels import LabelMapping  # noqa: E402
from tests.support.prometheus import running_prometheus  # noqa: E402
from tests.support.webserver import web_server  # noqa: E402

NODE, ADDRESS = "worker-3", "10.0.0.3"
KSM = {"job": "kube-state-metrics", "instance": "10.1.0.5:8080"}
KUBELET = {"job": "kubelet", "instance": f"{ADDRESS}:10250", "node": NODE}
KUBELET |= {"namespace": "kube-system", "endpoint": "https-metrics"}
MACHINE = {"job": "node-exporter", "namespace": "monitoring", "container": "node-exporter"}
SCRAPES = {
    "kube-prometheus-stack": {
        "ksm": KSM
        | {"service": "kps-kube-state-metrics", "namespace": "monitoring", "endpoint": "http"}
        | {"pod": "kps-kube-state-metrics-6b7c9d5f48-q8z2m", "container": "kube-state-metrics"},
        "kubelet": KUBELET | {"service": "kps-kubelet", "metrics_path": "/metrics"},
        "cadvisor": KUBELET | {"service": "kps-kubelet", "metrics_path": "/metrics/cadvisor"},
        "machine": MACHINE
        | {"instance": f"{ADDRESS}:9100", "service": "kps-prometheus-node-exporter"}
        | {"pod": "kps-prometheus-node-exporter-x2x4z"},
    },
    "kube-prometheus": {
        "ksm": KSM | {"container": "kube-rbac-proxy-main"},
        "kubelet": KUBELET | {"service": "kubelet", "metrics_path": "/metrics"},
        "cadvisor": KUBELET | {"service": "kubelet", "metrics_path": "/metrics/cadvisor"},
        "machine": MACHINE
        | {"instance": NODE, "service": "node-exporter", "pod": "node-exporter-x2x4z"}
        | {"container": "kube-rbac-proxy"},
    },
}
POD = 'namespace="shop",pod="cart-5d9c7b6f4d-x2k8p"'
# By exporter: a family's prefix and labels, and its series. {n} rises with each scrape.
SERIES = {
    "ksm": [
        (
            "kube_pod_",
            POD + ',uid="0b6f"',
            """container_status_waiting_reason container="app",reason="CrashLoopBackOff" 1
            container_status_waiting_reason container="proxy",reason="ErrImagePull" 1
            status_phase phase="Pending" 1
            owner owner_kind="ReplicaSet",owner_name="cart-5d9c7b6f4d" 1""",
        ),
        (
            "kube_deployment_",
            'namespace="shop",deployment="cart"',
            """status_observed_generation 1; metadata_generation 2; spec_replicas 2
            status_replicas_available 1; status_replicas_updated 1
            status_condition condition="Progressing",status="false" 1""",
        ),
        (
            "kube_statefulset_",
            'namespace="shop",statefulset="orders-db"',
            """replicas 2; status_replicas_ready 1; status_replicas_updated 1
            status_observed_generation 1; metadata_generation 2
            status_current_revision revision="a" 1; status_update_revision revision="b" 1""",
        ),
        (
            "kube_daemonset_status_",
            'namespace="shop",daemonset="shipper"',
            """current_number_scheduled 1; desired_number_scheduled 2; number_misscheduled 1
            updated_number_scheduled 1; number_available 1""",
        ),
        (
            "kube_job_",
            'namespace="shop",job_name="backup-29471160"',
            'status_start_time 1; status_active 1; failed condition="true" 1',
        ),
        (
            "kube_horizontalpodautoscaler_",
            'namespace="shop",horizontalpodautoscaler="cart"',
            """status_desired_replicas 4; status_current_replicas 4; spec_min_replicas 1
            spec_max_replicas 4""",
        ),
        (
            "kube_horizontalpodautoscaler_",
            'namespace="shop-eu",horizontalpodautoscaler="cart"',
            """status_desired_replicas 3; status_current_replicas 2; spec_min_replicas 1
            spec_max_replicas 4""",
        ),
        (
            "kube_poddisruptionbudget_status_",
            'namespace="shop",poddisruptionbudget="cart"',
            "desired_healthy 2; current_healthy 1",
        ),
        *(
            (
                "kube_",
                f'namespace="shop",resourcequota="limits",resource="{resource}"',
                f'resourcequota type="used" {used}; resourcequota type="hard" 100',
            )
            for resource, used in (("pods", 95), ("services", 100), ("secrets", 110))
        ),
        ("kube_persistentvolume_", 'persistentvolume="pvc-1"', 'status_phase phase="Failed" 1'),
        (
            "kube_node_",
            f'node="{NODE}"',
            """spec_unschedulable 0; status_capacity resource="pods" 110
            status_condition condition="Ready",status="true" {flapping}
            status_condition condition="DiskPressure",status="true" 1
            spec_taint key="node.kubernetes.io/unreachable",effect="NoSchedule" 1""",
        ),
    ],
    "kubelet": [
        (
            "kubelet_volume_stats_",
            'namespace="shop",persistentvolumeclaim="uploads"',
            """available_bytes 1; capacity_bytes 100; used_bytes 99
            inodes_free 1; inodes 100; inodes_used 99""",
        ),
        (
            "kubelet_",
            f'node="{NODE}"',
            """node_name 1; running_pods 109; evictions eviction_signal="memory.available" {n}
            certificate_manager_client_ttl_seconds 60; certificate_manager_server_ttl_seconds 60
            certificate_manager_client_expiration_renew_errors {n}
            server_expiration_renew_errors {n}""",
        ),
        *(
            (
                f"kubelet_{name}_duration_seconds_",
                f'node="{NODE}"',
                'bucket le="1" 0; bucket le="100" {n}; bucket le="+Inf" {n}',
            )
            for name in ("pleg_relist", "pod_worker")
        ),
    ],
    "cadvisor": [
        (
            "container_cpu_cfs_",
            POD + ',container="app",id="/kubepods/a",image="cart:1",name="0f3a"',
            "throttled_periods_total {n}; periods_total {n}",
        )
    ],
    "machine": [
        (
            "node_filesystem_",
            'device="sda1",fstype="ext4",mountpoint="/"',
            "avail_bytes 1; size_bytes 100; readonly 0; files_free 1; files 100",
        ),
        ("node_memory_", "", "MemAvailable_bytes 1; MemTotal_bytes 100"),
        ("node_", "", 'systemd_unit_state name="kubelet.service",state="failed" 1'),
    ],
}
# By the alert's name: its namespace, and its service or machine. The first that fits counts.
ABOUT = {
    "KubePersistentVolumeErrors": ("", "pvc-1"),
    "KubePersistentVolume": ("shop", "uploads"),
    "KubeHpaReplicasMismatch": ("shop-eu", "cart"),
    "Kube(Pod|Container|Deployment|Hpa|Pdb)|CPUThrottling": ("shop", "cart"),
    "KubeStatefulSet": ("shop", "orders-db"),
    "KubeDaemonSet": ("shop", "shipper"),
    "KubeJob": ("shop", "backup"),
    "KubeQuota": ("shop", "shop"),
    "KubeNode|Kubelet|Node": ("", NODE),
}
_SECONDS = 12


def exposition(exporter, n):
    for prefix, shared, text in SERIES[exporter]:
        for series in re.split(r"[;\n]", text.format(n=n, flapping=n % 2)):
            name, *own, value = series.split()
            yield f"{prefix}{name}{{{','.join(filter(None, [shared, *own]))}}} {value}\n"


def fired(rules, scrapes):
    """The labels of each alert that is seen within a few seconds."""
    ticks = {exporter: count() for exporter in scrapes}

    def expose(request):
        exporter = request.path.strip("/")
        text = "".join(exposition(exporter, next(ticks[exporter])))
        return 200, text, {"Content-Type": "text/plain; version=0.0.4"}

    with tempfile.TemporaryDirectory() as folder, web_server(expose) as server:
        configs = [
            {
                "job_name": exporter,
                "metrics_path": f"/{exporter}",
                "honor_labels": True,
                "static_configs": [{"targets": [server.address], "labels": labels}],
            }
            for exporter, labels in scrapes.items()
        ]
        with running_prometheus(Path(folder), None, rules, "500ms", scrape_configs=configs) as url:
            seen, end = {}, time.monotonic() + _SECONDS
            while time.monotonic() < end:
                alerts = httpx2.get(f"{url}/api/v1/alerts").json()["data"]["alerts"]
                seen |= {repr(it["labels"]): it["labels"] for it in alerts}
                time.sleep(0.2)
    return list(seen.values())


def main(folder):
    groups = [
        group
        for path in sorted(Path(folder).glob("*.yaml"))
        for group in yaml.safe_load(path.read_text())["spec"]["groups"]
    ]
    rules = [{k: v for k, v in it.items() if k != "for"} for g in groups for it in g["rules"]]
    names, wrong = {it["alert"] for it in rules if "alert" in it}, 0
    for setup, scrapes in SCRAPES.items():
        verdicts = {}
        for labels in fired(rules, scrapes):
            name, resource = labels["alertname"], LabelMapping().resource(labels)
            if wanted := next((it for start, it in ABOUT.items() if re.match(start, name)), None):
                # Discovery knows a node by its addresses too.
                found = resource.namespace, str(resource).replace(ADDRESS, NODE)
                verdicts[name] = verdicts.get(name, True) and found == wanted
                if found != wanted:
                    print(f"  {name}: {found}, and not {wanted}, from {labels}")
        right = sum(verdicts.values())
        wrong += len(verdicts) - right
        print(f"{setup}: {right} of {len(verdicts)} played alerts find their subject.")
    print(f"Not played, of {len(names)}: {', '.join(sorted(names - verdicts.keys()))}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
