import yaml

from bench.rules import verdicts


def test_a_rule_is_judged_by_the_labels_that_it_keeps(tmp_path):
    files = {
        "haproxy--v2": ["haproxy_up == 0", "sum by (proxy) (haproxy_backend_current_queue) > 0"],
        "kubernetes--state": ["kube_deployment_spec_replicas > 9", "sum(kube_pod_info) > 9"],
    }
    (tmp_path / "awesome").mkdir()
    for name, queries in files.items():
        groups = [{"rules": [{"alert": "Some", "expr": it} for it in queries]}]
        (tmp_path / "awesome" / f"{name}.yml").write_text(yaml.safe_dump({"groups": groups}))

    assert [(technology, it.subject) for technology, _, it in verdicts(tmp_path)] == [
        ("haproxy", "by_labels"),
        ("haproxy", "by_metric"),
        ("kubernetes", "by_labels"),
        ("kubernetes", "none"),
    ]
