from concurrent.futures import ThreadPoolExecutor

import pytest

from aiops import environment
from aiops.connectors import sealing
from tests.support.sites import aiops


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    for name in "AIOPS_SECRET_KEY", "AIOPS_PUBLIC_URL", "DATABASE_URL", "REDIS_URL":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AIOPS_DATA_DIR", str(tmp_path))
    return tmp_path


def test_processes_that_start_together_agree_on_one_private_secret_key(data):
    with ThreadPoolExecutor(16) as pool:
        (key,) = set(pool.map(lambda _: environment.secret_key(), range(16)))

    assert len(key) >= 50
    assert [(path.name, path.stat().st_mode & 0o777) for path in data.iterdir()] == [
        ("secret_key", 0o600)
    ]


def test_a_variable_outranks_what_up_published_and_that_ends_with_up(data, monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://given")

    with environment.publishing(
        data, {"DATABASE_URL": "postgresql://up", "REDIS_URL": "redis://up"}
    ):
        assert environment.database_url() == "postgresql://up"
        assert environment.broker_url() == "redis://given"

    assert environment.database_url() != "postgresql://up"


def test_a_key_given_to_up_is_neither_stored_nor_replaced_by_another(data, monkeypatch):
    monkeypatch.setenv("AIOPS_SECRET_KEY", "kept-in-a-vault")
    with environment.publishing(data, {}):
        monkeypatch.delenv("AIOPS_SECRET_KEY")

        with pytest.raises(SystemExit, match="Set the same key"):
            environment.secret_key()
        assert not any("vault" in path.read_text() for path in data.iterdir())


def test_a_command_in_another_terminal_seals_to_the_write_key_of_up(data, monkeypatch):
    pair = sealing.new_key_pair()
    monkeypatch.setenv(sealing.PUBLIC_KEY, pair[sealing.PUBLIC_KEY])
    with environment.publishing(data, {}):
        monkeypatch.delenv(sealing.PUBLIC_KEY)
        stored = sealing.seal({"token": "abc"})

    monkeypatch.setenv(sealing.PRIVATE_KEY, pair[sealing.PRIVATE_KEY])
    assert sealing.unseal(stored) == {"token": "abc"}


@pytest.mark.parametrize("part", [["scheduler"], ["worker", "remediation"]])
def test_a_part_that_nothing_could_wake_does_not_start(part):
    assert "set REDIS_URL" in aiops(*part, fails=True)


def test_doctor_does_not_vouch_for_a_broker_that_is_not_named(db):
    assert "note  broker: It was not tried" in aiops("doctor")
