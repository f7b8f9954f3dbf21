"""A FastMCP server at its defaults, for the gate to call."""

import socket

import uvicorn
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from mcp_types import (
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
)


def add(a: int, b: int) -> int:
    """Add two whole numbers."""
    return a + b


async def count(to: int, context: Context) -> str:
    """Count, and report each step."""
    for step in range(1, to + 1):
        await context.report_progress(step, to)
    return "Counted."


def refuse() -> str:
    """Always fail."""
    raise ToolError("Not today.")


async def ask(context: Context) -> str:
    """Ask for a colour, as a server of 2025 does."""
    answer = await context.elicit("Which colour?", str)
    return f"It is {answer.data}." if answer.action == "accept" else "No answer."


def ask_in_rounds(context: Context) -> str | InputRequiredResult:
    """Ask for a colour, as a server of 2026 does."""
    answer = (context.input_responses or {}).get("colour")
    if isinstance(answer, ElicitResult) and answer.content:
        return f"It is {answer.content['value']}."
    schema = {"type": "object", "properties": {"value": {"type": "string"}}}
    form = ElicitRequestFormParams(message="Which colour?", requested_schema=schema)
    return InputRequiredResult(input_requests={"colour": ElicitRequest(params=form)})


def note(path: str) -> str:
    """Read a note."""
    return f"The note {path}"


def main() -> None:
    server = FastMCP("upstream", tools=[add, count, refuse, ask, ask_in_rounds])
    server.resource("notes://{path*}")(note)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.http_app(), log_level="error")).run([listener])


if __name__ == "__main__":
    main()
