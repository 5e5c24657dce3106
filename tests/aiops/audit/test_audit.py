import pytest
from click.testing import CliRunner
from django.db import DatabaseError

from aiops.audit import chain, trail
from aiops.audit.models import AuditEntry, AuditSeal
from aiops.cli import main
from aiops.core.roles import SYSTEM
from incidents import lifecycle
from incidents.states import Event
from tests.support.audit import tamper

pytestmark = pytest.mark.django_db


@pytest.fixture
def incident():
    incident = lifecycle.open_incident("支付接口延迟")
    for event in (Event.PREPROCESS_START, Event.PREPROCESS_DONE, Event.RCA_INSUFFICIENT):
        lifecycle.transition(incident.pk, event, share=0.1, large=1e22)
    chain.seal()
    return incident


def verify(*options):
    result = CliRunner().invoke(main, ["audit", "verify", *options])
    return result.exit_code, result.output


def test_an_untouched_log_verifies(incident):
    assert AuditSeal.objects.count() == 4
    assert verify("--head", str(chain.head()))[0] == 0


@pytest.mark.parametrize(
    "change", [lambda rows: rows.update(actor="x"), lambda rows: rows.delete()]
)
def test_the_database_refuses_to_change_an_entry(incident, change):
    with pytest.raises(DatabaseError, match="Cannot update or delete"):
        change(AuditEntry.objects.all())


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("UPDATE core_auditentry SET actor = 'x' WHERE event = 'preprocess_done'", "was edited"),
        ("DELETE FROM core_auditentry WHERE event = 'preprocess_start'", "was removed"),
        ("DELETE FROM core_auditseal WHERE position = 2", "were removed"),
        ("UPDATE core_auditentry SET id = -id WHERE event = 'preprocess_done'", "was removed"),
        ("UPDATE incidents_incident SET status = 'resolved'", "audit log says escalated"),
        ("DELETE FROM incidents_incident", "no longer exists"),
    ],
)
def test_tampering_is_found(incident, statement, complaint):
    tamper(statement)

    code, output = verify()

    assert code == 1
    assert complaint in output


def test_reordered_entries_are_found(incident):
    tamper(
        "UPDATE core_auditseal SET position = -position WHERE position IN (2, 3)",
        "UPDATE core_auditseal SET position = 5 + position WHERE position < 0",
    )

    code, output = verify()

    assert code == 1
    assert "was edited or moved" in output


def test_a_cut_tail_is_found_against_an_exported_head(incident):
    trail.record(trail.Kind.LOGIN, "logged_in", SYSTEM)
    head = CliRunner().invoke(main, ["audit", "head"]).output
    tamper(
        "DELETE FROM core_auditseal WHERE position = 5",
        "DELETE FROM core_auditentry WHERE kind = 'login'",
    )

    assert verify()[0] == 0
    assert "tail was cut" in verify("--head", head)[1]


def test_secrets_do_not_reach_the_trail():
    entry = trail.record(
        trail.Kind.ACTION, "ran", SYSTEM, "password=hunter2", context={"env": {"API_KEY": "k-1"}}
    )

    assert (entry.summary, entry.context) == (
        "password=[redacted]",
        {"env": {"API_KEY": "[redacted]"}},
    )
