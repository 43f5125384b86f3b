"""A real MCP server: `python mcp_shop.py LEDGER [PORT]`. It speaks HTTP if given a port, and stdio if not.

Each call appends a line to the ledger, with the secret that it came with.
"""

import json
import os
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop")


@server.tool()
async def refund(order: int, context: Context, hang: bool = False) -> str:
    """Refund an order."""
    request = context.request_context.request
    secret = request.headers.get("token") if request else os.environ.get("token")  # noqa: SIM112
    sender = context.request_context.meta["astrabox/participant"]
    with Path(sys.argv[1]).open("a") as ledger:
        print(json.dumps({"order": order, "secret": secret, "sender": sender}), file=ledger)
    if hang:
        await anyio.sleep(30)
    if order < 0:
        raise ToolError("No such order.")
    return f"Refunded order {order}."


@server.tool()
def receipt() -> Image:
    """Draw a receipt."""
    return Image(data=b"a receipt", format="png")


if __name__ == "__main__":
    if sys.argv[2:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
    else:
        server.run()
