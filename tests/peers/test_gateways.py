"""docs/gateways.md: the Go and Python examples, and the Kubernetes sidecar."""

import re

import pytest
import yaml

from harness import (
    CLIENT_SECRET,
    EXAMPLES,
    TOOLGATE,
    http,
    invoke,
    listening,
    login,
    run,
    wait_for,
)
from manual import replay, section

CONFIG_MAP, DEPLOYMENT = yaml.safe_load_all((EXAMPLES / "kubernetes/sidecar.yaml").read_text())
[SIDECAR] = DEPLOYMENT["spec"]["template"]["spec"]["initContainers"]


@pytest.mark.parametrize("heading", ["From Go", "From Python"])
def test_a_gateway_lists_and_calls(orders_example, heading):
    with orders_example.serve() as service:
        env = {"TOOLGATE_URL": service.url, "USER_TOKEN": login(roles=["customer"])}
        replay(section("gateways.md", heading), env)


def mount(volume, generation, files):
    """Delivers a volume as the kubelet does: a new hidden folder, then one link swapped."""
    (volume / f"..{generation}").mkdir(parents=True)
    for name, text in files.items():
        (volume / f"..{generation}" / name).write_text(text)
    (volume / "..data_tmp").symlink_to(f"..{generation}")
    (volume / "..data_tmp").rename(volume / "..data")
    for name in files:
        if not (volume / name).is_symlink():
            (volume / name).symlink_to(f"..data/{name}")


def test_the_config_map_validates(tmp_path):
    mount(tmp_path, 1, CONFIG_MAP["data"])
    run(TOOLGATE, "-m", tmp_path, "validate", "--deny-warnings")


def test_the_sidecar_starts_answers_its_probes_and_follows_the_config_map(tmp_path, orders_example):
    def here(text):
        """The container's paths under this test's folder, and its ports free ones on loopback."""
        return re.sub(r"[\d.]+:840\d", "127.0.0.1:0", text.replace("/etc/toolgate", str(tmp_path)))

    manifests = {name: here(text) for name, text in CONFIG_MAP["data"].items()}
    mount(tmp_path / "manifests", 1, manifests)
    mount(tmp_path / "secrets", 1, {"client-secret": CLIENT_SECRET})
    env = {
        each["name"]: orders_example.env[each["name"]] for each in SIDECAR["env"] if "value" in each
    }
    token = login(roles=["customer"])

    with listening(*SIDECAR["command"], *map(here, SIDECAR["args"]), env=env) as service:
        admin = service.admin_url()
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert http(admin + SIDECAR[probe]["httpGet"]["path"])[0] == 200

        def orders():
            return invoke(service, "orders.list", token)[1]["result"]["orders"]

        assert orders() == [{"id": 1001, "status": "shipped"}]
        narrower = {name: text.replace(",'status'", "") for name, text in manifests.items()}
        mount(tmp_path / "manifests", 2, narrower)
        wait_for(lambda: orders() == [{"id": 1001}], "the edit to be live")
