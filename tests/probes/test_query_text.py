import ast

import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from aiops.connectors.promql import Expression, Measure
from aiops.connectors.quoting import in_query
from aiops.core.errors import RefusedError

texts = st.text() | st.text("\"'\\`#\n.*{}(a")


@given(texts, st.sampled_from("\"'"))
def test_any_text_reads_back_from_its_string(text, quote):
    written = in_query(text, f'up{{a="=~\\"", b={quote}')

    assert ast.literal_eval(quote + written + quote) == text


@given(texts)
def test_any_text_matches_only_itself_in_a_regex(text):
    written = in_query(text, '{a="b"} |~ "')
    pattern = ast.literal_eval(f'"{written}"')

    assert re2.fullmatch(pattern, text)
    assert not re2.fullmatch(pattern, text + "a")


@pytest.mark.parametrize(("before", "text"), [("up{a=`", "`"), ('up{a="\\', "x"), ("up # ", "\nx")])
def test_text_that_cannot_be_escaped_in_its_place_is_refused(before, text):
    with pytest.raises(RefusedError):
        in_query(text, before)


@pytest.mark.parametrize(
    ("rule", "measures"),
    [
        ("(up == 0)", [Measure("up{}", 0)]),
        ("2 * 1024 < used # bytes", [Measure("used{}", 2048)]),
        ('free{m=~`/a\\.b`} < 10 and ro{x="\\""} == 0', [Measure("free{m=~`/a\\.b`}", 10)]),
        ("a > 1 or b < 2", [Measure("a{}", 1), Measure("b{}", 2)]),
        ("ready != wanted", [Measure("ready{}")]),
        ("free / size < 0.1", [Measure("free{} / size{}", 0.1)]),
        ("absent_over_time(beat[5m])", [Measure("beat{}")]),
    ],
)
def test_what_a_rule_watches_is_found(rule, measures):
    assert Expression(rule).measures() == measures


def test_deep_nesting_is_refused():
    with pytest.raises(RefusedError, match="operators and brackets"):
        Expression("(" * 1500 + "up" + ")" * 1500)
