import json

from pydantic import Field

from aiops.connectors.mcp import McpServer
from aiops.connectors.models import read_connection
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.types import JsonObject
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Probe, Reading, Scope, Signal, Value, table

_LONGEST_TEXT = 20_000


class McpProbe(Probe):
    signal = Signal.TOOL
    connection_kinds = ("mcp",)

    server: str = Field("", description="A connection. By default, the first.")


class McpTools(McpProbe):
    """Which tools of an MCP server may be called, and the arguments of each."""

    name = "mcp_tools"
    gives = {"tools": "Their names."}

    def run(self, scope: Scope) -> Reading:
        connection = read_connection("mcp", self.server)
        tools = McpServer(connection).tools()
        names = ", ".join(tool["name"] for tool in tools)
        rows = ([t["name"], t["description"], json.dumps(t["arguments"])] for t in tools)
        return Reading(
            recorded(
                "%(connection)s offers %(tools)s.",
                connection=connection,
                tools=names or recorded("none of its listed tools"),
            ),
            {"tools": names},
            recorded("tools of %(connection)s", connection=connection),
            data=table(["tool", "description", "arguments"], rows),
        )


class McpTool(McpProbe):
    """Calls one of the tools that an admin has allowed on an MCP server."""

    name = "mcp_tool"
    gives = {
        "text": "What the tool answered.",
        "value": "The number, text or truth value at `select` in its structured result.",
    }

    tool: str = Field(max_length=200)
    arguments: JsonObject = {}
    select: str = Field("result", max_length=200, description="Keys, joined by dots.")

    def run(self, scope: Scope) -> Reading:
        connection = read_connection("mcp", self.server)
        text, structured = McpServer(connection).call(self.tool, self.arguments)
        text = redact(text)
        return Reading(
            recorded("%(tool)s answered: %(text)s", tool=self.tool, text=text[:200]),
            {"text": text[:_LONGEST_TEXT], "value": self._selected(structured)},
            recorded("%(tool)s on %(connection)s", tool=self.tool, connection=connection),
            shape=Evidence.Shape.LOG,
            data={"lines": text.splitlines()},
        )

    def _selected(self, structured: JsonObject) -> Value:
        found: object = structured
        for key in self.select.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, bool | int | float | str) else None
