import pytest

from aiops.core.errors import RefusedError
from incidents.investigation.expectations import check_of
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
        ("promql_range", {"query": "up"}, "ratio", (">", 0.5), (">", 3)),
    ],
)
def test_a_model_cannot_confirm_a_fault_by_signs_of_health(probe, args, field, idle, telling):
    with pytest.raises(RefusedError, match="holds without a fault"):
        check(probe, args, field, *idle)
    assert check(probe, args, field, *telling).op == telling[0]


def test_a_field_that_the_probe_does_not_give_is_refused_with_those_that_it_does():
    with pytest.raises(RefusedError, match="http gives status"):
        check("http", {}, "colour", "==", "red")
