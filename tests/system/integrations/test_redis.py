"""Real Redis and Valkey servers, with accounts that have only the documented rights."""

import signal
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import pytest
import redis
from django.core.exceptions import ValidationError

from aiops.connectors.errors import ConnectorError
from aiops.connectors.health import try_connection
from aiops.core.errors import RefusedError
from aiops.integrations.redis.client import connect
from aiops.integrations.redis.state import read_redis
from aiops.local import programs
from incidents.evidence.checks import judge
from incidents.investigation.look.differences import difference, masked
from remediation.actions.base import Effect, NotAppliedError
from tests.support.probing import make_connection, make_target, observe, prepared
from tests.support.servers import free_port, running, system_program, wait_until

MB = 2**20
PASSWORD = "pässword-1"
GRANTS = {"reader": "+ping +info", "writer": "+ping +info +config|set"}


class Server:
    def __init__(self, port, process):
        self.port, self.process = port, process
        self.admin = self.client()

    def client(self):
        return redis.Redis("127.0.0.1", self.port, single_connection_client=True, retry=None)

    def account(self, user, access="read", password=PASSWORD, **config):
        config = {"host": "127.0.0.1", "port": self.port, "username": user, "tls": "none"} | config
        return make_connection(f"{user}-{access}", "redis", config, {"password": password}, access)

    def target(self, writer="writer", timeout="5s", **config):
        accounts = self.account("reader", timeout=timeout), self.account(writer, "write")
        return make_target("cache", "database", *accounts, config)

    def limit(self, name):
        return int(self.admin.config_get(name)[name])


@contextmanager
def serving(program, folder, *options):
    port = free_port()
    argv = [program, "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
    with running(argv, folder / "log", port, cwd=folder) as process:
        server = Server(port, process)
        for user, grant in GRANTS.items():
            server.admin.execute_command("ACL SETUSER", user, "on", f">{PASSWORD}", *grant.split())
        yield server


@pytest.fixture
def server(db, tmp_path, request):
    valkey = getattr(request, "param", "") == "Valkey"
    program = (
        programs.valkey() if valkey else system_program("redis-server", package="redis-server")
    )
    with serving(program, tmp_path, "--maxmemory", 8 * MB) as server:
        yield server


def fill(server):
    with pytest.raises(redis.OutOfMemoryError):
        for number in range(10_000):
            server.admin.set(number, "x" * 10_000)


@pytest.mark.parametrize("server", ["Redis", "Valkey"], indirect=True)
def test_a_full_server_takes_writes_again_and_the_undo_sets_the_limit_back(server):
    target = server.target(maxmemory_ceiling="14MiB")
    assert "answers" in try_connection(target.connection).message
    assert observe("redis_info").values["out_of_memory"] is False
    fill(server)
    action, attempt = prepared("raise_redis_limit", target, factor=2)
    [gate] = action.health_checks(target)
    assert judge(gate, observe("redis_info"))[0] == "fails"
    assert "from 8.0\xa0MB to 14.0\xa0MB" in action.preview(target, attempt.approved).change
    assert action.effect(attempt)[0] is Effect.NOT_APPLIED

    result = action.apply(attempt)

    assert server.limit("maxmemory") == 14 * MB
    assert server.admin.set("cart", "x" * 10_000)
    assert judge(gate, observe("redis_info"))[0] == "holds"
    assert action.effect(attempt)[0] is Effect.APPLIED
    with pytest.raises(RefusedError, match="leaves no room"):
        prepared("raise_redis_limit", target)
    action.undo(attempt, result)
    assert server.limit("maxmemory") == 8 * MB
    assert action.undo_effect(attempt, result) is Effect.APPLIED


def test_a_cache_that_evicts_is_not_out_of_memory(server):
    server.target()
    fill(server)
    server.admin.config_set("maxmemory-policy", "volatile-lru")
    assert observe("redis_info").values["out_of_memory"] is True
    server.admin.config_set("maxmemory-policy", "allkeys-lru")
    assert observe("redis_info").values["out_of_memory"] is False


def test_the_approved_value_is_set_and_someone_elses_is_not_undone(server):
    action, attempt = prepared("raise_redis_limit", server.target(maxmemory_ceiling="1GiB"))
    result = action.apply(attempt)
    assert server.limit("maxmemory") == 12 * MB
    server.admin.config_set("maxmemory", 50 * MB)

    with pytest.raises(NotAppliedError, match="Someone else"):
        action.undo(attempt, result)
    assert server.limit("maxmemory") == 50 * MB


def test_no_limit_is_raised_without_a_ceiling_or_the_right(server):
    target = server.target(writer="reader", maxmemory_ceiling="1GiB")
    with pytest.raises(RefusedError, match="no maxclients_ceiling"):
        prepared("raise_redis_limit", target, limit="maxclients")
    action, attempt = prepared("raise_redis_limit", target)
    with pytest.raises(NotAppliedError, match="permission"):
        action.apply(attempt)
    server.admin.config_set("maxmemory", 0)
    with pytest.raises(RefusedError, match="no maxmemory to raise"):
        prepared("raise_redis_limit", target)


def test_a_server_out_of_clients_is_a_reading_and_is_raised_once_a_slot_is_free(server):
    target = server.target(maxclients_ceiling=100)
    server.admin.config_set("maxclients", 4)
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(server.client())) for _ in range(3)]
        values = observe("redis_info").values
        assert (values["answers"], values["out_of_clients"]) == (False, True)
        threading.Timer(0.3, clients[0].connection.disconnect).start()

        action, attempt = prepared("raise_redis_limit", target, limit="maxclients", factor=2)
        action.apply(attempt)

    assert server.limit("maxclients") == 8


def test_only_harmless_commands_are_sent_whatever_the_account_may_do(server):
    server.admin.execute_command("ACL SETUSER", "root", "on", f">{PASSWORD}", "+@all", "~*")
    server.admin.config_set("masterauth", "of-the-primary")
    never = ["KEYS *", "FLUSHALL", "GET cart", "CONFIG SET save 1", "CONFIG SET maxmemory 1 save 1"]
    for access, more in (("read", ["CONFIG SET maxmemory 1"]), ("write", [])):
        with connect(server.account("root", access)) as link:
            for command in never + more:
                with pytest.raises(ConnectorError, match="may not send"):
                    link.call(*command.split())
            settings = link.call("CONFIG", "GET", "*")
    assert settings["maxmemory"] == str(8 * MB)
    assert "of-the-primary" not in settings.values()


def test_a_server_that_hangs_is_a_reading(server):
    server.target(timeout="1s")
    server.process.send_signal(signal.SIGSTOP)
    try:
        assert observe("redis_info").values["answers"] is False
    finally:
        server.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"password": "another"}, "invalid username"),
        ({"tls": "verify", "timeout": "1s"}, "tls to none"),
    ],
)
def test_our_own_wrong_settings_are_an_error_and_no_fault_of_the_server(server, wrong, cause):
    make_target("cache", "database", server.account("reader", **wrong))
    assert cause in observe("redis_info").error


def test_a_replica_that_has_lost_its_primary_is_still_read(server, tmp_path):
    server.target()
    server.admin.config_set("replica-serve-stale-data", "no")
    # Its own port: a server never gets in step with itself.
    server.admin.replicaof("127.0.0.1", server.port)
    assert observe("redis_info").values["primary_link_up"] is False


def test_it_is_reached_over_tls_and_over_a_socket(db, tmp_path, socket_folder):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    new = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=cache"
    new += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*new.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    others = ["--tls-auth-clients", "no", "--unixsocket", socket := socket_folder / "socket"]
    with serving(system_program("redis-server", package="redis-server"), tmp_path, *tls, *others):
        wait_until(socket.exists, "the socket")
        address = {"host": "127.0.0.1", "port": port}
        configs = [
            address,
            address | {"ca_file": str(certificate)},
            address | {"tls": "unverified"},
            {"socket": str(socket)},
        ]
        tried = [
            try_connection(make_connection(f"c{n}", "redis", c)) for n, c in enumerate(configs)
        ]
    assert [health.ok for health in tried] == [False, True, True, True]
    assert "certificate verify failed" in tried[0].message


def test_probes_tell_redis_from_the_sql_database_of_the_same_service(server):
    cache = server.target()
    assert "No postgresql or mysql target" in observe("database_activity", target="cache").error
    config = {"host": "127.0.0.1", "port": server.port, "username": "reader"}
    postgres = make_connection("postgres", "postgresql", config)
    make_target("orders", "database", postgres, config={"protected_users": ["backup"]})

    assert observe("redis_info").target == "cache"
    with pytest.raises(ValidationError, match="maxmemory_ceiling"):
        make_target("other", "database", cache.connection, config={"protected_users": []})


def test_the_look_reads_a_rate_only_of_errors_that_rise_between_its_samples(server, monkeypatch):
    def refused_write(_seconds=0):
        with pytest.raises(redis.ResponseError):
            server.admin.lpush("text", "x")

    def figures():
        return {it.figure: it.value for it in read_redis(target).figures}

    target = server.target()
    server.admin.set("text", "x")
    refused_write()
    assert "wrongtype_errors" not in figures()

    monkeypatch.setattr(time, "sleep", refused_write)
    assert figures()["wrongtype_errors"] > 0
    monkeypatch.undo()


@pytest.mark.parametrize("grant", ["-config", "+config|get"])
def test_a_changed_setting_is_seen_with_or_without_the_right_to_ask_for_all(server, grant):
    server.admin.execute_command("ACL SETUSER", "reader", grant)
    target = server.target()
    before = masked(read_redis(target).settings[0])
    server.admin.config_set("maxclients", 77)

    assert "it has “maxclients 77”" in difference(before, masked(read_redis(target).settings[0]))
