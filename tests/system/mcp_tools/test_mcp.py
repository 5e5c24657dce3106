import sys
from pathlib import Path

import pytest

from aiops.connectors.health import try_connection
from aiops.core.redaction import MASK
from tests.support.probing import make_connection, probed
from tests.support.servers import free_port, running

pytestmark = pytest.mark.xdist_group("mcp")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mcp"), free_port()
    argv = [sys.executable, Path(__file__).with_name("server.py"), port]
    with running(argv, folder / "server.log", port, cwd=folder) as process:
        yield f"http://127.0.0.1:{port}/mcp", folder
        process.kill()


@pytest.fixture
def allow(db, server):
    def connect(*tools, timeout="60s"):
        config = {"url": server[0], "tools": list(tools), "timeout": timeout}
        return make_connection("queues", "mcp", config, {"token": "open-sesame"})

    return connect


def test_a_listed_tool_gives_a_value_that_a_check_can_compare(allow):
    assert try_connection(allow("depth")).ok
    assert probed("mcp_tool", tool="depth", arguments={"queue": "mail"}).values["value"] == 42
    assert "depth failed" in probed("mcp_tool", tool="depth", arguments={"queue": "none"}).error


def test_a_tool_that_is_not_listed_is_neither_shown_nor_called(allow, server):
    allow("depth")
    assert probed("mcp_tools").values == {"tools": "depth"}
    assert "allows depth" in probed("mcp_tool", tool="purge").error
    assert not (server[1] / "purged").exists()


def test_a_listed_tool_that_says_it_writes_is_neither_shown_nor_called(allow, server):
    assert "not mark purge as read-only" in try_connection(allow("depth", "purge")).message
    assert probed("mcp_tools").values == {"tools": "depth"}
    assert "not mark purge as read-only" in probed("mcp_tool", tool="purge").error
    assert not (server[1] / "purged").exists()


def test_the_token_is_sent_and_never_kept_as_evidence(allow):
    allow("whoami")
    assert probed("mcp_tool", tool="whoami").values["text"] == f"You sent {MASK}"


def test_a_slow_tool_is_given_up(allow):
    allow("slow", timeout="1s")
    assert "within 1 s" in probed("mcp_tool", tool="slow").error


def test_a_flood_is_refused(allow):
    allow("flood")
    evidence = probed("mcp_tool", tool="flood")
    assert evidence.error.startswith("queues failed")
    assert not evidence.values


def test_a_misspelt_tool_is_named_when_the_connection_is_tried(allow):
    assert "no tool dept" in try_connection(allow("dept")).message
