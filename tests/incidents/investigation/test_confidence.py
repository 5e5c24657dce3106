from hypothesis import given
from hypothesis import strategies as st

from incidents.evidence.models import CheckResult, Evidence, Outcome
from incidents.evidence.probes.base import Signal
from incidents.investigation.confidence import confidence

THRESHOLD = 0.8


def result(signal, outcome=Outcome.HOLDS, about="cart"):
    return CheckResult(evidence=Evidence(signal=signal, component=about), outcome=outcome)


def value(results, reviewed=False, **options):
    return confidence(results, "cart", reviewed=reviewed, **options).value


signals, components = st.sampled_from(Signal), st.sampled_from(["cart", "web", ""])
any_results = st.lists(st.builds(result, signals, st.sampled_from(Outcome), components))


@given(any_results, st.booleans(), signals, st.randoms())
def test_it_rises_with_support_and_falls_with_doubt_in_any_order(results, reviewed, signal, random):
    before = value(results, reviewed)

    assert 0 <= before < 1
    assert value(random.sample(results, len(results)), reviewed) == before
    assert value([*results, result(signal)], reviewed) >= before
    assert value([*results, result(signal, Outcome.UNKNOWN)], reviewed) <= before
    assert value([*results, result(signal, Outcome.FAILS)], reviewed) <= min(before, 0.75)


@given(any_results, st.booleans(), st.floats(-1, 2))
def test_a_models_figure_can_only_lower_it(results, reviewed, figure):
    lowered = value(results, reviewed, model_figure=figure)

    assert lowered == min(value(results, reviewed), round(max(figure, 0), 3))


@given(signals, st.integers(1, 30), st.lists(signals))
def test_one_kind_that_a_model_chose_never_confirms(signal, times, of_others):
    results = [result(signal)] * times + [result(each, about="web") for each in of_others]

    assert value(results) < THRESHOLD


def test_text_alone_never_confirms():
    assert value([result(Signal.LOG)] * 5, reviewed=True) < THRESHOLD
    assert value([result(Signal.LOG), result(Signal.TOOL)]) < THRESHOLD


def test_the_documented_figures():
    metric, log, state = result(Signal.METRIC), result(Signal.LOG), result(Signal.STATE)
    unknown = result(Signal.CHANGE, Outcome.UNKNOWN)
    rows = [[], [metric], [metric, log], [metric, state], [metric, state, unknown]]

    assert [value(row) for row in rows] == [0, 0.68, 0.856, 0.898, 0.853]
    assert [value(row, reviewed=True) for row in rows] == [0, 0.88, 0.946, 0.98, 0.784]
