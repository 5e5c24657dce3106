"""How many public alerting rules would find their subject, by technology.

    python -m bench.rules FOLDER [--misses]

FOLDER has `awesome/` (awesome-prometheus-alerts) and `kube-prometheus/`. No rule is run. Each is
judged as the Alert rules page judges it, on series whose labels come from the model-labelled
tables below: one service with two replicas for each technology, and one cluster scraped as the
kube-prometheus-stack chart scrapes it, with two of each object. docs/benchmarks.md has more.
"""

import argparse
import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import django
import yaml

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
django.setup()

from aiops.connectors.prometheus import AlertingRule  # noqa: E402
from aiops.core.registry import integrations  # noqa: E402
from incidents.alerts.senders.labels import LabelMapping  # noqa: E402
from incidents.coverage.rules import judge  # noqa: E402

# By the first word of a file's name. A technology with no integration is left as it is.
INTEGRATIONS = {
    "blackbox": "http",
    "host": "hosts",
    "nodeExporter": "hosts",
    "jvm": "application",
    **dict.fromkeys(["kubePrometheus", "kubeStateMetrics", "kubernetesControlPlane"], "kubernetes"),
}
NAMED_BY_THEIR_KIND = """
    deployment statefulset daemonset replicaset cronjob horizontalpodautoscaler poddisruptionbudget
    persistentvolumeclaim resourcequota
"""
# The label that names the object of a kube-state-metrics series, by how the metric begins.
OBJECTS = {
    **{
        f"kube_{kind}_": {"namespace": "shop", kind: "cart{n}"}
        for kind in NAMED_BY_THEIR_KIND.split()
    },
    "kube_job_": {"namespace": "shop", "job_name": "backup{n}-29031840"},
    "kube_pod_": {"namespace": "shop", "pod": "cart{n}-0", "container": "app", "uid": "u{n}"},
    "kube_node_": {"node": "node{n}"},
    "kube_persistentvolume_": {"persistentvolume": "pv{n}"},
    "kube_": {},
}
OF_KUBE_STATE_METRICS = {
    **dict.fromkeys(["job", "container"], "kube-state-metrics"),
    "service": "kps-kube-state-metrics",
    "pod": "kps-kube-state-metrics-7d4b9c6f5d-x2x7q",
    "namespace": "monitoring",
    "instance": "10.1.0.9:8080",
}
OF_A_KUBELET = {
    "job": "kubelet",
    "service": "kps-kubelet",
    "namespace": "kube-system",
    "node": "node{n}",
    "instance": "10.0.0.{n}:10250",
}
OF_A_POD = {"namespace": "shop", "pod": "cart{n}-0", "container": "app"}
# The first that fits a metric's name counts.
IN_A_CLUSTER = {
    **{prefix: OF_KUBE_STATE_METRICS | own for prefix, own in OBJECTS.items()},
    "container_": OF_A_KUBELET | OF_A_POD,
    "kubelet_volume_": OF_A_KUBELET | {"namespace": "shop", "persistentvolumeclaim": "cart{n}"},
    "kubelet_|node_quantile:kubelet": OF_A_KUBELET,
    "node_": {"job": "node-exporter", "instance": "10.0.0.{n}:9100", "namespace": "monitoring"},
    # Recording rules have summed the scrape's labels away.
    r"\w+:": {},
    "": {"job": "apiserver", "instance": "10.0.0.{n}:6443", "namespace": "default"},
}
ON_HOSTS = {
    "node_": {"job": "node", "instance": "host{n}:9100"},
    "probe_": {"job": "blackbox", "instance": "https://site{n}.example.com"},
    "container_": {"job": "cadvisor", "instance": "host{n}:8080", "name": "cart{n}"},
    "alertmanager_": {"job": "alertmanager", "instance": "host{n}:9093"},
    "": {"job": "{service}", "instance": "host{n}:9000"},
}


def series_in(technology):
    table = IN_A_CLUSTER if technology == "kubernetes" else ON_HOSTS

    def series_of(selector):
        name = "kubelet_" if selector.pinned.get("job") == "kubelet" else selector.metric
        name = selector.metric if selector.metric.startswith(("container_", "kubelet_")) else name
        labels = next(it for prefix, it in table.items() if re.match(prefix, name))
        labels = labels | {key: it for key, it in selector.pinned.items() if key == "job"}
        return [
            {key: value.format(n=n, service=f"our-{technology}") for key, value in labels.items()}
            for n in (1, 2)
        ]

    return series_of


def rules_in(folder):
    for file in sorted([*folder.glob("awesome/*.yml"), *folder.glob("kube-prometheus/*.yaml")]):
        word, content = file.stem.split("-")[0], yaml.safe_load(file.read_text())
        for group in content.get("spec", content)["groups"]:
            for rule in (it for it in group["rules"] if "alert" in it):
                yield INTEGRATIONS.get(word, word), rule


def verdicts(folder):
    """Each rule's technology, name and verdict."""
    for technology, rule in rules_in(folder):
        read = AlertingRule(rule["alert"], str(rule["expr"]), rule.get("labels", {}))
        yield technology, read.name, judge(read, series_in(technology), LabelMapping().resource)


def main():
    parser = argparse.ArgumentParser("python -m bench.rules", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--misses", action="store_true", help="name the rules that find none")
    options = parser.parse_args()
    counts, total = defaultdict(Counter), Counter()
    for technology, name, verdict in verdicts(options.folder):
        counts[technology].update(["rules", verdict.subject, *["signs"] * bool(verdict.technology)])
        if options.misses and not verdict.subject.startswith("by_"):
            print(technology, name, verdict.subject)
    if not counts:
        parser.error(f"{options.folder} has no rules under awesome/ or kube-prometheus/")

    def line(title, it):
        found = it["by_labels"] + it["by_metric"]
        cells = it["rules"], it["by_labels"], it["by_metric"], f"{found / it['rules']:.1%}"
        print(f"{title:<32}" + "".join(f"{cell:>11}" for cell in (*cells, it["signs"])))

    titles = "rules", "by labels", "by metric", "found", "with signs"
    print(" " * 32 + "".join(f"{title:>11}" for title in titles))
    for technology in sorted(counts, key=lambda name: (name not in integrations(), name)):
        integrated = technology in integrations()
        line(technology + ("" if integrated else " (no integration)"), counts[technology])
        total.update(counts[technology] if integrated else {})
    line("All with an integration", total)
    return 0 if total["by_labels"] + total["by_metric"] >= 0.9 * total["rules"] else 1


if __name__ == "__main__":
    raise SystemExit(main())
