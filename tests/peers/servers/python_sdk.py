"""A sample CRM on the official Python SDK, 2.x or 1.x. Its argument is the transport."""

import os
import sys
from typing import Annotated

from pydantic import BaseModel, Field

LOOPBACK = {"host": "127.0.0.1", "port": int(os.environ.get("PORT", 0))}
transport = sys.argv[1]

try:
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer("sample-crm")
    run_options = {} if transport == "stdio" else LOOPBACK
except ImportError:
    from mcp.server.fastmcp import Context, FastMCP
    from mcp.server.fastmcp.exceptions import ToolError

    server = FastMCP("sample-crm", **LOOPBACK)
    run_options = {}


class Customer(BaseModel):
    id: int
    name: str = "Sample Customer"
    mobile: str = "13800005678"
    salary: int = 9000


@server.tool()
def customer(id: int) -> Customer:
    return Customer(id=id)


@server.tool()
def customers() -> list[Customer]:
    return [Customer(id=1), Customer(id=2)]


@server.tool()
def customers_as_dicts():
    """With no return type, the SDK sends one text block an item and nothing structured."""
    return [each.model_dump() for each in customers()]


@server.tool()
def customer_as_string() -> str:
    return Customer(id=1).model_dump_json()


@server.tool()
def greeting() -> str:
    return "Hello from the sample CRM."


@server.tool()
def broken() -> str:
    raise ToolError("row 13800005678 is locked")


@server.tool()
def revision(ctx: Context) -> dict[str, str | None]:
    return {"revision": ctx.protocol_version}


@server.tool()
def regional(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], ctx: Context
) -> dict[str, str]:
    return {"region": region, "header": ctx.headers["mcp-param-region"]}


server.run(transport, **run_options)
