import gzip
import json
import os
import re
import resource
import zlib
from datetime import UTC, datetime
from functools import partial

import psutil
import pytest
from django.conf import settings
from django.test import Client

from aiops.api import pagination, parsers
from aiops.connectors import http, mcp, promql
from aiops.console.request_size import LARGEST_UPLOAD
from aiops.core import durations, yamlfile
from aiops.core.errors import RefusedError
from incidents.alerts import matchers
from incidents.alerts.ingest import inbox, reports, webhook
from incidents.alerts.ingest.rate_limits import Allowance
from incidents.alerts.models import Alert, TriageSettings
from incidents.alerts.senders import base, fields, labels, reading
from incidents.evidence import observer
from incidents.investigation import conversation
from incidents.investigation.ranker import folders
from incidents.legacy import files
from learning import knowledge
from remediation.planning import proposals
from remediation.scripts import gate
from runbooks import schema
from tests.support.alerts import make_source, member, post, triage_settings
from tests.support.jobs import run_jobs
from tests.support.paths import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")

UNITS = {"KiB": 2**10, "MiB": 2**20, "MB": 10**6}
CPU_SECONDS, MEMORY = 5, 300 * 2**20
FULL = webhook.LARGEST_BODY - 100


def deepest_json():
    for depth in range(1, 1000):
        try:
            reading.read(reading.ANY_JSON, "[" * depth + "0" + "]" * depth)
        except RefusedError:
            return depth - 1
    return None


def test_the_page_states_the_limits_of_the_code():
    page = (ROOT / "docs/limits.md").read_text()
    rows = re.findall(r"^\| (.+?) \| ([\d,.]+) ?(\w*) \|", page, re.MULTILINE)
    stated = {name: float(n.replace(",", "")) * UNITS.get(unit, 1) for name, n, unit in rows}
    triage = TriageSettings()

    assert stated == {
        "Body, as sent and once unpacked": webhook.LARGEST_BODY,
        "Alerts in a body": reading.MOST_ALERTS,
        "Values in a body, counted as its commas and opening brackets": reading.MOST_VALUES,
        "Nesting of a body": deepest_json(),
        "Labels of an alert; likewise annotations, and links": reading.MOST_LABELS,
        "Text of an alert": reading.MOST_CHARACTERS,
        "Text that a field mapping makes of a body": fields.MOST_MAPPED,
        "Alerts a minute from one source to one web process (`source_rate_limit`)": (
            triage.source_rate_limit
        ),
        "Alerts waiting in the inbox (`inbox_limit`)": triage.inbox_limit,
        "Name of an alert": base.LONGEST_NAME,
        "Service, host or other part of a resource": labels.LONGEST_PART,
        "File": yamlfile.MAX_BYTES,
        "Nesting of a file": yamlfile.MAX_DEPTH,
        "Keys and values, with aliases expanded": yamlfile.MAX_NODES,
        "Text, with aliases expanded": yamlfile.MAX_CHARACTERS,
        "A duration": durations.MOST_DAYS,
        "Checks in a runbook's `diagnose`; likewise in `verify`": schema.MAX_CHECKS,
        "Steps in one list": proposals.MAX_STEPS,
        "Steps in a fix, with those inside other steps": proposals.MAX_STEPS_IN_ALL,
        "Steps inside steps": proposals.MAX_NESTING,
        "Form with files, all together": LARGEST_UPLOAD,
        "Form without files": settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        "Document of the knowledge base": knowledge.MAX_BYTES,
        "Body of an API request": parsers.MOST_BYTES,
        "Rows in a page of the API": pagination.NewestFirst.max_page_size,
        "Description of a reported incident": reports.LONGEST_DESCRIPTION,
        "Question to the agent": conversation.LONGEST_TEXT,
        "Label matchers": matchers.LONGEST_TEXT,
        "PromQL query": promql.MAX_LENGTH,
        "Arguments of a script": gate.MAX_ARGUMENTS,
        "One argument of a script": gate.MAX_LENGTH,
        "File for `aiops import`": files.LARGEST_FILE,
        "File for `aiops rank`, once unpacked": folders.MOST_BYTES,
        "Data of one piece of evidence": observer.MAX_DATA_BYTES,
        "Its summary": observer.MAX_TEXT,
        "Reply of Prometheus or Loki": http.MAX_REPLY_BYTES,
        "Reply or event of an MCP server": mcp.MAX_REPLY_BYTES,
    }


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
    assert inbox.alerts_waiting() == 200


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
