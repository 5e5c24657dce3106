import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from aiops.audit.models import AuditEntry
from aiops.cli import main
from aiops.connectors.models import Connection
from aiops.core.roles import SYSTEM
from aiops.core.secrets import hash_token
from incidents.alerts.models import Source
from incidents.catalog.models import Service, Team
from incidents.catalog.topology import load_topology
from incidents.notify.models import Route
from runbooks import review
from runbooks.versions import active_version
from tests.support.manual import example_with
from tests.support.servers import free_port

pytestmark = pytest.mark.django_db

SECRETS = {"PROMETHEUS_TOKEN": "prom-s3cr3t", "PAGERDUTY_KEY": "k" * 32}


@pytest.fixture
def apply(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        Path("site.yaml").write_bytes(text.encode())
        return CliRunner(env=SECRETS).invoke(
            main, ["apply", "site.yaml", *options], catch_exceptions=False
        )

    return run


def test_the_documented_file_sets_everything_up_once(apply):
    first, second = (
        apply(example_with("PROMETHEUS_TOKEN}")),
        apply(example_with("PROMETHEUS_TOKEN}")),
    )

    assert load_topology().calls == {("web", "cart")}
    assert Connection.objects.get(name="prometheus").secrets() == {"token": "prom-s3cr3t"}
    assert Route.objects.get().levels.get().channels.get().name == "on-call"
    token = re.search(r"shown only now: (\w+)", first.output)[1]
    assert Source.objects.get().token_digest == hash_token(token)
    assert second.output == "0 changes made.\n"


def test_a_dry_run_shows_the_difference_and_changes_nothing(apply):
    apply("teams: [{name: shop}, {name: old}]\nservices: [{name: web}]")
    entries = AuditEntry.objects.count()

    result = apply(
        "teams: [{name: old, delete: true}]\n"
        "services: [{name: web, team: Shop, criticality: HIGH}, {name: cart}]\n"
        "settings: {triage: {group_wait: 1m30s}}",
        "--dry-run",
    )

    assert result.output.splitlines() == [
        "~ service web",
        "    team: (none) -> shop",
        "    criticality: normal -> high",
        "+ service cart",
        "    criticality: normal",
        "~ triage settings",
        "    group_wait: 30s -> 1m30s",
        "- team old",
        "4 changes would be made.",
    ]
    assert (Service.objects.get().team, Team.objects.count()) == (None, 2)
    assert AuditEntry.objects.count() == entries


def test_an_export_applies_without_change_and_no_secret_is_shown_anywhere(apply):
    runbook = example_with("name: mailer-stuck").replace("\n", "\n  ")
    applied = apply(example_with("PROMETHEUS_TOKEN}") + f"runbooks:\n- {runbook}")
    exported = CliRunner().invoke(main, ["export"]).output

    assert "mailer-stuck" in exported
    assert apply(exported).output == "0 changes made.\n"
    everything = applied.output + exported + str(list(AuditEntry.objects.values()))
    assert not any(secret in everything for secret in SECRETS.values())


def test_a_changed_runbook_is_a_new_version_and_a_deleted_one_is_retired(apply):
    runbook = "runbooks:\n- " + example_with("name: mailer-stuck").replace("\n", "\n  ")
    apply(runbook)

    assert "cooldown: 30m -> 1h" in apply(runbook.replace("30m", "1h")).output
    assert active_version("mailer-stuck").number == 2
    apply("runbooks: [{name: mailer-stuck, delete: true}]")
    assert active_version("mailer-stuck") is None
    assert "+ runbook mailer-stuck" in apply(runbook).output


@pytest.mark.parametrize("since", ["approved", "retired", "restored"])
def test_an_older_file_does_not_undo_a_review(apply, approver, since):
    file = "runbooks:\n- " + example_with("name: mailer-stuck").replace("\n", "\n  ")
    apply(file)
    first = active_version("mailer-stuck")
    if since == "approved":
        edited = first.definition.model_copy(update={"title": "Better"})
        review.approve(review.save_draft(edited, actor=SYSTEM).pk, actor=approver)
    elif since == "retired":
        review.retire(first.pk, actor=approver)
    else:
        apply(file := "runbooks:\n- {name: mailer-stuck, delete: true}")
        review.restore(first.pk, actor=approver)
    decided = active_version("mailer-stuck")

    applied = apply(file + "\nteams: [{name: mail}]")

    assert active_version("mailer-stuck") == decided
    assert f"as it is: the file is older than the review by {approver.name}" in applied.output
    assert "+ team mail" in applied.output


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("service: []", "site.yaml:3: service: not a known key; did you mean services?"),
        ("services:\n- name: web\n  team: x", "site.yaml:5: services[0].team: there is no team"),
        ("services:\n- team: shop", "site.yaml:4: services[0].name: required"),
        ("services:\n- {name: a}\n- {name: a}", "site.yaml:5: services[1]: a is listed twice"),
        ("services:\n- {name: a, depends_on: b}", "depends_on: there is no service called 'b'"),
        ("services: {name: a}", "site.yaml:3: services: expected a list"),
        ("settings:\n  triage:\n    group_wait: 30", "site.yaml:5: settings.triage.group_wait: 30"),
        ("connections:\n- {name: p, kind: prometheus}", "site.yaml:4: connections[0].config: url"),
        ("connections:\n- {name: p, secrets: {token: '${env:NOPE}'}}", "NOPE is not set"),
        ("channels:\n- name: c\n  secrets:\n    url:", "site.yaml:6: channels[0].secrets.url: exp"),
        ("sources:\n- {name: g, secrets: {signing-secret: x}}", "did you mean signing_secret?"),
        ("freeze_windows:\n- {name: x, ends_at: '2030-01-02 10:00'}", "has no time zone"),
        ("freeze_windows:\n- {name: x, ends_at: 01/02/2030 10:00Z}", "could be swapped"),
        ("routes:\n- name: r", "a route needs at least one level"),
        ("runbooks:\n- name: x\n  title: x\n  detect: {}", "site.yaml:6: runbooks[0].detect: give"),
    ],
)
def test_an_error_names_file_line_and_cause_and_nothing_is_applied(apply, rest, message):
    result = apply(f"teams:\n- name: shop\n{rest}")

    assert result.exit_code == 1
    assert message in result.output
    assert not Team.objects.exists()


def test_what_is_still_used_is_not_deleted(apply):
    apply(example_with("PROMETHEUS_TOKEN}"))

    result = apply("connections: [{name: local, delete: true}]")

    assert "local is still used by the target cart" in result.output


def test_doctor_names_the_connection_to_mend(apply):
    nothing_there = f"http://127.0.0.1:{free_port()}"
    apply("connections: [{name: here, kind: local}]")
    assert CliRunner().invoke(main, ["doctor"], catch_exceptions=False).exit_code == 0
    apply(f"connections: [{{name: prom, kind: prometheus, config: {{url: '{nothing_there}'}}}}]")

    result = CliRunner().invoke(main, ["doctor"])

    assert result.exit_code == 1
    assert "FAIL  connection prom:" in result.output
    assert "ok    connection here:" in result.output
