"""A real HAProxy in front of small web servers."""

import socket
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest

from aiops.core.errors import RefusedError
from incidents import stages
from incidents.evidence.checks import judge
from remediation.actions.base import Effect, NotAppliedError
from remediation.approvals import approve
from tests.support.fixes import awaiting_approval
from tests.support.jobs import run_jobs
from tests.support.probing import observe, prepared
from tests.support.servers import free_port, running, system_program, wait_until
from tests.support.webserver import web_server

CONFIG = """
global
    maxconn 50
    stats socket {folder}/read level user
    stats socket {folder}/admin level admin
    stats socket ipv4@127.0.0.1:{stats} level user
defaults
    mode http
    timeout connect 5s
    timeout client 5s
    timeout server 5s
listen shop
    bind 127.0.0.1:{port}
    option httpchk GET /health
    default-server check inter 100ms fall 1 rise 1
    timeout check 5s
    server one {one}
    server two {two}
    server sorry {sorry} backup
backend api
    server two {two}
"""


class Proxy:
    def __init__(self, folder):
        self.folder, self.port, self.stats = folder, free_port(), free_port()
        self.addresses, self.sick = {}, set()

    def replica(self, name):
        return web_server(lambda _: (500 if name in self.sick else 200, name))

    def answering(self):
        def ask():
            link = HTTPConnection("127.0.0.1", self.port, timeout=10)
            link.request("GET", "/")
            return link.getresponse().read().decode()

        return {ask() for _ in range(4)}

    def tell(self, command):
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(self.folder / "admin"))
            link.sendall(f"{command}\n".encode())
            link.recv(1000)

    def target(self, machine, admin="admin"):
        sockets = {"socket": f"{self.folder}/read", "admin_socket": f"{self.folder}/{admin}"}
        return machine.target("haproxy", **sockets)

    def fail(self, name):
        self.sick.add(name)
        wait_until(lambda: f"shop/{name}" in observe("haproxy_stats").values["down"], "the check")


@pytest.fixture
def proxy(socket_folder):
    program, proxy = system_program("haproxy", package="haproxy"), Proxy(socket_folder)
    with ExitStack() as stack:
        for name in ("one", "two", "sorry"):
            proxy.addresses[name] = stack.enter_context(proxy.replica(name)).address
        (config := socket_folder / "config").write_text(
            CONFIG.format(**vars(proxy), **proxy.addresses)
        )
        with running([program, "-db", "-f", config], socket_folder / "log", proxy.port):
            yield proxy


def test_a_server_is_drained_and_restored_and_each_can_be_undone(proxy, machine):
    target = proxy.target(machine)
    drain, attempt = prepared("drain_server", target, server=proxy.addresses["one"])
    assert "New traffic goes to two." in drain.preview(target, attempt.approved).change
    assert drain.effect(attempt)[0] is Effect.NOT_APPLIED
    drained = drain.apply(attempt)
    assert (proxy.answering(), drain.effect(attempt)[0]) == ({"two"}, Effect.APPLIED)

    restore, back = prepared("restore_server", target, server="one")
    [gate] = restore.health_checks(target)
    assert judge(gate, observe(gate.probe, **gate.args))[0] == "fails"
    restored = restore.apply(back)
    assert proxy.answering() == {"one", "two"}
    assert judge(gate, observe(gate.probe, **gate.args))[0] == "holds"

    restore.undo(back, restored)
    assert proxy.answering() == {"two"}
    drain.undo(attempt, drained)
    assert (proxy.answering(), drain.undo_effect(attempt, drained)) == (
        {"one", "two"},
        Effect.APPLIED,
    )


def test_the_last_healthy_server_is_never_drained_even_if_it_became_so_after_the_approval(
    proxy, local_machine
):
    target = proxy.target(local_machine)
    drain, attempt = prepared("drain_server", target, server="one")
    proxy.fail("two")

    with pytest.raises(NotAppliedError, match="No other server of shop"):
        drain.apply(attempt)
    with pytest.raises(RefusedError, match="No other server of shop"):
        prepared("drain_server", target, server="one")
    assert proxy.answering() == {"one"}


def test_a_server_that_is_down_is_seen_to_be_drained(proxy, local_machine):
    target = proxy.target(local_machine)
    proxy.fail("one")
    drain, attempt = prepared("drain_server", target, server="one")
    result = drain.apply(attempt)
    assert drain.effect(attempt)[0] is Effect.APPLIED

    proxy.tell("set server shop/one state maint")

    with pytest.raises(NotAppliedError, match="Someone else"):
        drain.undo(attempt, result)


def test_one_plan_can_drain_a_server_and_then_restore_it(proxy, local_machine, approver):
    proxy.target(local_machine)
    steps = [
        {"action": action, "target": "cart", "args": {"server": "one"}}
        for action in ("drain_server", "restore_server")
    ]
    _incident, request = awaiting_approval(*steps, checked=[], verify=[])
    approve(request.pk, actor=approver)
    run_jobs(stages.EXECUTE)

    assert [step.state for step in request.plan.steps.all()] == ["done", "done"]
    assert proxy.answering() == {"one", "two"}


def test_what_cannot_be_done_is_refused_with_its_cause(proxy, local_machine):
    target = proxy.target(local_machine, admin="read")
    with pytest.raises(RefusedError, match="It has: shop/one, shop/two"):
        prepared("drain_server", target, server="three")
    with pytest.raises(RefusedError, match="shop/two, api/two"):
        prepared("drain_server", target, server="two")
    for name, cause in (("drain_server", "level admin"), ("restore_server", "ready already")):
        action, attempt = prepared(name, target, server="two", backend="shop")
        with pytest.raises(NotAppliedError, match=cause):
            action.apply(attempt)


def test_the_probe_names_what_is_down_and_reads_over_tcp_too(proxy, local_machine):
    local_machine.target("haproxy", socket=f"127.0.0.1:{proxy.stats}")
    proxy.fail("one")
    proxy.tell("set server api/two state drain")

    assert observe("haproxy_stats").values == {
        "servers_down": 1,
        "servers_serving": 2,
        "servers_drained": 1,
        "backends_down": 1,
        "down": "shop/one",
    }
    of_shop = observe("haproxy_stats", backend="shop")
    assert of_shop.values["backends_down"] == 0
    assert {"backend": "shop", "server": "one", "down": True} in of_shop.data["at_fault"]
