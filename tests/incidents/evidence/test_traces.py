import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.connectors.traces import Span, Trace
from incidents.evidence.traces import trees
from incidents.evidence.traces.comparison import Fault, Sample, compare
from incidents.evidence.traces.waterfall import MOST_ROWS, waterfall
from tests.support.traces import checkout, span, trace


def many(count=10, **how):
    return [checkout(**how) for _ in range(count)]


def culprits(during, before=None, service="web"):
    found = compare(service, Sample(many() if before is None else before), Sample(during))
    return [(it.fault, it.service, it.node.span.operation) for it in found.culprits]


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ({}, []),
        ({"query": 0.25}, [(Fault.SLOW_CALL, "db", "SELECT")]),
        ({"way": 0.5}, [(Fault.DELAYED, "cart", "GET")]),
        ({"queries": 30}, [(Fault.REPEATED, "cart", "SELECT")]),
        ({"error": "deadlock"}, [(Fault.CALL_FAILS, "db", "SELECT")]),
    ],
)
def test_the_step_that_changed_is_named_and_not_the_longest(how, expected):
    assert culprits(many(**how)) == expected


def test_what_was_as_bad_before_is_no_culprit():
    mixed = [*many(), *many(4, error="deadlock"), *many(4, query=1)]

    assert culprits(mixed, before=mixed) == []


def test_more_calls_of_an_operation_that_was_always_slow_are_no_slowness():
    export = {"operation": "GET /export", "query": 2}

    assert culprits(many(20, **export), before=[*many(20), *many(3, **export)]) == []


def test_with_no_past_errors_are_followed_and_slowness_is_unknown():
    found = compare("web", Sample(), Sample(many(error="deadlock", query=3)))

    assert [it.fault for it in found.culprits] == [Fault.CALL_FAILS]
    assert found.slow is None


def test_only_what_lies_beneath_the_service_counts():
    assert culprits(many(way=0.5), service="cart") == []


def test_a_slow_call_beside_a_slower_one_adds_nothing():
    def both(first, second):
        calls = [span("web", name, 0, seconds) for name, seconds in (("a", first), ("b", second))]
        return [trace(span("web", "GET /", 0, max(first, second), *calls)) for _ in range(6)]

    assert culprits(both(1.9, 2), both(0.01, 1)) == [(Fault.SLOW, "web", "b")]


def test_a_retried_error_is_not_blamed_for_the_services_own():
    def request(failed):
        tries = [span("web", "GET", n / 10, 0.1, kind="client", failed=not n) for n in range(2)]
        return [trace(span("web", "GET /", 0, 0.3, *tries, failed=failed)) for _ in range(6)]

    assert culprits(request(True), request(False)) == [(Fault.FAILS, "web", "GET /")]


def test_an_error_that_the_caller_swallows_counts_if_it_is_new():
    def request(failed):
        call = span("web", "GET", 0, 0.1, kind="client", peer="ads", failed=failed)
        return [trace(span("web", "GET /", 0, 0.3, call)) for _ in range(6)]

    assert culprits(request(True), request(False)) == [(Fault.CALL_FAILS, "ads", "GET")]
    assert culprits(request(True), request(True)) == culprits(request(True), []) == []


def test_of_calls_that_fail_together_the_first_is_blamed():
    calls = [
        span("web", "GET", 0, seconds, kind="client", peer=peer, failed=True)
        for peer, seconds in (("cancelled", 0.11), ("broken", 0.1))
    ]
    failing = [trace(span("web", "POST /buy", 0, 0.2, *calls, failed=True)) for _ in range(6)]

    assert culprits(failing) == [(Fault.CALL_FAILS, "broken", "GET")]


@pytest.mark.parametrize("skew", [-30, 30])
def test_a_clock_that_is_off_does_not_move_the_blame(skew):
    def request(seconds):
        answer = span("cart", "GET /cart", skew, seconds, kind="server")
        call = span("web", "GET", 0, seconds + 0.01, answer, kind="client")
        return [trace(span("web", "GET /", 0, seconds + 0.02, call)) for _ in range(6)]

    assert culprits(request(1), request(0.1)) == [(Fault.SLOW, "cart", "GET /cart")]


def test_rare_failures_count_only_if_they_were_rarer_before():
    def found(earlier):
        before = Sample(many(), many(earlier, error="deadlock"))
        return compare("web", before, Sample(many(), many(8, error="deadlock"))).culprits

    assert [(it.service, it.count, it.total) for it in found(1)] == [("db", 8, 0)]
    assert found(6) == []


def test_a_large_trace_is_cut_down_around_its_culprit():
    def request(failed):
        names = [f"step {'x' * n}" for n in range(60)]
        steps = [span("web", it, 0, 1) for it in names] + [span("web", "row", 0, 2)] * 9
        last = span("web", "tiny", 1, 0.001, failed=failed)
        return [trace(span("web", "GET /", 0, 2, *steps, last, failed=failed)) for _ in range(6)]

    (culprit,) = compare("web", Sample(request(False)), Sample(request(True))).culprits
    shown = waterfall(culprit, "")

    assert (len(shown.rows), shown.left_out) == (MOST_ROWS, 63 - MOST_ROWS)
    assert [it.operation for it in shown.rows if it.culprit] == ["tiny"]
    assert [it.times for it in shown.rows if it.operation == "row"] == [9]


_IDS = st.sampled_from("abcdefg")
_TRACES = st.builds(
    Trace,
    st.just("1"),
    st.lists(
        st.builds(
            Span,
            id=_IDS,
            parent=_IDS,
            service=st.sampled_from(["web", "cart"]),
            operation=st.sampled_from("xy"),
            start=st.floats(0, 5),
            seconds=st.floats(0, 5),
            kind=st.sampled_from(["", "client", "server", "consumer"]),
            failed=st.booleans(),
        ),
        max_size=8,
    ),
)


@given(_TRACES)
def test_the_critical_path_adds_up_to_the_request(any_trace):
    for node in trees.nodes_of(any_trace):
        own = trees.own_seconds(node).values()
        assert sum(own) == pytest.approx(node.span.seconds, abs=1e-6)
        assert min(own) > -1e-6


@given(_TRACES, _TRACES)
def test_traces_of_any_shape_can_be_compared_and_drawn(one, other):
    assert compare("web", Sample([one] * 6), Sample([one] * 6)).culprits == []
    for culprit in compare("web", Sample([one] * 6), Sample([other] * 6)).culprits:
        assert sum(it.culprit for it in waterfall(culprit, "").rows) == 1
