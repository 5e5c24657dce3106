import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from aiops.audit.models import AuditEntry
from aiops.cli import main
from aiops.core.errors import RefusedError
from aiops.jobs.models import Job
from incidents.catalog.models import Service, Team
from incidents.legacy.files import read_rows
from incidents.legacy.times import TimeReader
from incidents.models import Incident

CSV = """id,title,status,severity,service,created_at,resolved_at
A-1,"Checkout down, all zones",closed,P1,checkout,2026-03-10 08:15,2026-03-10 09:00
A-2,磁盘已满,open,low,ledger,2026-03-11 08:15,
A-3,Slow search,mitigated,,search,2026-03-12 08:15,
A-4,Noisy queue,suppressed,,mailer,2026-03-13 08:15,
A-5,Odd,wontfix,,mailer,2026-03-14 08:15,
"""


@pytest.fixture
def run(db, tmp_path):
    def run(content, *options):
        path = tmp_path / "incidents"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(main, ["import", str(path), *options], catch_exceptions=False)

    return run


def test_legacy_states_become_ours_and_nothing_is_set_in_motion(run):
    team = Team.objects.create(name="Shop")
    Service.objects.create(name="checkout", team=team)

    result = run(CSV)

    incidents = list(Incident.objects.order_by("external_id"))
    states = ["resolved", "detected", "remediating", "escalated", "detected"]
    assert [incident.status for incident in incidents] == states
    assert [entry.after for entry in AuditEntry.objects.order_by("incident_id")] == states
    assert (incidents[0].team, incidents[0].severity) == (team, "critical")
    assert incidents[0].resolved_at == datetime(2026, 3, 10, 9, tzinfo=UTC)
    assert "'wontfix' is unknown" in result.output
    assert not Job.objects.exists()
    assert not Incident.objects.exclude(deadline_at=None).exists()


@pytest.mark.parametrize("content", [CSV, "title,created_at\nA,2026-03-10\nA,2026-03-11\n"])
def test_importing_twice_adds_nothing(run, content):
    run(content)
    assert "Imported 0 of" in run(content).output
    assert Incident.objects.count() == content.count("\n") - 1


def test_a_copy_saved_by_a_spreadsheet_adds_nothing(run):
    run("id,title,service\n12.0,Disk\xa0full\0,\x1b[32mledger\xa0\n")
    run("id,title,service\n12,Disk full,ledger\n")
    assert list(Incident.objects.values_list("title", "service")) == [("Disk full", "ledger")]


def test_a_dry_run_stores_nothing(run):
    assert "Would import 5 of 5" in run(CSV, "--dry-run").output
    assert not Incident.objects.exists()


def test_every_bad_row_is_named_and_none_is_imported(run):
    result = run(
        "id,title,created_at,resolved_at\n"
        '1,"Two\nlines",2026-03-10,\n'
        "2,,2026-03-10,\n"
        "3,C,soon,\n"
        "4,D,2026-03-10,2026-03-09\n"
        "1,E,2026-03-10,\n"
        "6,F,with,a,comma\n"
        '7,"G,2026-03-10,\n'
    )

    assert result.exit_code == 1
    causes = ["title", "'soon'", "before", "line 2 differs", "too many cells", "quotes"]
    for line, (error, cause) in enumerate(
        zip(result.output.splitlines()[1:], causes, strict=True), 4
    ):
        assert error.startswith(f"line {line}: ")
        assert cause in error
    assert not Incident.objects.exists()


def as_json(text):
    return json.dumps({"incidents": [row.values for row in read_rows(text.encode(), "utf-8")]})


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "Incident export\n\n" + CSV.replace("\n", "\n,,,\n"),
        CSV.replace(",", ";").replace("down;", "down,"),
        CSV.replace("title", " Summary").replace("created_at", "Created At"),
        CSV.replace("closed", "CLOSED").replace("2026-03-10", "10 Mar 2026"),
        as_json(CSV),
    ],
    ids=["windows", "title-and-empty-rows", "semicolons", "headers", "spelling", "json"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(run, saved):
    assert run(saved, "--dry-run").output == run(CSV, "--dry-run").output


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"```json\n{as_json(CSV)}\n```\n", "line 1: this is a Markdown code fence"),
        ("Here it is:\n```\ntitle\nDisk full\n```\n", "line 2: this is a Markdown code fence"),
        (f"// March\n{as_json(CSV)}", "line 2: JSON starts here"),
        ("\ufeff\n", "The file is empty"),
    ],
    ids=["fenced-json", "fenced-csv", "comment", "empty"],
)
def test_what_pasting_put_around_a_file_is_named(run, content, cause):
    assert cause in run(content).output
    assert not Incident.objects.exists()


def test_a_description_may_hold_a_code_fence(run):
    run('title,description\nCrash,"It said:\n```\n[1] panic\n```"\n')
    assert Incident.objects.get().description.endswith("[1] panic\n```")


def test_another_encoding_is_asked_for_and_then_read(run):
    assert "--encoding" in run(CSV.encode("gb18030")).output
    run(CSV.encode("gb18030"), "--encoding", "gb18030")
    assert Incident.objects.get(external_id="A-2").title == "磁盘已满"


def test_an_ambiguous_date_needs_an_order(run):
    content = "title,created\nA,01/02/2026 08:00\n"
    assert "--date-order" in run(content).output
    run(content, "--date-order", "dmy", "--timezone", "Asia/Shanghai")
    assert Incident.objects.get().created_at == datetime(2026, 2, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    ["2026-03-20T16:15+08:00", "3/20/2026 8:15 AM", "20.03.2026 08:15", "1773994500000",
     "2026年3月20日 08:15", "Fri Mar 20 2026 16:15 GMT+0800"],
)  # fmt: skip
def test_a_time_may_be_spelt_many_ways(text):
    assert TimeReader().read(text) == datetime(2026, 3, 20, 8, 15, tzinfo=UTC)


@pytest.mark.parametrize("text", ["08:15", "March 2026", "46091.5", "2026-03-10 08:15 CST"])
def test_a_time_that_would_need_a_guess_is_an_error(text):
    with pytest.raises(ValueError, match=text):
        TimeReader().read(text)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["", "title,id\n", "[{"]), st.text('ab1",;\n\r\0}]:', max_size=20))
def test_any_file_gives_rows_or_a_refusal(start, rest):
    try:
        rows = read_rows((start + rest).encode(), "utf-8")
    except RefusedError:
        return
    assert all(row.problem or "title" in row.values or "item" in row.place for row in rows)
