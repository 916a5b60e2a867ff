"""Spans reach an OTLP collector, in the caller's trace, and hold nothing of the call's data."""

from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import IDENTITY, JWT_SECRET, http, in_a_thread, login, tool

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


class Handler(BaseHTTPRequestHandler):
    """Is the collector at /v1/traces, and a REST upstream elsewhere."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen[self.path].append((self.headers, body))
        answer = b"" if self.path == "/v1/traces" else b'{"name": "private-result"}'
        self.send_response(500 if self.path == "/broken" else 200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


def fields(message):
    """A protobuf message, as the list of values under each field's number."""
    found, rest = defaultdict(list), iter(message)

    def varint(byte):
        return byte if byte < 0x80 else byte & 0x7F | varint(next(rest)) << 7

    for first in rest:
        number, kind = divmod(varint(first), 8)
        if kind == 0:
            found[number].append(varint(next(rest)))
        else:
            size = {1: 8, 5: 4}.get(kind) or varint(next(rest))
            found[number].append(bytes(next(rest) for _ in range(size)))
    return found


def attributes(pairs):
    return {pair[1][0].decode(): fields(pair[2][0])[1][0].decode() for pair in map(fields, pairs)}


@dataclass
class Span:
    service: str
    trace: str
    id: str
    parent: str
    name: str
    attributes: dict


def spans_in(export):
    """The spans of an ExportTraceServiceRequest. The numbers are those of OTLP's trace.proto."""
    for resource in map(fields, fields(export)[1]):
        service = attributes(fields(resource[1][0])[1])["service.name"]
        for span in (fields(each) for scope in resource[2] for each in fields(scope)[2]):
            ids = (b"".join(span[number]).hex() for number in (1, 2, 4))
            yield Span(service, *ids, span[5][0].decode(), attributes(span[9]))


def test_a_call_is_traced_from_the_caller_to_the_upstream(folder):
    token = login("private-user", "private-tenant", roles=["reader"], email="private@example.com")
    tools = [
        tool(name, ["$.name"], {"method": "POST", "path": f"/{name}"}, q="string")
        for name in ("find", "broken")
    ]
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.seen = seen = defaultdict(list)
    with in_a_thread(server) as url:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_SERVICE_NAME": "tools"}
        manifests = folder({"transport": "rest", "url": url}, IDENTITY, *tools, env=env)
        with manifests.serve() as service:
            if "built without" in service.output():
                pytest.skip("TOOLGATE_BIN must be built with `--features otel`")
            body = {"arguments": {"q": "private-argument"}}
            traced = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
            answer = http(f"{service.url}/v1/tools/find/invoke", token, body, traced)
            assert answer == (200, {"result": {"name": "private-result"}})
            assert http(f"{service.url}/v1/tools/broken/invoke", token, body)[0] == 502
            assert http(f"{service.url}/v1/tools/private-name/invoke", token, body)[0] == 404
            # Stopping sends the spans that are still buffered.
            assert service.stop() == 0

    assert {head["Content-Type"] for head, _ in seen["/v1/traces"]} == {"application/x-protobuf"}
    exported = b"".join(body for _, body in seen["/v1/traces"])
    spans = list(spans_in(exported))
    [call] = [span for span in spans if span.parent == PARENT]
    assert (call.service, call.trace, call.name) == ("tools", TRACE, "execute_tool find")
    assert call.attributes["toolgate.upstream"] == "peer"
    steps = {span.name: span for span in spans if (span.trace, span.parent) == (TRACE, call.id)}
    assert list(steps) == ["admit", "token", "session", "upstream", "project"]
    [(upstream_saw, _)] = seen["/find"]
    assert upstream_saw["traceparent"] == f"00-{TRACE}-{steps['upstream'].id}-01"

    roots = {span.name: span.attributes["error.type"] for span in spans if not span.parent}
    assert roots == {"execute_tool broken": "upstream_error", "execute_tool": "unknown_tool"}
    for private in ("private", token, JWT_SECRET):
        assert private.encode() not in exported
