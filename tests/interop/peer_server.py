"""The benchmark's tool on FastMCP: stateless, with JSON replies."""

import socket

import uvicorn
from fastmcp import FastMCP


async def add_0(a: int, b: int) -> str:
    """Add two whole numbers."""
    return str(a + b)


def main() -> None:
    server = FastMCP("peer")
    server.tool(add_0, output_schema=None)
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen(1024)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    app = server.http_app(stateless_http=True, json_response=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=60)).run([listener])


if __name__ == "__main__":
    main()
