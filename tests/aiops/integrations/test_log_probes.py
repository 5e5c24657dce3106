from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incidents.catalog.resource import Resource
from incidents.evidence.log_templates import fold, template_of, templates_of
from incidents.evidence.log_times import dated_lines
from tests.support.log_story import assert_tells_the_story, loki_with
from tests.support.probing import make_connection, make_target, observe


@pytest.mark.parametrize("text", ["", "ERROR no date\n", "2001-01-01 00:00:00 ERROR long ago\n"])
def test_a_silent_or_undated_log_is_no_proof_of_no_errors(local_machine, tmp_path, text):
    (tmp_path / "cart.log").write_text(text)
    local_machine.target("host", log_files=[f"{tmp_path}/cart.log"])

    assert observe("file_logs").values["errors"] is None


JOURNALCTL = """
options = dict(word.partition("=")[::2] for word in sys.argv[1:])
start, end = (float(options[name][1:]) for name in ("--since", "--until"))
for at, line in reversed(STORY):
    if start <= at <= end and options["--unit"] == "cart.service":
        message = list(line.encode()) if "pool" in line else line
        message = message if len(line) < 4096 or "--all" in options else None
        print(json.dumps({"__REALTIME_TIMESTAMP": str(int(at * 1e6)), "MESSAGE": message}))
"""


def test_the_journal_shows_what_is_new_since_the_alert(local_machine, story):
    entries = [(at.timestamp(), line) for at, line in story]
    local_machine.install("journalctl", f"STORY = {entries!r}{JOURNALCTL}")
    local_machine.target("process", manager="systemd", name="cart.service")

    assert_tells_the_story(observe("journal_logs"))


def test_long_messages_in_the_journal_are_read_and_do_not_crowd_out_the_newest(
    local_machine, story
):
    last = story[-1][0].timestamp()
    entries = f"""[({last} + n / 1000, "ERROR dump " + "x " * 20_000) for n in range(250)]
STORY.append(({last} + 1, "FATAL giving up " + "y " * 3000))"""
    local_machine.install("journalctl", f"STORY = {entries}{JOURNALCTL}")
    local_machine.target("process", manager="systemd", name="cart.service")

    text = observe("journal_logs").values["text"]

    assert "ERROR dump" in text
    assert "FATAL giving up" in text


def test_an_alert_about_a_machine_reads_its_whole_journal(local_machine):
    local_machine.install("journalctl", "")
    unit = {"manager": "systemd", "name": "cart.service"}
    make_target("cart", "process", local_machine.reader, config=unit, service="cart", host="a")
    make_target("a", "host", local_machine.reader, host="a")

    for resource in (Resource(host="a"), Resource(service="cart", host="a")):
        assert observe("journal_logs", {"resource": resource}).target == str(resource)


@pytest.fixture
def loki(story):
    with loki_with(story) as server:
        make_connection("loki", "loki", {"url": server.url, "headers": {"X-Scope-OrgID": "shop"}})
        yield server


def test_loki_shows_what_is_new_since_the_alert(loki):
    assert_tells_the_story(observe("loki_logs"))
    asked = loki.requests[0]
    assert (asked.path, asked.headers["X-Scope-OrgID"]) == ("/loki/api/v1/query_range", "shop")


def test_a_busy_stream_hides_neither_the_first_error_nor_the_last(loki, story):
    last = story[-1][0]
    story += [(last + timedelta(milliseconds=n), f"tick {n}") for n in range(1, 6000)]
    story.append((last + timedelta(seconds=10), "FATAL giving up"))

    text = observe("loki_logs").values["text"]

    assert "pool exhausted" in text
    assert "giving up" in text


def test_the_look_finds_a_sign_behind_more_lines_than_it_reads(loki, story):
    last = story[-1][0]
    story.append((last, "OSError: [Errno 24] Too many open files"))
    story += [(last + timedelta(milliseconds=n), f"tick {n}") for n in range(1, 3000)]

    scope = {"since": last - timedelta(seconds=5)}
    evidence = observe("finding", scope, failure_mode="file descriptors exhausted")

    assert evidence.values["logged"] == 1


def test_streams_of_another_environment_are_left_out(loki):
    resource = Resource(service="cart", environment="staging")
    observe("loki_logs", {"resource": resource, "labels": {"env": "stg"}})

    expected = '{service_name="cart", env=~"(?i)stag|stage|staging|stg|"}'
    assert loki.requests[-1].query["query"] == expected


def test_names_stay_text_in_logql(loki):
    observe("loki_logs", {"resource": Resource(service='a"} |= "')}, contains='(x"')

    assert loki.requests[-1].query["query"] == r'{service_name="a\"} |= \""} |~ "(?i)\\(x\""'


@pytest.mark.parametrize(
    "line",
    [
        "2030-12-31T15:04:05Z up",
        "2030-12-31 23:04:05,000 INFO up",
        "2030/12/31 23:04:05 [error] up",
        "2030-12-31 15:04:05.000 UTC [7] LOG: up",
        "2030-12-31 10:04:05 -0500 up",
        "Dec 31 23:04:05 web1 app: up",
        '10.0.0.1 - - [31/Dec/2030:16:04:05 +0100] "GET /"',
        '{"ts": 1924959845.0, "msg": "up"}',
        '{"time":1924959845000}',
    ],
)
def test_common_spellings_of_a_time_agree_and_a_stack_trace_inherits_it(line):
    written = datetime(2031, 1, 1, tzinfo=timezone(timedelta(hours=8)))

    times = [at for at, _ in dated_lines(f"{line}\n  at main", written)]

    assert times == [datetime(2030, 12, 31, 15, 4, 5, tzinfo=UTC).timestamp()] * 2


def test_a_new_status_or_a_failure_is_not_folded_into_the_routine_line():
    routine = "the nightly export of the orders table to the archive {}"
    lines = [(0, routine.format("finished")), (9, routine.format("failed"))]
    lines += [(0, '"GET /a HTTP/1.1" 200 51'), (9, '"GET /a HTTP/1.1" 502 51')]
    lines += [(0, "订单1已保存"), (9, "订单22已保存")]

    assert [t.example for t in fold(lines, since=5) if t.new] == [lines[1][1], lines[3][1]]


@pytest.mark.parametrize(
    "line",
    [
        "GET /cart/7 {} 12.5 ms - 512",
        "POST /pay -> {} in 3ms",
        '[GIN] 2030/12/31 - 15:04:05 | {} |  1.2ms | 10.0.0.1 | GET "/cart"',
        "[I 301231 15:04:05 web:2271] {} GET /cart (10.0.0.1) 1.20ms",
        '{{"path": "/cart", "status_code": {}}}',
    ],
)
def test_a_status_is_told_apart_wherever_it_stands(line):
    folded = fold([(9, line.format(status)) for status in (200, 500, 200)], since=5)

    assert [(template.count, template.trouble) for template in folded] == [(1, True), (2, False)]


@pytest.mark.parametrize(
    ("line", "before", "since", "shown"),
    [
        ("GET /a {} ms", [200, 204], [201, 500], " [201 ms–500 ms, before 200 ms–204 ms]"),
        ("15:04:05,120 done in {}", ["9ms"], ["8ms", "1.2s"], " [in 8ms–1.2s, before 9ms]"),
        ('{{"ts":1924959845,"wait":{}}}', [], [0.01, 0.8], " [wait 0.01–0.8]"),
        ("请求耗时{}毫秒", [5], [900], " [900毫秒, before 5毫秒]"),
        ("GET /user {}ms", [5], [900], " [900ms, before 5ms]"),
        ("took {}ms", [10, 14], [9, 15], ""),
        ("order_id={0} from 10.0.0.{0}:{0} for /u/{0}", [1], [2, 250], ""),
    ],
)
def test_numbers_that_moved_are_shown_as_a_range(line, before, since, shown):
    lines = [(at, line.format(n)) for at, numbers in ((0, before), (9, since)) for n in numbers]

    assert [str(template.ranges) for template in fold(lines, since=5)] == [shown]


@given(st.lists(st.tuples(st.none() | st.floats(0, 10), st.text(max_size=30))))
def test_folding_counts_each_line_once(lines):
    templates = fold(lines, since=5)

    assert sum(template.count for template in templates) == sum(bool(t.strip()) for _, t in lines)


@given(st.lists(st.integers(0), min_size=1))
def test_lines_that_differ_only_in_numbers_are_one_template(numbers):
    assert len(fold([(1, f"user u{n} paid {n}.50 at 10.0.{n}.1") for n in numbers], since=0)) == 1


def test_a_whole_log_has_the_templates_of_its_lines():
    lines = ["job x7Kq2 failed after 30ms", "job P9zzT failed after 4.5s", "", "\tat v2.Job", "ok"]

    assert templates_of(lines) == [template_of(line) for line in lines]
    assert templates_of(lines)[:2] == ["job <*> failed after <*>"] * 2
    assert templates_of([]) == []
