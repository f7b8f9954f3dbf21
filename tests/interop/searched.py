"""FastMCP's BM25 search at its defaults, in front of the MCP server at the URL that it is given."""

import socket
import sys

import uvicorn
from fastmcp.server import create_proxy
from fastmcp.server.transforms.search import BM25SearchTransform


def main() -> None:
    server = create_proxy(sys.argv[1])
    server.add_transform(BM25SearchTransform())
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.http_app(), log_level="error")).run([listener])


if __name__ == "__main__":
    main()
