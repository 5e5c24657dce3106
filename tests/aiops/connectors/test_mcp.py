import gzip
import json

import pytest
from mcp.types import Tool

from aiops.connectors.health import try_connection
from aiops.connectors.mcp import MAX_REPLY_BYTES, _writing
from tests.support.probing import make_connection
from tests.support.webserver import web_server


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
