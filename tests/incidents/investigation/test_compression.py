import pytest
from hypothesis import given
from hypothesis import strategies as st

from incidents.evidence.models import Evidence
from incidents.investigation.compression import LONGEST_OUTPUT, excerpt, selected, without_repeats

TABLE = {"columns": ["pid", "state", "query"], "rows": [[1, "idle", "a"], [2, "locked", "b"]]}
LOG = {"lines": ["timeout after 31 ms", "started", "timeout after 45 ms"]}
REQUESTS = {"lines": ["GET /a 200 3ms", "GET /a 500 4ms", "GET /a 200 2.5s"]}
DOCUMENT = {"lines": ['{"items": [{"name": "a"},', '{"name": "b"}]}']}


@pytest.mark.parametrize(
    ("data", "select", "lines"),
    [
        (TABLE, "query, pid", ["query | pid", "a | 1", "b | 2"]),
        (TABLE, "LOCKED", ["pid | state | query", "2 | locked | b"]),
        (LOG, "", ["timeout after 31 ms (x2)", "started"]),
        (REQUESTS, "", ["GET /a 200 3ms (x2) [3ms–2.5s]", "GET /a 500 4ms"]),
        (LOG, "start", ["started"]),
        (DOCUMENT, "$.items.1.name", ['"b"']),
        (
            {"series": [{"label": "up", "points": [[1, 1.0], [2, None]]}]},
            "",
            ["up: 00:00:01=1 00:00:02=-"],
        ),
    ],
)
def test_output_is_selected_by_column_path_or_template(data, select, lines):
    assert selected(data, select) == lines


@given(st.lists(st.text(max_size=2000)), st.text(max_size=5))
def test_without_a_cheap_model_output_is_cut_to_size(lines, select):
    shown = excerpt(Evidence(data={"lines": lines * 20}), select)

    assert len(shown["output"]) < LONGEST_OUTPUT + 60


def test_what_a_log_probe_has_folded_is_not_folded_again():
    lines = ["[9 times, 4 before] GET /a took 3ms", "[2 times, 70 before] GET /a took 9ms"]

    assert excerpt(Evidence(signal="log", data={"lines": lines}))["output"].splitlines() == lines


def test_the_decisive_line_of_a_long_log_is_kept_with_its_end():
    lines = [f"[9 times, 4 before] served the page {'a' * size}" for size in range(60)]
    lines.append(f"[new, 3 times] ERROR {'in module ' * 70}: password authentication failed")

    output = excerpt(Evidence(signal="log", data={"lines": lines}))["output"]

    assert "password authentication failed" in output
    assert output.endswith("more lines; ask again with select")


def test_a_log_that_was_read_twice_is_shown_once():
    def read(number, count, *more):
        lines = [f"[new, {count} times] pool exhausted after {count} ms", *more]
        values = {"text": "\n".join(lines)}
        return excerpt(Evidence(pk=number, signal="log", data={"lines": lines}, values=values))

    newer, older = without_repeats(
        [read(2, 19, "[1 times] HTTP 503"), read(1, 7, "[1 times] HTTP 401")]
    )

    assert str([newer, older]).count("pool exhausted") == 1
    assert older["output"] == "[1 times] HTTP 401\n… 1 lines like those of evidence 2"


def test_of_a_stack_trace_the_error_and_the_programs_own_frames_are_shown():
    kept = ['File "/srv/shop.py", line 101, in checkout', "psycopg.errors.UndefinedColumn: details"]
    dropped = ["Traceback (most recent call last):", "rv = self.dispatch_request()", "^^^^"]
    dropped.append('File "/venv/site-packages/flask/app.py", line 1511, in wsgi_app')
    lines = [f"[new, 9 times] {it} (first 10:28:48, last 10:30:47 UTC)" for it in kept + dropped]

    assert excerpt(Evidence(signal="log", data={"lines": lines}))["output"].split("\n") == lines[:2]


@pytest.mark.parametrize(
    ("logged", "shown"), [(3, {"logged": 3}), (0, {"holds": False, "logged": 0})]
)
def test_a_sign_that_only_logs_show_does_not_read_as_ruled_out(logged, shown):
    evidence = Evidence(probe="finding", values={"holds": False, "logged": logged})

    assert excerpt(evidence)["values"] == shown
