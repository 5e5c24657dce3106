import ast
from contextlib import suppress
from datetime import timedelta

import promql_parser
import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from aiops.connectors.promql import Expression, Measure, Selector
from aiops.connectors.quoting import in_query
from aiops.core.errors import RefusedError

texts = st.text() | st.text("\"'\\`#\n.*{}(a")
QUOTED = 'sum by ("service.name") (rate({"http.server.errors", "k8s.pod"="a"}[5m]))'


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
        ("(up == 0)", [Measure("up", 0, "==")]),
        ("2 * 1024 < used # bytes", [Measure("used", 2048, ">")]),
        ('free{m=~`/a\\.b`} < 10 and ro{x="\\""} == 0', [Measure("free{m=~`/a\\.b`}", 10, "<")]),
        ("a > 1e-3 or b < -2", [Measure("a", 0.001, ">"), Measure("b", -2, "<")]),
        ("ready != on (pod) group_left wanted", [Measure("ready", None, "!=")]),
        ("free / size < 0.1", [Measure("free / size", 0.1, "<")]),
        ("absent_over_time(beat[5m])", [Measure("beat", None, "absent")]),
        (f"{QUOTED} > 5", [Measure(QUOTED, 5, ">")]),
        ("rate(a.b{x='1' or y='2'}) > 5 default 0", [Measure("rate(a.b{x='1' or y='2'})", 5, ">")]),
        ("median_over_time(a[1h]) > 2 if b", [Measure("median_over_time(a[1h])", 2, ">")]),
    ],
)
def test_what_a_rule_watches_is_found(rule, measures):
    assert Expression(rule).measures() == measures


def test_deep_nesting_is_refused():
    with pytest.raises(RefusedError, match="operators and brackets"):
        Expression("(" * 1500 + "up" + ")" * 1500)


def test_quoted_names_are_read_as_names():
    pinned = {"__name__": "http.server.errors", "k8s.pod": "a"}
    assert Expression(QUOTED).selectors() == [
        Selector('{"http.server.errors", "k8s.pod"="a"}', pinned, "http.server.errors")
    ]


@pytest.mark.parametrize(
    ("query", "confined"),
    [
        ("sum by (job) (a) / on (job) b{}", "sum by (job) (a{X}) / on (job) b{X}"),
        ('rate({"a.b",}[5m] offset 1d)', 'rate({"a.b",X}[5m] offset 1d)'),
        ('a{x="1" or y="2"} default b', 'a{x="1",X or y="2",X} default b{X}'),
        ('a{"k8s.cluster"="other"} > Inf', 'a{"k8s.cluster"="other"} > Inf'),
    ],
)
def test_a_query_is_confined_to_one_cluster(query, confined):
    added = '"k8s.cluster"=~"eu\\\\.1|"'
    assert Expression(query).within({"k8s.cluster": "eu.1"}) == confined.replace("X", added)


@pytest.mark.parametrize(
    ("query", "minutes", "cut"),
    [
        ("up == 0", 0, "up == 0"),
        ("rate(a[1m]) / rate(b[1h30m])", 90, "rate(a[1m]) / rate(b[120s])"),
        ("max_over_time(rate(a[5m])[1h:1m])", 65, "max_over_time(rate(a[120s])[120s:1m])"),
        ("a - a offset 10m > a offset 1w", 10, "a - a offset 120s > a offset 1w"),
    ],
)
def test_a_querys_memory_is_measured_and_can_be_cut(query, minutes, cut):
    assert Expression(query).window() == timedelta(minutes=minutes)
    assert Expression(query).over_at_most(timedelta(minutes=2)) == cut


queries = st.recursive(
    st.sampled_from(["a", "b:c", 'd{x="or",y!="(#"}', '{"e.f"}', "rate(g[5m])", "h offset 1d"]),
    lambda inner: (
        st.builds("sum by (x, y) ({})".format, inner)
        | st.builds("max({}) without (x)".format, inner)
        | st.builds(
            "({} {} {})".format,
            inner,
            st.sampled_from(["/", "or", "> on (x) group_left (y)", "unless ignoring (x)", "* -"]),
            inner,
        )
    ),
)


@given(queries)
def test_the_reference_parser_finds_every_selector_confined_and_every_measure_valid(query):
    found = []
    promql_parser.walk(promql_parser.parse(Expression(query).within({"z": "1"})), found.append)

    selectors = [getattr(node, "vector_selector", node) for node in found]
    labels = [
        [m.name for m in each.matchers.matchers] for each in selectors if hasattr(each, "matchers")
    ]
    assert labels
    assert all(names.count("z") == 1 for names in labels)
    for measure in Expression(query).measures():
        promql_parser.parse(measure.text)


@given(
    st.lists(st.sampled_from([*"(){}[]\"'#\\,-<a1 ", " or ", "bool", " on ", "absent"])).map(
        "".join
    )
)
def test_any_text_is_taken_apart_or_refused(text):
    with suppress(RefusedError):
        expression = Expression(text)
        assert expression.measures()
        assert expression.window() >= timedelta(0)
        assert len(Expression(expression.within({"z": "1"})).selectors()) <= len(text)
