"""The HTTP servers that stand behind toolgate, by name."""

from contextlib import contextmanager

from harness import CLIENT_SECRET, HERE, NODE_BIN, NODE_ON_LOOPBACK, PYTHON_SDK1, listening

SDK_SERVER = HERE / "servers/python_sdk.py"
EVERYTHING = [*NODE_ON_LOOPBACK, NODE_BIN / "mcp-server-everything"]
# Each one's command, and the path of its endpoint.
SERVERS = {
    "python": (["python", SDK_SERVER, "streamable-http"], "/mcp"),
    "python-sse": (["python", SDK_SERVER, "sse"], "/sse"),
    "python1": ([PYTHON_SDK1 / "python", SDK_SERVER, "streamable-http"], "/mcp"),
    "python1-sse": ([PYTHON_SDK1 / "python", SDK_SERVER, "sse"], "/sse"),
    "everything": ([*EVERYTHING, "streamableHttp"], "/mcp"),
    "everything-sse": ([*EVERYTHING, "sse"], "/sse"),
    "rmcp": (["rmcp-peer", "serve"], "/mcp"),
    "oauth": (["python", HERE / "servers/oauth.py"], ""),
    "jeecg": (["python", HERE / "servers/jeecg.py"], "/jeecg-boot"),
}


@contextmanager
def start(name, port=0):
    """Holds a server, and gives its URL. Only the MCP servers can be told their port."""
    command, path = SERVERS[name]
    with listening(*command, env={"PORT": port, "ORDERS_CLIENT_SECRET": CLIENT_SECRET}) as server:
        yield server.url + path
