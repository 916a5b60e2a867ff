"""The official conformance suite, with toolgate as the client and as the server."""

import json
import shutil

import pytest

from harness import HERE, NODE_BIN, NODE_ON_LOOPBACK, PEERS, listening, run


def conform(folder, *arguments):
    """Runs a scenario, which must check something and find no fault, not even one to warn of."""
    suite = [*NODE_ON_LOOPBACK, NODE_BIN / "conformance"]
    run(*suite, *arguments, "--output-dir", "results", cwd=folder)
    [report] = folder.glob("results/*/checks.json")
    checks = [check for check in json.loads(report.read_text()) if check["status"] != "INFO"]
    assert {check["status"] for check in checks} == {"SUCCESS"}, checks
    return report.parent


@pytest.mark.parametrize(
    ("scenario", "printed"),
    [
        ("initialize", "0 tools"),
        ("tools_call", '{"text":"The sum of 5 and 3 is 8"}'),
        ("sse-retry", '{"text":"Reconnection test completed successfully"}'),
    ],
)
def test_it_conforms_as_a_client(tmp_path, scenario, printed):
    folder = shutil.copytree(HERE / "manifests/conformance", tmp_path / "manifests")
    results = conform(folder, "client", "--command", "./client", "--scenario", scenario)
    assert printed in (results / "stdout.txt").read_text()


@pytest.fixture(scope="module")
def proxy(service, token):
    env = {"TOOLGATE_URL": service.url, "USER_TOKEN": token}
    with listening("node", PEERS / "js/token-proxy.mjs", env=env) as process:
        yield process


@pytest.mark.parametrize(
    "scenario",
    [
        "server-initialize",
        "ping",
        "tools-list",
        "tools-call-simple-text",
        "tools-call-error",
        "json-schema-2020-12",
        "dns-rebinding-protection",
    ],
)
def test_it_conforms_as_a_server(tmp_path, proxy, scenario):
    conform(tmp_path, "server", "--url", f"{proxy.url}/mcp", "--scenario", scenario)
