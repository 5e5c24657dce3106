import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.connectors.promql import Expression
from aiops.core.registry import Integration
from aiops.core.yamlfile import FileError
from incidents.catalog.resource import Resource
from incidents.investigation.look import conditions, metrics, wording
from incidents.investigation.look.replicas import Part, Replica, Row
from incidents.investigation.look.signs import PLACEHOLDER, failure_modes, knowledge

CLOCK = conditions.Clock(np.arange(0.0, 100, 10), onset=60, lead=20)
SIGNS = [(name, sign) for name, known in knowledge().items() for sign in known.signs]
NAN = float("nan")


def part_with(**figures):
    replica = Replica(Resource(service="shop"))
    for name, values in figures.items():
        replica.figures[name][frozenset()] = Row(np.resize(np.array(values, dtype=float), 10))
    return Part(replica, CLOCK)


def now(text, **figures):
    return conditions.parse(text).over(part_with(**figures), CLOCK)[-1]


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("usual(x)", [1, 1, 9, 9, 1, 1, 50, 50, 50, 50], 1),
        ("recent(x)", [99, 0, 0, 0, 0, 0, 7, 0, 0, 0], 7),
        ("last(x)", [1, 2, 3, *[NAN] * 7], 3),
        ("jumps(x)", [0, 10, 10, 10, 10, 20, NAN, 30, 31, 40], 3),
        ("ago(x)", [30], 60),
        ("x > 1 or x <= 1 or x != 1", [NAN], 0),
        ("not x > 1 and not known(x)", [NAN], 1),
    ],
)
def test_the_functions_of_a_condition(text, values, expected):
    assert now(text, x=values) == expected


@pytest.mark.parametrize("text", ["open('f')", "x.real", "x[0]", "'a' == x", "1 < x < 2", "x +"])
def test_a_condition_is_no_program(text):
    with pytest.raises(ValueError, match=re.escape(repr(text))):
        conditions.parse(text)


@pytest.mark.parametrize(
    ("right", "wrong", "problem"),
    [
        ("jobs > 1", "job > 1", "7: signs[0].holds: not declared under figures: job"),
        ("backend", "broker", "1: tier: must be one of prober, proxy, service, backend, machine"),
        ("backend", "3", "1: tier: must be one of"),
        ("{jobs}", "{jbos}", "6: signs[0].says: {jbos} is not declared under figures or words"),
        ("{jobs}", "[{usual(job)}]", "6: signs[0].says: {usual(job)} is not declared"),
        ("{jobs}", "{usual(owner)}", "6: signs[0].says: {usual(owner)} is not declared"),
        ("{jobs}", "{5}", "6: signs[0].says: {5} is not declared"),
        ("{jobs}", "{jobs:byte}", "6: signs[0].says: {jobs:byte}: the unit must be one of"),
        ("{jobs}", "{ready jobs}", "6: signs[0].says: 'ready jobs': invalid syntax"),
        ("<user>", "<name>", "9: signs[0].advice: {user} is not declared"),
        ("[owner]", "[]", "9: signs[0].advice: {owner} is not declared"),
        ("{it} idles", "{ti} idles", "11: when_well: {ti} is not declared"),
        ("Add {service}", "Add {jobs}", "12: to_see_more: {jobs}: only {it} and {service}"),
    ],
)
def test_a_slip_in_signs_is_told_with_its_line(tmp_path, monkeypatch, right, wrong, problem):
    text = (
        "tier: backend\nfigures:\n  jobs: {by: tube}\n"
        "signs:\n  - failure_mode: full\n    says: Its {tube} has {jobs}\n    holds: jobs > 1\n"
        "    own_log: full for (?P<user>.+)\n    advice: Tell {owner} and {user} of {it}.\n"
        "words: [owner]\nwhen_well: '{it} idles'\nto_see_more: Add {service}.\n"
    )
    (tmp_path / "signs.yaml").write_text(text.replace(right, wrong))
    own = {"queue": Integration("queue", "Queue", folder=tmp_path)}
    monkeypatch.setattr("incidents.investigation.look.signs.integrations", lambda: own)

    with pytest.raises(FileError, match=re.escape(f"signs.yaml:{problem}")):
        knowledge.__wrapped__()


def test_a_count_or_an_age_of_start_times_is_no_time():
    part = part_with(started_at=[0, 0, 0, 0, 0, 0, 0, 20, 40, 60])

    said = wording.fill("{jumps(started_at)} times, {ago(started_at)} ago", part, {}, "hosts")

    assert said == "3 times, 30 s ago"


def test_no_sign_holds_on_no_data():
    assert [sign.failure_mode for _, sign in SIGNS if sign.holds and now(sign.holds)] == []


def test_signs_refer_only_to_failure_modes_that_exist():
    named = {mode for _, sign in SIGNS for mode in (*sign.explained_by, sign.otherwise)}

    assert named - failure_modes() == {""}


def test_a_sign_that_a_log_line_sets_off_is_a_whole_sentence_without_figures():
    words = {"it": "It", "service": "shop", "host": "app1", "caller": "web"}
    gaps = []
    for name, sign in SIGNS:
        if sign.own_log or sign.callers_log:
            captured = re.findall(r"\?P<(\w+)>", "".join([*sign.own_log, *sign.callers_log]))
            required = re.sub(r"\[[^\]]*\]", "", sign.says)
            gaps += {it for it, _ in PLACEHOLDER.findall(required)} - {*words, *captured}
            assert not re.search(r"[{}\[\]]", wording.fill(sign.says, part_with(), words, name))

    assert gaps == []


def test_every_query_is_promql_that_is_confined_to_its_replicas():
    for known in knowledge().values():
        for figure in known.figures.values():
            for query in figure.query:
                query = re.sub(r"\$[a-z]+", "some_metric", query)
                text = metrics.written_out(query, ["job", *figure.by], 'job="a"', "1m")
                selectors = Expression(text).selectors()
                assert selectors and all(it.pinned["job"] == "a" for it in selectors), text


@given(st.floats(0, 1e15), st.sampled_from(["bytes", "seconds", "share", "count", "per_second"]))
def test_no_figure_is_shown_with_an_exponent(value, unit):
    assert not re.search(r"\de[+-]?\d", wording.with_unit(value, unit, 0))


def test_figures_have_their_units():
    shown = [(4.14e8, "bytes"), (0.0285, "seconds"), (90000, "seconds"), (0.41, "share")]

    assert [wording.with_unit(*it, 0) for it in shown] == ["414 MB", "28.5 ms", "25 hours", "41%"]


def test_what_ended_some_scrapes_before_the_onset_is_not_recent():
    clock = conditions.Clock(CLOCK.times, onset=80, lead=120)
    part = part_with(x=[0, 0, 0, 5, 0, 0, 0, 0, 0, 0])

    assert conditions.parse("recent(x)").over(part, clock)[-1] == 0


def test_a_service_that_counts_its_errors_apart_has_a_share_of_them():
    known, names = knowledge()["application"], {"cart_requests_total", "cart_errors_total"}

    assert "sum(rate(cart_errors_total[rate])) / sum(rate(cart_requests_total[rate]))" in list(
        metrics.spellings(known.figures["error_share"], known, names)
    )


def test_a_size_is_decimal_unless_it_is_told_beside_a_round_binary_one():
    part = part_with(used_memory=[19 * 2**20 + 7], maxmemory=[20 * 2**20])

    assert wording.fill("{used_memory}", part, {}, "redis") == "19.9 MB"
    assert wording.fill("{used_memory} of {maxmemory}", part, {}, "redis") == "19 MB of 20 MB"


@pytest.mark.parametrize(
    ("status", "failure_mode", "confirms"),
    [
        (404, "health check is wrong", "alone"),
        (400, "server rejects what the proxy sends", "never"),
    ],
)
def test_a_bad_request_does_not_prove_a_health_check_wrong(status, failure_mode, confirms):
    of_checks = [it for it in knowledge()["haproxy"].signs if "check_code" in (it.holds or "")]

    (sign,) = [it for it in of_checks if now(it.holds, server_down=[1], check_code=[status])]

    assert (sign.failure_mode, sign.confirms) == (failure_mode, confirms)


@pytest.mark.parametrize(("others", "holds"), [([1], 1), ([1, 0], 0), ([1, NAN], 0), ([], 0)])
def test_a_primary_is_missed_only_if_every_other_server_is_seen_to_be_a_replica(others, holds):
    (sign,) = [it for _, it in SIGNS if it.failure_mode == "no primary"]
    demoted = part_with(is_replica=[0] * 7 + [1] * 3)
    family = [demoted.replica, *(part_with(is_replica=[it]).replica for it in others)]
    demoted.replica.family = family

    assert conditions.parse(sign.holds).over(demoted, CLOCK)[-1] == holds
