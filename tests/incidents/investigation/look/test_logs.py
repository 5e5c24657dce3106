import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incidents.evidence.log_times import Log, time_in
from incidents.investigation.look.lines import address_named, plain, quoted
from incidents.investigation.look.log_signs import sign_in
from incidents.investigation.look.question import Deploy
from tests.support.looks import (
    ONSET,
    blamed,
    looked,
    process,
    repeated,
    server,
)

WRITTEN = datetime(2026, 12, 31, 6, 10, tzinfo=UTC)
CALLS = [("shop", "cache"), ("shop", "db")]
OOM = "redis.exceptions.OutOfMemoryError: command not allowed when used memory > 'maxmemory'."
REFUSED = (
    "redis.exceptions.ConnectionError: Error 111 connecting to cache1:6379. Connection refused."
)


@pytest.mark.parametrize(
    "line",
    [
        "7:M 31 Dec 2026 06:08:17.771 # Background saving error",
        "2026-12-31 06:08:17.771 UTC [91] FATAL:  sorry, too many clients already",
        "2026-12-31  6:08:17 0 [Warning] Aborted connection 5",
        "261231  6:08:17 [ERROR] mysqld got signal 11 ;",
        "2026/12/31 06:08:17 [emerg] 1#1: unknown directive",
        "10.0.0.1:4000 [31/Dec/2026:06:08:17.771] web stock/api1 0/0/0/1/1 200",
        '10.0.0.1 - - [31/Dec/2026 06:08:17] "GET / HTTP/1.1" 500 -',
        "2026-12-31 07:08:17.771+01:00 [warning] <0.1.0> memory resource limit alarm set",
        "31-Dec-2026 06:08:17.771 SEVERE [main] failed",
        "[Thu Dec 31 06:08:17.771000 2026] [core:error] failed",
        "E1231 06:08:17.771000 1 main.go:9] failed",
        "Dec 31 06:08:17 app1 shop[1]: the token of 2020-01-01 00:00:00 has expired",
    ],
)
def test_each_programs_log_is_dated_in_its_own_format(line):
    assert int(time_in(line, WRITTEN)) == datetime(2026, 12, 31, 6, 8, 17, tzinfo=UTC).timestamp()


def test_what_a_program_prints_as_it_dies_has_the_time_of_the_last_write():
    log = Log(["2026-12-30 01:00:00 started", "Traceback (most recent call last):"], WRITTEN)

    assert log.time_of(1) == WRITTEN.timestamp()


@pytest.mark.parametrize(
    ("line", "technology", "mode"),
    [
        (OOM, "redis", "memory limit reached"),
        ("ReplyError: READONLY You can't write against a read only replica.", "redis", "read-only"),
        ("JedisDataException: MISCONF Redis is configured to save", "redis", "cannot save"),
        ("ERR max number of clients reached", "redis", "connections exhausted"),
        ("pq: sorry, too many clients already", "postgresql", "connections exhausted"),
        ("PSQLException: ERROR: deadlock detected", "postgresql", "deadlocks"),
        ('UndefinedColumn: column "sku" does not exist', "postgresql", "schema mismatch"),
        ("Error 1040 (08004): Too many connections", "mysql", "connections exhausted"),
        ("(1205, 'Lock wait timeout exceeded; try restarting')", "mysql", "blocked queries"),
        ("ProbableAuthenticationError: ACCESS_REFUSED", "rabbitmq", "authentication fails"),
        (
            "(406, 'PRECONDITION_FAILED - message size 31 is larger than configured max size 16')",
            "rabbitmq",
            "message too large",
        ),
        ("MemcacheServerError: b'object too large for cache'", "memcached", "item too large"),
        ("dial tcp 10.0.0.7:9000: connect: connection refused", "exporters", "service down"),
        ("x509: certificate has expired or is not yet valid", "http", "certificate expired"),
        ("HTTPError: 410 Client Error: Gone for url: /v1", "application", "request rejected"),
    ],
)
def test_a_clients_error_names_the_technology_and_the_reason(line, technology, mode):
    rule = sign_in(line, None)

    assert (rule.technology, rule.sign.failure_mode) == (technology, mode)


@pytest.mark.parametrize(
    ("line", "address"),
    [
        (REFUSED, ("cache1", 6379)),
        ('connection to server at "db1" (10.0.0.5), port 5432 failed', ("db1", 5432)),
        ("HTTPConnectionPool(host='pay.example', port=443): Read timed out", ("pay.example", 443)),
        ('03:12:01 client: 10.1.1.1, upstream: "http://10.0.0.2:8001/a"', ("10.0.0.2", 8001)),
        (
            "2027-01-04T03:12:01Z main.go:42 dial tcp db.internal:5432: timeout",
            ("db.internal", 5432),
        ),
        ("read tcp 127.0.0.1:54321->127.0.0.1:6380: i/o timeout", ("127.0.0.1", 6380)),
        ("[cart:118] Error 111 connecting to localhost:6380.", ("localhost", 6380)),
        ("pool.rb:57 refused by db1:5432", ("db1", 5432)),
        ("2027-01-04 03:12:01 ConnectionRefusedError: [Errno 111]", None),
    ],
)
def test_the_server_is_read_from_its_clients_error(line, address):
    assert address_named(line) == address


@pytest.mark.parametrize("time", ["2027-01-04 03:12:01 0 [ERROR]", "[04/Jan/2027:03:12:01 +0000]"])
@pytest.mark.parametrize("path", ["/usr/sbin/mariadbd", "./app", "../app"])
def test_a_quoted_line_loses_its_time_and_keeps_its_path(time, path):
    assert quoted(f"{time} {path}: bad option") == f"{path}: bad option"


@given(st.text(max_size=300))
def test_any_line_can_be_read(line):
    assert len(quoted(plain(line))) <= 240
    assert (address_named(line) or ("x", 0))[0]


def test_log_text_alone_gives_a_likely_cause():
    found, told = looked(process("shop", "app1", *repeated(OOM)), process("redis", "cache1"))

    assert blamed(found) == ("redis", "memory limit reached", False)
    assert "shop has logged 36 errors since 03:12 UTC" in told.summary


def test_the_servers_own_state_confirms_it_in_figures_with_units():
    full = {"used_memory": 20.5 * 2**20, "maxmemory": 20 * 2**20}
    sources = (
        process("shop", "app1", *repeated(OOM)),
        server("cache", "cache1", "redis", 6379, **full),
    )

    found, told = looked(*sources, calls=CALLS)

    assert blamed(found) == ("cache", "memory limit reached", True)
    assert told.summary.startswith("Redis (cache) on cache1 is at its 20 MB memory limit")


def test_an_error_that_stopped_before_the_onset_is_not_current():
    found, told = looked(process("shop", "app1", *repeated(OOM, -900, -20)))

    assert found.cause is None
    assert "maxmemory" not in str(told)


def test_an_error_that_has_long_been_written_is_only_also_noticed():
    lines = [*repeated(OOM, -3000), *repeated("KeyError: 'customer'")]

    found, told = looked(process("shop", "app1", *sorted(lines)))

    assert blamed(found) == ("shop", "new error", False)
    assert "KeyError: 'customer'" in told.summary
    assert told.also_noticed[0].text.startswith("From before: ")


def test_a_caller_that_cannot_reach_a_server_which_answers_is_the_one_blamed():
    lines = repeated(REFUSED.replace("6379", "6380"))
    sources = process("shop", "app1", *lines), server("cache", "cache1", "redis", 6379)

    found, told = looked(*sources, calls=CALLS)

    assert blamed(found) == ("shop", "cannot reach a dependency", False)
    assert (
        "cache1:6380" in told.summary and "although Redis (cache) on cache1 answers" in told.summary
    )


@pytest.mark.parametrize(
    ("caller_started", "host", "cause"),
    [
        (-9000, "cache1", ("cache", "not listening")),
        (-2, "cache1", ("shop", "cannot reach a dependency")),
        (-9000, "other9", ("shop", "cannot reach a dependency")),
        (-9000, "127.0.0.1", ("shop", "cannot reach a dependency")),
    ],
)
def test_a_server_that_runs_without_its_port_is_blamed_by_its_own_old_callers(
    caller_started, host, cause
):
    lines = repeated(REFUSED.replace("cache1", host))
    sources = (
        process("shop", "app1", *lines, started_at=ONSET + caller_started),
        process("cache", "cache1", port=6390, started_at=ONSET - 9000),
        server("cache", "cache1", "redis", 6390),
    )

    found, told = looked(*sources, calls=CALLS)

    assert blamed(found) == (*cause, False)
    assert ("it listens on port 6390" in told.summary) == (cause[0] == "cache")


@pytest.mark.parametrize(("limit", "advised"), [(20 * 2**20, ["31457280"]), (0, [])])
def test_the_advice_names_a_higher_limit_and_never_none(limit, advised):
    cache = server("cache", "cache1", "redis", 6379, maxmemory=limit)

    _, told = looked(process("shop", "app1", *repeated(OOM)), cache, calls=CALLS)

    assert re.findall(r"SET maxmemory (\w+)", told.advice) == advised


def test_a_failed_start_of_an_earlier_run_does_not_explain_a_later_stop():
    emergency = (-100, '[emerg] 1#1: unknown directive "x" in /etc/nginx/nginx.conf:3')
    ended = {"running": 0, "stopped": 1, "started_at": ONSET - 90, "ended_at": ONSET}

    found, _ = looked(process("nginx", "web1", emergency, **ended), alert="NginxDown", on="nginx")

    assert blamed(found) == ("nginx", "process stopped", True)


def test_what_a_log_line_puts_into_a_command_stays_one_word():
    line = 'FATAL:  too many connections for role "x; DROP TABLE `orders`"'

    found, told = looked(process("shop", "app1", *repeated(line)), process("postgres", "db1"))

    assert "`ALTER ROLE 'x; DROP TABLE orders' CONNECTION LIMIT -1`" in told.advice
    assert found.cause.labels == {}


def test_a_refusal_that_only_one_replica_gets_is_that_replicas_fault():
    denied = repeated('FATAL:  password authentication failed for user "shop"')
    db = server("db", "db1", "postgresql", 5432)

    def cause(second_logs):
        replicas = process("shop", "app1", *denied), process("shop", "app2", *second_logs)
        return looked(*replicas, db, calls=CALLS)[0].cause

    assert (cause([(0, "ok")]).resource.host, cause(denied).resource.host) == ("app1", "db1")


FRAMES = '\n  File "/srv/shop/cart.py", line 9, in add' * 90
DENIED = 'FATAL:  password authentication failed for user "shop"'


@pytest.mark.parametrize(
    "line",
    [
        json.dumps(
            {"msg": "failed", "exc": f"Traceback (most recent call last):{FRAMES}\n{DENIED}"}
        ),
        json.dumps({"level": 50, "err": {"message": DENIED}}),
        f"level=error err={json.dumps(DENIED)}",
        f"ERROR {FRAMES.replace(chr(10), ' |')} {DENIED}",
    ],
    ids=["python", "pino", "logfmt", "one line"],
)
def test_a_structured_line_says_what_a_plain_one_does(line):
    found, _ = looked(process("shop", "app1", *repeated(line)), process("postgres", "db1"))

    assert blamed(found) == ("postgres", "authentication fails", False)


def test_a_field_that_is_a_secret_is_not_quoted():
    line = json.dumps({"level": "error", "msg": "no such customer", "password": "hunter2hunter2"})

    _, told = looked(process("shop", "app1", *repeated(line)))

    assert "no such customer" in told.summary and "hunter2" not in str(told)


@pytest.mark.parametrize("line", ["INFO calling redis timeout=5", "INFO synced=9 errors=0"])
def test_a_setting_or_a_count_of_none_is_no_error(line):
    assert looked(process("shop", "app1", *repeated(line)))[0].cause is None


def test_an_error_that_the_process_got_over_does_not_explain_its_later_stop():
    lines = repeated("PermissionError: [Errno 13] Permission denied: 'a.db'", -120, -60)
    ended = {"running": 0, "stopped": 1, "started_at": ONSET - 900, "ended_at": ONSET}

    assert blamed(looked(process("shop", "app1", *lines, **ended))[0])[1] == "process stopped"
    assert looked(process("shop", "app1", *lines))[0].cause is None


@pytest.mark.parametrize(
    ("error", "reason", "confirms"),
    [
        ("[SSL: TLSV1_ALERT_PROTOCOL_VERSION] tlsv1 alert protocol version", "in common", "alone"),
        ("[SSL: WRONG_VERSION_NUMBER] wrong version number", "plain text", "alone"),
        ("[SSL: SSLV3_ALERT_HANDSHAKE_FAILURE] sslv3 alert handshake failure", "as when", "never"),
    ],
)
def test_a_failed_handshake_is_confirmed_only_with_its_reason(error, reason, confirms):
    sign = sign_in(error, None).sign

    assert (reason in sign.says, sign.confirms) == (True, confirms)


def test_a_replica_that_its_primary_refuses_is_not_said_to_refuse_its_clients():
    line = "Unable to AUTH to MASTER: -WRONGPASS invalid username-password pair"
    replica = server("cache", "cache2", "redis", 6379, link_to_primary=0)
    its_log = process("cache", "cache2", *repeated(line), port=6379)

    found, _ = looked(replica, its_log, alert="RedisReplicationBroken", on="cache")

    assert found.cause.failure_mode == "primary refuses its replica"
    assert [it.failure_mode for it in (*found.effects, *found.others)] == ["replication broken"]


def test_of_the_errors_with_which_a_program_ended_the_first_is_quoted():
    lines = [
        (0, "[Warning] Could not raise the number of open files"),
        (0, "[ERROR] InnoDB: The log sequence number is in the future"),
        (0, "[ERROR] Aborting"),
    ]

    _, told = looked(process("shop", "app1", *lines, running=0, start_fails=1))

    assert "“InnoDB: The log sequence number is in the future”" in told.summary


def test_a_long_line_of_logfmt_is_quoted_by_its_message_and_its_error():
    line = f'level=warn file={"/x" * 150} msg="Evaluating rule failed" n=1 err="many-to-many"'

    assert quoted(line) == "Evaluating rule failed: many-to-many"


def test_a_release_after_the_trouble_began_is_not_said_to_have_begun_it():
    def said(after):
        deploys = [Deploy("shop", ONSET + after, "2.1")]
        _, told = looked(process("shop", "app1"), deploys=deploys)
        return " ".join([told.summary, *(it.text for it in told.also_noticed)])

    assert "the trouble began with that deploy" in said(-10)
    assert "got a new release" in said(170) and "the trouble began" not in said(170)
