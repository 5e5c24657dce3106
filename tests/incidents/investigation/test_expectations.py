import pytest

from aiops.core.errors import RefusedError
from incidents.evidence.probes import PROBES
from incidents.investigation.expectations import CHARTED, DESCRIPTIVE, HEALTHY, check_of
from incidents.investigation.protocol import Expectation


def check(probe, args, field, op, value):
    return check_of(Expectation(means="a fault", field=field, op=op, value=value), probe, args)


@pytest.mark.parametrize(
    ("probe", "args", "field", "idle", "telling"),
    [
        ("http", {}, "status", ("==", 200), ("!=", 200)),
        ("http", {}, "body", ("contains", " "), ("contains", "pool")),
        ("process_status", {}, "running", ("==", True), ("==", False)),
        ("file_logs", {}, "lines", (">", 0), ("==", 0)),
        ("file_logs", {"contains": "OOM"}, "lines", ("==", 0), (">", 0)),
        ("promql", {"query": "up"}, "value", (">=", 0), ("==", 0)),
        ("promql_range", {"query": "up"}, "ratio", (">", 1.01), (">", 3)),
        ("recent_changes", {}, "count", ("==", 0), (">", 0)),
        ("processes", {"named": "nginx"}, "count", (">", 0), ("==", 0)),
        ("kubernetes_workload", {}, "rolled_out", ("==", True), ("==", False)),
        ("disk_usage", {}, "free_bytes", (">", 0), ("<", 10**9)),
    ],
)
def test_a_model_cannot_confirm_a_fault_by_signs_of_health(probe, args, field, idle, telling):
    with pytest.raises(RefusedError, match="holds without a fault"):
        check(probe, args, field, *idle)
    assert check(probe, args, field, *telling).op == telling[0]


def test_every_field_but_free_text_is_held_against_what_is_normal():
    given = {
        field
        for probe in PROBES.values()
        for field in probe.gives.keys() - {*probe.healthy, *probe.descriptive}
    }

    assert given - HEALTHY.keys() - DESCRIPTIVE - CHARTED == {
        *("text", "body", "detail", "addresses", "longest_statement", "top", "holder", "container"),
        # Only a change has them.
        *("kind", "minutes_before"),
    }


def test_a_field_that_the_probe_does_not_give_is_refused_with_those_that_it_does():
    with pytest.raises(RefusedError, match="http gives status"):
        check("http", {}, "colour", "==", "red")
