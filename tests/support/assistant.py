"""Talks to the MCP server through the official client."""

import asyncio
import json

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


def converse(server, token, talk, **options):
    async def session():
        http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
        )
        transport = streamable_http_client(f"{server.url}/api/mcp", http_client=http)
        async with http, Client(transport, **options) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                text = result.content[0].text
                return json.loads(text) if text.startswith("{") else text

            return await talk(client, call)

    return asyncio.run(session())
