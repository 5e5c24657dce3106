import gzip
import json
import os
import re
import resource
import tracemalloc
import zlib
from datetime import UTC, datetime
from functools import partial

import psutil
import pytest
from django.test import Client

from aiops.console.request_size import LARGEST_UPLOAD
from aiops.core.errors import RefusedError
from incidents.alerts.ingest import inbox, webhook
from incidents.alerts.ingest.rate_limits import Allowance
from incidents.alerts.models import Alert, Delivery
from incidents.alerts.senders import reading
from runbooks import schema
from tests.support.alerts import make_source, member, post, triage_settings
from tests.support.jobs import run_jobs
from tools.reference.limits import JSON_NESTING

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")

CPU_SECONDS, MEMORY = 5, 300 * 2**20
FULL = webhook.LARGEST_BODY - 100


def deepest_json():
    for depth in range(1, 1000):
        try:
            reading.read(reading.ANY_JSON, "[" * depth + "0" + "]" * depth)
        except RefusedError:
            return depth - 1
    return None


def test_the_manual_states_the_parsers_limit_of_nesting():
    assert deepest_json() == JSON_NESTING


def under_a_cap(attempt):
    """What `attempt` returns or raises, in a process with little memory and processor time.

    It borrows this one's database connection, which waits meanwhile.
    """
    output, said = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            most = psutil.Process().memory_info().data + MEMORY
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.write(said, str(attempt())[:2000].encode())
        except (RefusedError, MemoryError) as error:
            os.write(said, repr(error)[:2000].encode())
        finally:
            os._exit(0)
    os.close(said)
    with os.fdopen(output) as answer:
        return answer.read(), os.waitpid(pid, 0)[1]


def test_the_cap_stops_what_takes_too_much():
    assert under_a_cap(lambda: len(bytearray(2 * MEMORY))) == ("MemoryError()", 0)


def alert_with(annotations):
    return b'{"name": "A", "annotations": {%s}}' % annotations


def bomb():
    """16 GB once unpacked. After a full flush, each packed megabyte is the same bytes."""
    packer = zlib.compressobj(9)
    first, other = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return first + other * (FULL // len(other) - 2)


@pytest.mark.parametrize(
    ("make_body", "headers", "answer"),
    [
        (lambda: b" " * (FULL + 101), {}, "413 .*over 16 MB"),
        (bomb, {"Content-Encoding": "deflate"}, "413 .*over 16 MB"),
        (lambda: b"{}", {"Content-Encoding": "gzip"}, "400 .*not packed as"),
        (lambda: b"{}", {"Content-Encoding": "br"}, "415 .*gzip or deflate"),
        (lambda: b"[%s{}]" % (b"{}," * (FULL // 3)), {}, "400 .*over 1,000,000 values"),
        (lambda: b"[%s{}]" % (b"{}," * 499_000), {}, "400 .*at most 20000 items"),
        (lambda: b"[%s{}]" % (b"{}," * 19_999), {}, "400 .*name is required"),
        (lambda: json.dumps([{"name": "A"}] * 20_001), {}, "400 .*at most 20000 items"),
        (lambda: b"[" * 900_000, {}, "400 .*recursion limit"),
        (
            lambda: alert_with(b",".join(b'"%d":0' % n for n in range(500_000))),
            {},
            "400 .*over 500",
        ),
        (lambda: alert_with(b'"a": "%s"' % (b"x" * FULL)), {}, "400 .*1,000,000 characters"),
        (lambda: alert_with(b'"a": %s' % (b"9" * FULL)), {}, "400 .*number out of range"),
        (lambda: json.dumps([{"name": f"A{n}"} for n in range(20_000)]), {}, "202 .*20000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_webhook_answers_within_the_cap(db, make_body, headers, answer):
    source, body = make_source(kind="generic"), make_body()

    def attempt():
        response = post(source, body, **headers)
        return f"{response.status_code} {response.content.decode()}"

    said, status = under_a_cap(attempt)

    assert status == 0
    assert re.match(answer, said), said


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 2_000_001, "larger than 2,000,000 bytes"),
        ("[" * 1_000_000, "more than 30 levels"),
        ("[" + "a," * 900_000 + "]", "over 200,000 values"),
        ("--- a\n" * 300_000, "over 200,000 values"),
        (LAUGHS, "over 200,000 values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 5000}]", "over 5,000,000 characters"),
    ],
    ids=["size", "depth", "values", "documents", "aliases of lists", "aliases of text"],
)
def test_yaml_past_a_limit_is_refused_within_the_cap(text, cause):
    said, status = under_a_cap(partial(schema.read_definitions, text.encode(), "big.yaml"))

    assert status == 0
    assert re.search(rf"big.yaml:\d+: .*{cause}", said), said


@pytest.mark.parametrize(
    ("kind", "size"),
    [("multipart/form-data; boundary=x", "32 MB"), ("application/x-www-form-urlencoded", "2.5 MB")],
)
def test_a_large_form_is_refused_before_it_is_read(db, kind, size):
    # The test client raises if anything reads past the one byte that is there.
    response = Client(enforce_csrf_checks=True).generic(
        "POST", "/knowledge/", b"-", kind, CONTENT_LENGTH=str(LARGEST_UPLOAD + 1)
    )

    assert response.status_code == 413
    assert f"over {size}" in response.text


def test_a_source_over_its_rate_is_told_to_wait_and_others_are_not(source):
    triage_settings(source_rate_limit=2)
    body = {"alerts": [member(n=n) for n in range(100)]}
    assert post(source, body, Authorization="Bearer wrong").status_code == 401
    assert post(source, body).status_code == 202

    refused = post(source, body)

    assert (refused.status_code, refused["Retry-After"]) == (503, "5")
    assert b"over 2 alerts a minute" in refused.content
    assert post(make_source("other"), body).status_code == 202
    assert sum(it.alert_count for it in Delivery.objects.filter(outcome="pending")) == 200


def test_an_allowance_comes_back_evenly_and_cannot_be_saved_up():
    allowance = Allowance()
    assert not allowance.is_used_up(60, now=3600)
    allowance.spend(70)

    assert allowance.is_used_up(60, now=3609)
    assert not allowance.is_used_up(60, now=3611)


@pytest.mark.parametrize(
    ("pack", "encoding"), [(bytes, "identity"), (gzip.compress, "GZIP"), (zlib.compress, "deflate")]
)
def test_odd_but_ordinary_input_is_stored(source, pack, encoding):
    texts = {"description": "é磁 " * 16_667, "log": "panic\0at 0x0"}
    alert = member(annotations=texts) | {"startsAt": "2026-03-10T14:00:00.123456789-09:30"}
    body = json.dumps({"alerts": [alert]}, ensure_ascii=False).encode("utf-8-sig")

    assert post(source, pack(body), **{"Content-Encoding": encoding}).status_code == 202
    run_jobs(inbox.DRAIN)

    stored = Alert.objects.get()
    assert stored.annotations == texts | {"log": "panic\ufffdat 0x0"}
    assert stored.starts_at == datetime(2026, 3, 10, 23, 30, 0, 123456, UTC)
    assert stored.incident


def test_refused_bodies_that_share_a_commit_are_not_all_kept_unpacked(source):
    packed = gzip.compress(b" " * webhook.LARGEST_BODY)
    request = webhook.Request(source.name, "", "", {"content-encoding": "gzip"}, packed)

    tracemalloc.start()
    try:
        answers = webhook.receive([request] * 12)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert {status for status, _ in answers} == {401}
    assert peak < 6 * webhook.LARGEST_BODY


def test_a_flood_of_refusals_costs_a_source_no_more_than_those_that_are_kept(
    source, django_assert_max_num_queries
):
    with django_assert_max_num_queries(3 * inbox.KEPT_DELIVERIES):
        answers = webhook.receive([webhook.Request(source.name, "", "", {}, b"{}")] * 500)

    assert [status for status, _ in answers] == [401] * 500
    assert Delivery.objects.filter(outcome="refused").count() == inbox.KEPT_DELIVERIES
