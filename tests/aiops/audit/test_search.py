import csv
import json
from datetime import UTC, datetime, timedelta

import pytest

from aiops.audit import search, trail
from aiops.audit.models import AuditEntry
from aiops.core.roles import Actor
from incidents.catalog.models import Team
from tests.support.console import ApiClient

pytestmark = pytest.mark.django_db
Kind = AuditEntry.Kind
NOON = datetime(2025, 3, 10, 12, tzinfo=UTC)
SEARCH = "/admin/core/auditentry/"


def note(summary, actor="ada", kind=Kind.RESPONSE, days=0, **more):
    at = NOON + timedelta(days)
    return trail.record(kind, "noted", Actor(actor), summary, at=at, **more).pk


@pytest.fixture(params=[10_000, 1], ids=["among the recent", "through the index"])
def found(request, monkeypatch, root):
    monkeypatch.setattr(search, "RECENT", request.param)
    return lambda **query: [e.pk for e in root.get(SEARCH, query).context["entries"]]


def test_words_phrases_and_chinese_are_found_wherever_they_stand(found):
    chinese = note("db-1的磁盘满了，已清理", incident_id=7)
    host = note("Checkout is slow on db-12.example.com: 盘 is no 磁")
    changed = note("", before={"why": "one\nquota"}, after={"why": "临时扩容"}, context={"n": 404})
    expected = {
        "磁盘": [chinese],
        "满": [chinese],
        "盘磁": [],
        "扩容": [changed],
        "#7": [chinese],
        "db-1": [chinese],
        "DB-12.example.com": [host],
        "check slow": [host],
        "slow 磁盘": [],
        '"is slow"': [host],
        '"slow is"': [],
        "quota 404": [changed],
        "it's & (odd) | \\ :* ! 100%": [],
    }

    assert {text: found(q=text) for text in expected} == expected


def test_filters_narrow_by_actor_kind_object_and_day(root):
    team = Team.objects.create(name="shop")
    early = note("a", "Ada", days=-1)
    by_token = note("b", "Ada (token ci)", Kind.APPROVAL)
    late = note("c", "adam", Kind.CONFIGURATION, days=1, subject=team)

    def found(**query):
        page = root.get(SEARCH, {"until": "2025-12-31"} | query)
        return [entry.pk for entry in page.context["entries"]]

    assert found(actor="ada") == [by_token, early]
    assert found(kind="approval") == [by_token]
    assert found(object_type="catalog.team", object_id=team.pk) == [late]
    assert found(since="2025/3/10", until="2025-03-10") == [by_token]
    root.cookies["time_zone"] = "Pacific/Auckland"
    assert found(since="2025-03-10", until="2025-03-10") == [early]
    assert "year first" in root.get(SEARCH, {"since": "03/10/2025"}).text


def test_pages_follow_each_other_without_gap_or_repeat(monkeypatch):
    monkeypatch.setattr(search, "RECENT", 2)
    api, seen = ApiClient(), []
    # An imported entry is older than its id says, and several may share a time.
    written = [(days, note("disk", days=days)) for days in (0, 0, -5, 0, 2, -5, 1)]

    url = "/api/v1/audit?q=disk&page_size=2"
    while url:
        page = api.get(url).json()
        url, seen = page["next"], seen + [entry["id"] for entry in page["results"]]

    assert seen == [pk for _, pk in sorted(written, reverse=True)]


def test_a_search_is_exported_whole_with_text_as_text(root):
    texts = ['=HYPERLINK("x"),\n磁盘', "\t＝1+1 磁盘", *["磁盘"] * 60]
    for text in [*texts, "Something else"]:
        note(text)

    as_csv = root.get(SEARCH, {"q": "磁盘", "export": "csv"}).getvalue().decode("utf-8-sig")
    as_lines = ApiClient().get("/api/v1/audit/export/jsonl", {"q": '"磁盘"', "kind": "response"})

    rows = csv.DictReader(as_csv.splitlines(keepends=True))
    assert [row["summary"] for row in rows][:62] == [f"'{texts[0]}", f"'{texts[1]}", *texts[2:]]
    assert "Something else" not in as_csv
    assert [json.loads(line)["summary"] for line in as_lines.getvalue().splitlines()] == texts
    assert AuditEntry.objects.get(event="audit_exported", actor="root").context == {"q": "磁盘"}


def test_a_huge_entry_is_stored_and_found(found):
    huge = note("needle " + " ".join(f"w{number}" for number in range(300_000)) + "x" * 5000)

    assert found(q="needle") == [huge]
