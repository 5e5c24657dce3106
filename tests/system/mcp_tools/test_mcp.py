import gzip
import json
import sys
from pathlib import Path

import pytest
from mcp.types import Tool

from aiops.connectors.health import try_connection
from aiops.connectors.mcp import MAX_REPLY_BYTES, _writing
from aiops.core.redaction import MASK
from tests.support.probing import make_connection, probed
from tests.support.servers import free_port, running
from tests.support.webserver import web_server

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


@pytest.mark.parametrize(
    ("hints", "writing"),
    [
        ({"a": None, "b": {"title": "B"}}, set()),
        ({"a": None, "b": {"readOnlyHint": False}, "c": {"destructiveHint": False}}, {"b", "c"}),
        ({"a": None, "b": {"readOnlyHint": True}}, {"a"}),
    ],
)
def test_annotations_tell_which_tools_write(hints, writing):
    offered = [Tool(name=name, input_schema={}, annotations=it) for name, it in hints.items()]
    assert _writing(offered) == writing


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


@pytest.mark.parametrize(
    ("pack", "headers"),
    [(bytes, {}), (bytes, {"Content-Length": None}), (gzip.compress, {"Content-Encoding": "gzip"})],
    ids=["stated length", "no stated length", "packed"],
)
def test_a_plain_reply_is_read_up_to_the_limit_however_it_is_sent(db, pack, headers):
    def answer(request):
        asked = json.loads(request.body or "{}")
        if "id" not in asked:
            return 202, ""
        greeting = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "queues", "version": "1"},
        }
        outcome = {
            "initialize": {"result": greeting},
            "tools/list": {"result": {"tools": [{"name": "depth", "inputSchema": schema}]}},
        }.get(asked["method"], {"error": {"code": -32601, "message": "No such method"}})
        body = json.dumps({"jsonrpc": "2.0", "id": asked["id"], **outcome}).encode()
        return 200, pack(body), {"Content-Type": "application/json", **headers}

    with web_server(answer) as plain:
        config = {"url": plain.url, "tools": ["depth"], "timeout": "60s"}
        connection = make_connection("queues", "mcp", config)
        schema = {"type": "object"}
        assert try_connection(connection).message == "It answers, and has every listed tool."

        schema["description"] = " " * MAX_REPLY_BYTES
        assert "too large" in try_connection(connection).message


def test_a_misspelt_tool_is_named_when_the_connection_is_tried(allow):
    assert "no tool dept" in try_connection(allow("dept")).message
