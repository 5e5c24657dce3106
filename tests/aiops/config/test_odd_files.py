"""The files in wire/files, and others of their kinds."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile

from aiops.cli import main
from incidents.alerts.models import InhibitRule, MaintenanceWindow
from incidents.models import Incident
from learning.chunking import chunks_of
from learning.models import KnowledgeDocument
from remediation.models import FreezeWindow
from runbooks.schema import Detect
from tests.support.paths import WIRE

pytestmark = pytest.mark.django_db

FILES = WIRE / "files"


def aiops(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.fixture
def written(tmp_path):
    def written(text, name="file"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return written


def imported(path, *fields):
    result = aiops("import", path)
    assert result.exit_code == 0, result.output
    return list(Incident.objects.order_by("external_id").values_list(*fields))


def test_priorities_with_a_number_and_a_word():
    severities = imported(FILES / "import-priority-words.csv", "severity")
    assert severities == [("critical",), ("critical",), ("info",)]


def test_done_incidents_are_resolved_with_their_times():
    assert imported(FILES / "import-done-stays-open.csv", "status", "resolved_at") == [
        ("resolved", utc("2026-02-17 09:40")),
        ("resolved", utc("2026-02-20 09:00")),
    ]


def test_a_resolve_time_decides_only_where_the_status_is_unknown(written):
    rows = "id,title,status,resolved\n1,a,Filed,2026-03-01\n2,b,Reopened,2026-03-01\n3,c,7 Closed,"
    assert imported(written(rows), "status") == [("resolved",), ("detected",), ("resolved",)]


def test_a_pagers_export():
    assert imported(
        FILES / "import-pager-export.csv", "title", "service", "status", "severity"
    ) == [
        ("Basket answers slowly", "basket", "resolved", "critical"),
        ("Spare disk is filling", "archive", "resolved", "info"),
    ]


def test_full_width_letters_and_a_closing_time_in_place_of_a_resolve(written):
    rows = "title,status,priority,opened,resolved,closed\n"
    rows += "a,Ｃｌｏｓｅｄ,Ｐ１,2026-02-19 06:00,,2026-02-19 12:00"
    assert imported(written(rows), "status", "severity", "created_at", "resolved_at") == [
        ("resolved", "critical", utc("2026-02-19 06:00"), utc("2026-02-19 12:00"))
    ]


def test_one_id_in_two_systems_is_two_incidents_and_a_new_title_is_not(written):
    for row in ["Down,2026-03-01", "Slow,2026-04-01"] * 2 + ["Down for an hour,2026-03-01"]:
        titles = imported(written(f"id,title,created\n7,{row}"), "title")
    assert titles == [("Down",), ("Slow",)]


def test_a_pasted_document_keeps_its_headings(written):
    aiops("knowledge", "add", written("\x1b[32m#\u00a0Spool\x1b[0m\n\nEmpty it.\0", "a.md"))
    assert KnowledgeDocument.objects.get().chunks.values_list("heading", "text").get() == (
        "Spool",
        "Empty it.",
    )


def test_a_list_of_matchers_means_and(written):
    assert aiops("apply", FILES / "inhibit-matcher-list.yaml").exit_code == 0
    assert InhibitRule.objects.get().source_matchers == 'severity="critical"'
    window = "{name: w, schedule: 0 2 * * *, duration: 1h, matchers: ['{a=\"1\"}', b=~x|y]}"
    aiops("apply", written(f"maintenance_windows: [{window}]"))
    assert MaintenanceWindow.objects.get().matchers == 'a="1", b=~"x|y"'
    assert Detect(matchers=["a=1", "b!=2"]).matchers == 'a="1", b!="2"'
    assert Detect(matchers={"a": "1"}).matchers == 'a="1"'


@pytest.mark.parametrize(
    "text",
    [
        (FILES / "nbsp-after-key.yaml").read_text(),
        "teams:\n\u00a0\u00a0- name: checkout\n",
        "teams:\n  -\u00a0name: checkout\n",
        "teams:\n  - {name:\u00a0checkout}\n",
    ],
)
def test_a_no_break_space_is_named(written, text):
    assert re.search(":2: .*no-break space", aiops("apply", written(text)).output)


def test_a_window_stays_shut_in_the_hour_that_the_clocks_repeat():
    aiops("apply", FILES / "window-reopens-at-dst.yaml")
    window = MaintenanceWindow.objects.get()
    times = "00:44", "00:45", "01:44", "01:45", "02:15"
    opened = [window.is_open(utc(f"2026-10-25 {time}")) for time in times]
    assert opened == [False, True, True, False, False]


@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
@pytest.mark.parametrize("schedule", ["50 1 * * *", "0 2 * * *", "30 2 * * *", "50 2 * * sun"])
def test_a_window_lasts_its_duration_when_the_clocks_change(day, schedule):
    window = MaintenanceWindow(
        schedule=schedule, time_zone="Europe/Berlin", duration=timedelta(minutes=20)
    )
    minutes = [utc(day) + timedelta(minutes=minute) for minute in range(-120, 240)]
    assert sum(map(window.is_open, minutes)) == 20
    assert all(window.next_time(minute) > minute for minute in minutes)


def test_a_freeze_windows_times_are_in_its_own_zone_in_a_file(written):
    times = "starts_at: 2030-01-04 17:00, ends_at: 2030-01-04T21:00Z"
    aiops("apply", written(f"freeze_windows: [{{name: f, {times}, time_zone: Asia/Shanghai}}]"))
    stored = FreezeWindow.objects.values_list("starts_at", "ends_at").get()
    assert stored == (utc("2030-01-04 09:00"), utc("2030-01-04 21:00"))


def test_a_freeze_windows_times_are_in_its_own_zone_in_the_admin(root):
    root.cookies["time_zone"] = "America/New_York"
    typed = {"name": "f", "repeat": "never", "time_zone": "Asia/Shanghai"}
    typed |= {"starts_at_0": "2030-01-04", "starts_at_1": "17:00"}
    typed |= {"ends_at_0": "2030-01-04", "ends_at_1": "21:00"}
    root.post("/admin/remediation/freezewindow/add/", typed)

    window = FreezeWindow.objects.get()
    assert window.starts_at == utc("2030-01-04 09:00")
    page = root.get(f"/admin/remediation/freezewindow/{window.pk}/change/")
    assert 'value="17:00' in page.text


@pytest.mark.parametrize(
    ("text", "chunks"),
    [
        (
            (FILES / "front-matter-passage.md").read_text().partition("## What to do")[0],
            [("SpoolDirectoryFull > What it means", "The print spool has no room left.")],
        ),
        ('+++\ntitle = "Spool"\n+++\nEmpty it.', [("Spool", "Empty it.")]),
        ("---\n\nEmpty it.\n\n---\n\nThen wait.", [("", "Empty it.\n\nThen wait.")]),
    ],
)
def test_front_matter_is_no_passage(text, chunks):
    assert list(chunks_of(text)) == chunks


def test_files_of_one_name_in_two_folders_are_two_documents(written):
    payments = written((FILES / "knowledge-same-name.md").read_text(), "payments/README.md")
    search = written("# Search\n\nRebuild the index.", "search/README.md")
    for file in (payments, search, payments, search):
        aiops("knowledge", "add", file)
    assert set(map(str, KnowledgeDocument.objects.all())) == {"README.md", "search/README.md"}

    payments.parent.rename(moved := payments.parent.with_name("billing"))
    aiops("knowledge", "add", moved / "README.md")
    assert KnowledgeDocument.objects.count() == 2


def test_uploads_of_one_name_do_not_overwrite_each_other(console):
    texts = [("README.md", "Payments"), ("README.md", "Search"), ("a.md", "One"), ("a.md", "Two")]
    files = [SimpleUploadedFile(name, f"# {title}\n\nText.".encode()) for name, title in texts]
    page = console.post("/knowledge/", {"files": files}, follow=True)

    names = set(KnowledgeDocument.objects.values_list("name", flat=True))
    assert names == {"Payments/README.md", "Search/README.md", "a.md"}
    assert "Two of the files are called a.md" in page.text
