"""Lists and calls tools with the official Python client, and prints what it saw as JSON.

Usage: client.py REVISION CALLS (URL | PROGRAM [ARGUMENT...])
CALLS is a JSON list of [name, arguments] pairs. With ANSWERS, such as "accept,decline", it can
elicit, and answers each question with the next of them.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

ANSWERS = os.environ.get("ANSWERS", "").replace(",", " ").split()


async def answer(context: object, params: object) -> ElicitResult:
    if ANSWERS.pop(0) == "accept":
        return ElicitResult(action="accept", content={"confirm": True})
    return ElicitResult(action="decline")


async def main(revision: str, calls: str, target: str, *arguments: str) -> None:
    server: str | StdioServerParameters = target
    if not target.startswith("http"):
        server = StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ))
    mode = "auto" if revision >= "2026" else "legacy"
    async with Client(
        server, mode=mode, elicitation_callback=answer if ANSWERS else None
    ) as client:
        listing = await client.list_tools()
        results = [await client.call_tool(name, values) for name, values in json.loads(calls)]
        seen = {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in listing.tools],
            "results": [result.model_dump(mode="json", by_alias=True) for result in results],
        }
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
