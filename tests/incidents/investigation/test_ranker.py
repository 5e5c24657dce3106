import gzip
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import promql_parser
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aiops.cli import main
from incidents.investigation.ranker.case import Case, LogLine, Series, ServiceChange
from incidents.investigation.ranker.metric_names import meaning
from incidents.investigation.ranker.queries import default_queries
from incidents.investigation.ranker.scoring import rank
from incidents.investigation.ranker.shifts import Shift

CALLS = [("web", "cart"), ("web", "search"), ("cart", "db"), ("batch", "db")]
SERVICES = ["batch", "cart", "db", "search", "web"]
USUAL = {"latency": 0.02, "success_pct": 100, "cpu": 20}
START, ONSET = 1_700_000_000, 1_700_000_000 + 30 * 60


def case(moves=None, seed=0, usual=USUAL, **fields):
    """Half an hour of quiet, then three minutes in which `moves` multiply the named series."""
    series = [Series(service, metric) for service in SERVICES for metric in usual]
    times = START + 60.0 * np.arange(33)
    noise = np.random.default_rng(seed).uniform(0.95, 1.05, (len(times), len(series)))
    values = np.array([usual[each.metric] for each in series]) * noise
    values[:, [each.metric == "success_pct" for each in series]] = 100
    for name, factor in (moves or {}).items():
        values[times >= ONSET, series.index(Series(*name.split("|")))] *= factor
    return replace(Case("web", "latency", ONSET, times, series, values, CALLS), **fields)


def first(of):
    return rank(of).services[0]


@pytest.mark.parametrize(
    ("moves", "cause", "reason"),
    [
        ({"web|latency": 20, "cart|latency": 20, "db|latency": 20}, "db", "latency rose"),
        ({"web|latency": 20, "cart|latency": 20}, "cart", "latency rose"),
        ({"web|latency": 9, "search|latency": 3, "search|cpu": 5}, "search", "cpu rose"),
        ({"web|success_pct": 0.9, "cart|success_pct": 0.9}, "cart", "success_pct fell"),
        ({"web|latency": 5, "search|latency": 5, "batch|cpu": 5}, "search", "latency rose"),
        ({"web|latency": 5, "db|latency": 0.01}, "web", "latency rose"),
    ],
)
def test_blame_goes_to_where_the_harm_begins(moves, cause, reason):
    assert first(case(moves)).service == cause
    assert reason in first(case(moves)).reason


@given(st.integers(0, 1000))
def test_it_is_not_sure_of_noise(seed):
    ranking = rank(case(seed=seed))

    assert not ranking.sure
    assert sorted(each.service for each in ranking.services) == SERVICES
    assert all(each.reason for each in ranking.services)


def test_it_is_sure_of_one_clear_fault_and_not_of_two():
    assert rank(case({"cart|cpu": 5})).sure
    assert not rank(case({"cart|cpu": 5, "search|cpu": 5})).sure


@pytest.mark.parametrize(
    ("metric", "factor"),
    [
        *(
            (name, 9)
            for name in ("latency-90", "responseTimeMs", "responsetime", "p99", "接口耗时")
        ),
        *((name, 9) for name in ("5xx_rate", "HTTP_5XX", "errorrate", "mem", "cpuusage")),
        *((name, 0.1) for name in ("disk_free", "可用内存", "成功率")),
    ],
)
def test_other_metric_names_are_understood(metric, factor):
    ranking = rank(case({f"db|{metric}": factor}, usual={metric: 50}, alert_metric="no column"))

    assert (ranking.services[0].service, ranking.services[0].score > 1) == ("db", True)


def test_a_metric_of_unknown_meaning_counts_for_little():
    ranking = rank(case({"db|zorp": 30}, usual={"zorp": 50}))

    assert (ranking.services[0].service, ranking.sure) == ("db", False)


def test_errors_count_though_their_series_begins_with_the_fault():
    failing = case(usual={"errors": 5})
    failing.values[failing.times < ONSET, SERVICES.index("db")] = np.nan

    assert "errors rose from 0" in first(failing).reason


def test_a_service_whose_metrics_stop_is_suspected():
    ranked = first(case({f"db|{metric}": np.nan for metric in USUAL} | {"cart|success_pct": 0.5}))

    assert (ranked.service, ranked.reason.split(";")[0]) == ("db", "its metrics stopped")


def test_a_recent_change_decides_between_equals():
    moves = {"cart|cpu": 5, "search|cpu": 5}
    for changed, other in (("cart", "search"), ("search", "cart")):
        changes = [
            ServiceChange(ONSET - 60, changed, "v2"),
            ServiceChange(ONSET - 7200, other, "v1"),
        ]
        ranked = first(case(moves, changes=changes))
        assert ranked.service == changed
        assert "it was changed: v2" in ranked.reason


def test_new_error_lines_count_and_usual_ones_do_not():
    usual = [LogLine(ONSET + s, "cart", "ERROR", f"no coupon {s}") for s in range(-120, 120)]
    new = [LogLine(ONSET + s, "search", "error", f"index {s} is corrupt") for s in range(9)]

    ranked = first(case(logs=usual + new))

    assert ranked.service == "search"
    assert "9 times, against 0 before" in ranked.reason


def test_network_delay_is_seen_between_log_lines():
    logs = []
    for at in range(ONSET - 120, ONSET + 120, 5):
        delay = 0.8 if at >= ONSET else 0.002
        logs += [LogLine(at, "db", "INFO", "done"), LogLine(at + delay, "cart", "INFO", "got it")]
    moves = {"web|latency": 20, "cart|latency": 20}

    assert first(case(moves)).service == "cart"
    assert first(case(moves, logs=logs)).service == "db"


def test_a_proxy_is_not_blamed_for_the_service_behind_it():
    plain = case({"web|latency": 5, "cart|latency": 9})
    proxy = 1.2 * plain.values[:, [plain.series.index(Series("cart", "latency"))]]
    proxy[plain.times >= ONSET] *= 1.5
    both = replace(
        plain,
        series=[*plain.series, Series("proxy", "latency")],
        values=np.hstack([plain.values, proxy]),
        calls=[*CALLS, ("web", "proxy")],
    )

    assert first(both).service == "cart"


@given(st.permutations(SERVICES), st.floats(1e-6, 1e6))
def test_names_and_units_do_not_matter(names, unit):
    plain, to = case({"web|latency": 9, "cart|latency": 9}), dict(zip(SERVICES, names, strict=True))
    renamed = replace(
        plain,
        alert_service=to["web"],
        series=[Series(to[each.service], each.metric) for each in plain.series],
        values=plain.values * unit,
        calls=[(to[caller], to[callee]) for caller, callee in CALLS],
    )

    assert first(renamed).service == to["cart"]
    assert first(renamed).score == pytest.approx(first(plain).score)


@given(
    arrays(float, (33, 15), elements=st.floats(-1e12, 1e12) | st.sampled_from([0, np.nan])),
    st.lists(st.tuples(st.sampled_from(SERVICES), st.sampled_from(SERVICES))),
    st.integers(START - 100, ONSET + 500),
)
def test_any_figures_and_any_graph_give_a_whole_ranking(values, calls, onset):
    ranked = rank(case(values=values, calls=calls, onset=onset)).services

    assert sorted(each.service for each in ranked) == SERVICES
    assert all(0 <= each.score < np.inf for each in ranked)


def write_case(folder, edit=lambda text: text, **description):
    recorded = case({"web|latency": 9, "cart|latency": 9})
    rows = [["time", *map("|".join, recorded.series)]]
    rows += [[int(at), *row] for at, row in zip(recorded.times, recorded.values, strict=True)]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    folder.mkdir()
    (folder / "metrics.csv.gz").write_bytes(gzip.compress(edit(text).encode()))
    alert = {"service": "web", "metric": "apdex", "time": ONSET + 120}
    (folder / "case.json").write_text(json.dumps({"alert": alert, "edges": CALLS} | description))
    return folder


def ranked_by_command(*arguments):
    return CliRunner().invoke(main, ["rank", *map(str, arguments)])


def test_the_command_ranks_each_case_with_no_database(tmp_path):
    write_case(tmp_path / "a"), write_case(tmp_path / "b")
    (tmp_path / "notes").mkdir()

    argv = [sys.executable, "-m", "aiops", "rank", tmp_path]
    output = subprocess.run(argv, env={}, capture_output=True, check=True).stdout

    lines = [json.loads(line) for line in output.splitlines()]
    assert [(*line, line["case"], line["ranking"][0]) for line in lines] == [
        ("case", "ranking", "a", "cart"),
        ("case", "ranking", "b", "cart"),
    ]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("time", "Time").replace(",", ", ") + "\n,,,\n",
        lambda text: "\n".join([text.split("\n")[0], *reversed(text.split("\n")[1:])]),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: text.replace(str(START), "2023-11-14T22:13:20Z"),
    ],
)
def test_a_file_as_people_save_it_ranks_like_a_clean_one(tmp_path, edit):
    clean, saved = (
        json.loads(ranked_by_command(folder, "--explain").stdout)
        for folder in (write_case(tmp_path / "clean"), write_case(tmp_path / "saved", edit))
    )

    assert saved == clean | {"case": "saved"}
    assert saved["verdict"] == "stands out"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("case.json", b"{", "Invalid JSON"),
        ("case.json", b'{"alert": {"service": "web"}}', "alert.time: Field required"),
        ("case.json", None, "has no case.json"),
        ("metrics.csv.gz", None, "has no metrics.csv"),
        ("metrics.csv.gz", b"time,a|b", "Not a gzipped file"),
        ("metrics.csv.gz", gzip.compress(b"time,a|b\n1,2\n")[:-9], "ended before"),
        ("metrics.csv.gz", gzip.compress(b""), "must be named time"),
        ("metrics.csv.gz", gzip.compress(b"time,a|b\n"), "no rows"),
        ("metrics.csv.gz", gzip.compress(b"time,cpu\n1,2\n"), "'cpu' is not named service|metric"),
        ("metrics.csv.gz", gzip.compress(b"time,a|b\n1,2\n2,x\n"), "line 3: could not convert"),
        ("metrics.csv.gz", gzip.compress(b"time,a|b\n1,2,3\n"), "line 2: 3 cells"),
        ("metrics.csv.gz", gzip.compress("time".encode("utf-16")), "not UTF-8"),
        ("logs.jsonl", b'\n{"time": 1}', "line 2: service: Field required"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_case_is_named_and_the_others_are_still_ranked(tmp_path, name, content, message):
    bad, _ = write_case(tmp_path / "bad"), write_case(tmp_path / "good")
    (bad / name).write_bytes(content) if content else (bad / name).unlink()

    outcome = ranked_by_command(tmp_path)

    assert outcome.exit_code == 1
    assert str(bad) in outcome.stderr
    assert message in outcome.stderr
    assert json.loads(outcome.stdout)["case"] == "good"


def test_a_folder_without_cases_is_refused(tmp_path):
    outcome = ranked_by_command(tmp_path)

    assert outcome.exit_code == 1
    assert "has no case.json" in outcome.stderr


def test_an_alert_outside_the_samples_is_pointed_out(tmp_path):
    folder = write_case(tmp_path / "late", alert={"service": "web", "time": ONSET + 86400})

    outcome = ranked_by_command(folder, "--explain")

    assert "needs samples both before and around its alert" in outcome.stderr
    assert json.loads(outcome.stdout)["verdict"] == "not sure"


def test_the_integrations_give_the_default_queries_by_their_documented_names():
    histograms = ["http_server_requests_seconds", "http_client_requests_seconds"]
    names = {f"{name}_{part}" for name in histograms for part in ("sum", "count")}
    names |= {"up", "container_cpu_usage_seconds_total", "container_memory_working_set_bytes"}
    names |= {"kube_pod_container_status_restarts_total", "memcached_current_connections"}

    queries = {query.metric: query for query in default_queries(names, "2m", ["env"])}

    assert queries.keys() == {
        *("latency", "success_ratio", "request_rate", "client_latency"),
        *("cpu", "memory", "restarts", "up", "connections"),
    }
    for query in queries.values():
        assert "env" in promql_parser.parse(query.text).prettify()
    assert "job" not in queries["cpu"].text
    told = {name: meaning(name, query.means) for name, query in queries.items()}
    assert (told["connections"].kind, told["connections"].direction) == ("saturation", 1)
    assert told["up"].direction == told["success_ratio"].direction == -1


def test_a_move_that_has_ended_gives_way_to_a_smaller_one_that_lasts():
    found = case()
    earlier, during = found.times[20], found.times >= found.times[20]
    found.values[20:26, found.series.index(Series("search", "cpu"))] *= 100
    found.values[during, found.series.index(Series("cart", "cpu"))] *= 2

    assert first(replace(found, onset=earlier)).service == "cart"


@pytest.mark.parametrize(
    ("unit", "told"),
    [
        ("share", "from 0.306% to 97.8%"),
        ("cores", "from 0.31% of a core to 98% of a core"),
        ("per_second", "from 0.00306 a second to 0.978 a second"),
        ("seconds", "from 3.06 ms to 978 ms"),
    ],
)
def test_a_move_is_told_in_its_unit(unit, told):
    assert str(Shift(Series("shop", "it"), 1, 0.00306, 0.978, unit)) == f"it rose {told}"
