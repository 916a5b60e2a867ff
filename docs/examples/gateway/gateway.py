"""A gateway's side of toolgate: list a user's tools for the model, and run the call that it picks.

TOOLGATE_URL=http://127.0.0.1:8400 USER_TOKEN=... python3 gateway.py TOOL ARGUMENTS
"""

import json
import os
import sys
from dataclasses import dataclass, field
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen


class ToolgateError(Exception):
    """toolgate's error object. Its message is safe to show to a model."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(f"{error['code']}: {error['message']}")
        self.error = error


@dataclass(frozen=True)
class Toolgate:
    """One user's view of the service."""

    url: str
    token: str = field(repr=False)

    def tools(self) -> list[dict[str, Any]]:
        """What this user may call, as the `tools` of an Anthropic request."""
        return list(self._send("/v1/tools?format=anthropic")["tools"])

    def invoke(self, name: str, arguments: object) -> Any:
        """Runs one tool with the arguments that the model chose."""
        body = json.dumps({"arguments": arguments}).encode()
        return self._send(f"/v1/tools/{quote(name, safe='')}/invoke", body)["result"]

    def _send(self, path: str, body: bytes | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with urlopen(Request(self.url + path, body, headers), timeout=60) as response:
                return json.load(response)
        except HTTPError as response:
            raise ToolgateError(json.load(response)["error"]) from None


def tool_message(toolgate: Toolgate, name: str, arguments: object) -> str:
    """What the model reads next.

    A refusal goes to it too, so that it can correct itself; only a login that has ended is the
    gateway's own business.
    """
    try:
        content = toolgate.invoke(name, arguments)
    except ToolgateError as refusal:
        if refusal.error["code"] == "unauthenticated":
            raise
        content = {"error": refusal.error}
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit("usage: gateway.py TOOL ARGUMENTS")
    toolgate = Toolgate(os.environ["TOOLGATE_URL"], os.environ["USER_TOKEN"])
    print("tools for the model:", len(toolgate.tools()))
    # The command line stands in for the model's tool call.
    print(tool_message(toolgate, sys.argv[1], json.loads(sys.argv[2])))


if __name__ == "__main__":
    main()
