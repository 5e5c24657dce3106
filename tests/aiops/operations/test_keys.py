import pytest
from django.apps import apps

from aiops.accounts.tokens import find_token
from aiops.audit import chain, keyring, trail
from aiops.audit.models import AuditEntry, AuditSeal
from aiops.connectors import sealing
from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.core.labels import is_ours
from aiops.core.roles import SYSTEM
from aiops.core.secrets import EncryptedField, derive_key
from incidents.notify.models import Channel
from tests.support.alerts import fire, make_source, member, post
from tests.support.audit import tamper
from tests.support.jobs import run_jobs
from tests.support.sites import READ_SECRET, WRITE_SECRET, aiops, apply, store_secrets

SECOND, THIRD = "2nd" * 20, "3rd" * 20


@pytest.fixture(autouse=True)
def token(phones):
    keyring.bind([])
    return store_secrets(phones)


@pytest.fixture
def restart(settings, monkeypatch):
    """As a process that is started with other variables."""

    def with_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        settings.SECRET_KEY = variables.get("AIOPS_SECRET_KEY", settings.SECRET_KEY)

    return with_variables


@pytest.fixture
def rotate(restart):
    def to(key):
        restart(AIOPS_NEW_SECRET_KEY=key)
        aiops("rotate", "secret-key")
        restart(AIOPS_SECRET_KEY=key)

    return to


def secrets_of(name):
    return Connection.objects.get(name=name).secrets()


def test_after_two_rotations_secrets_tokens_and_the_audit_log_still_work(
    rotate, token, source, phones
):
    source.set_secrets({"signing_secret": "shared"})
    source.save()
    head = aiops("audit", "head")

    rotate(SECOND)
    rotate(THIRD)

    assert (secrets_of("reader"), secrets_of("writer")) == (READ_SECRET, WRITE_SECRET)
    assert Connection.objects.get(name="reader").has_secrets(READ_SECRET)
    assert find_token(token)
    fire(source, severity="critical")
    run_jobs()
    assert phones.pages_to("fallback") == 1
    source.refresh_from_db()
    assert source.secrets() == {"signing_secret": "shared"}
    chain.seal()
    aiops("audit", "verify", "--head", head)
    tamper("UPDATE core_auditentry SET actor = 'x' WHERE object_type = 'core.apitoken'")
    assert "was edited" in aiops("audit", "verify", fails=True)


def test_a_process_with_the_old_key_reads_nothing_and_seals_nothing(restart):
    restart(AIOPS_NEW_SECRET_KEY=SECOND)
    aiops("rotate", "secret-key")
    trail.record(trail.Kind.LOGIN, "logged_in", SYSTEM)

    with pytest.raises(keyring.WrongKeyError):
        chain.seal()
    assert Channel.objects.get().secrets() == {}
    with pytest.raises(ConnectorError):
        secrets_of("writer")
    assert "same AIOPS_SECRET_KEY" in aiops("migrate", "--check", fails=True)
    assert "same AIOPS_SECRET_KEY" in aiops("doctor", fails=True)
    # As after a run that was cut short.
    assert "Set AIOPS_SECRET_KEY" in aiops("rotate", "secret-key")


def test_a_leaked_old_key_cannot_rewrite_what_it_sealed(rotate):
    leaked = derive_key("audit")
    last = int(aiops("audit", "head").partition(":")[0])
    rotate(SECOND)

    tamper(
        "UPDATE core_auditentry SET actor = 'x'",
        f"DELETE FROM core_auditseal WHERE position > {last}",
    )
    digest = ""
    for link in AuditSeal.objects.order_by("position"):
        digest = chain._digest(leaked, digest, AuditEntry.objects.get(pk=link.entry_id))
        tamper(f"UPDATE core_auditseal SET digest = '{digest}' WHERE position = {link.position}")

    assert "cut or rewritten" in aiops("audit", "verify", fails=True)


def test_the_write_key_is_adopted_and_rotated_without_entering_anything_again(restart, rotate):
    first, second = sealing.new_key_pair(), sealing.new_key_pair()
    aiops("rotate", "write-key", first[sealing.PUBLIC_KEY])
    restart(**first | {sealing.PRIVATE_KEY: ""})
    rotate(SECOND)
    assert sealing.PRIVATE_KEY in aiops(
        "rotate", "write-key", second[sealing.PUBLIC_KEY], fails=True
    )

    restart(**first)
    assert "not a key" in aiops("rotate", "write-key", "", fails=True)
    aiops("rotate", "write-key", second[sealing.PUBLIC_KEY])

    with pytest.raises(ConnectorError, match="another key"):
        secrets_of("writer")
    restart(**second)
    assert secrets_of("writer") == WRITE_SECRET


def test_whatever_holds_secrets_is_a_field_that_rotation_finds():
    fields = [field for model in filter(is_ours, apps.get_models()) for field in model._meta.fields]
    named = [field for field in fields if field.name.startswith("encrypted")]

    assert len(named) >= 4
    assert [field for field in named if not isinstance(field, EncryptedField)] == []


def test_a_rotation_that_cannot_be_whole_changes_nothing(restart):
    restart(AIOPS_NEW_SECRET_KEY="short")
    assert "50 characters" in aiops("rotate", "secret-key", fails=True)

    restart(AIOPS_NEW_SECRET_KEY=SECOND)
    Channel.objects.update(encrypted_secrets="spoiled")
    assert "channel fallback" in aiops("rotate", "secret-key", fails=True)
    assert secrets_of("reader") == READ_SECRET


def test_after_a_lost_key_the_log_says_so_and_is_guarded_again(restart):
    aiops("audit", "head")
    assert "not lost" in aiops("rotate", "secret-key", "--lost", fails=True)
    restart(AIOPS_SECRET_KEY=SECOND)

    aiops("rotate", "secret-key", "--lost")

    aiops("audit", "verify")
    tamper("UPDATE core_auditentry SET summary = '' WHERE event = 'secret_key_lost'")
    assert "was edited" in aiops("audit", "verify", fails=True)


def test_after_a_lost_key_a_signed_source_says_so_and_takes_its_secret_again(restart):
    signed = "sources: [{name: signed, kind: grafana, secrets: {signing_secret: shared}}]"
    source = make_source("signed", kind="grafana")
    apply(signed)
    restart(AIOPS_SECRET_KEY=SECOND)
    aiops("rotate", "secret-key", "--lost")

    answer = post(source, member())
    assert (answer.status_code, "another secret key" in answer.text) == (503, True)

    apply(signed)
    assert post(source, member()).status_code == 401
