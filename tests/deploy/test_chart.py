"""What the chart renders, and whether a real API server accepts it."""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
import yaml

from chart import (
    CHART,
    EVERYTHING,
    GIT,
    MINIMAL,
    MONITORING,
    Object,
    helm,
    of_kind,
    pod_spec,
    render,
)
from harness import DOCS, background, run, wait_for
from manual import blocks
from sample import DEPLOY, self_signed

MANUAL = [yaml.safe_load(each) for each in blocks((DOCS / "deploying.md").read_text(), "yaml")]
VALUE_SETS: list[Object] = [
    MINIMAL,
    EVERYTHING,
    MINIMAL | {"manifests": {"git": GIT | {"url": "git@example.com:t.git", "secret": "git"}}},
    MINIMAL | {"networkPolicy": {"enabled": True}, "policy": {"configMap": "company"}},
]


@pytest.mark.parametrize("values", VALUE_SETS + MANUAL)
def test_it_lints_and_renders(values: Object) -> None:
    helm("lint", "--strict", CHART, values=values)
    helm("template", CHART, "--kube-version=1.30.0", values=values)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {}}, "set image.repository"),
        ({"manifests": {}}, "exactly one of"),
        ({"manifests": {"configMap": "m", "git": GIT}}, "exactly one of"),
        ({"manifests": {"git": GIT | {"image": ""}}}, "set manifests.git.image"),
        ({"manifests": {"files": {"crm/policy.yaml": ""}}}, "crm/policy.yaml"),
        ({"manifests": {"files": {"policy": ""}}}, "policy"),
        ({"policy": {"text": "t", "configMap": "c"}}, "not both"),
        ({"polcy": {"configMap": "c"}}, "polcy"),
        ({"tls": {"secretName": "t"}}, "secretName"),
        ({"replicas": 2}, "set redis.secret"),
        ({"metrics": {"serviceMonitor": {"enabled": True}}}, "needs metrics.enabled"),
    ],
)
def test_a_mistake_is_refused(values: Object, message: str) -> None:
    done = helm("template", CHART, "--kube-version=1.30.0", values=MINIMAL | values, status=1)
    assert message in done.stderr


def test_by_default_only_the_port_for_calls_can_be_reached() -> None:
    objects = render({})
    [container] = pod_spec(objects)["containers"]
    assert "--admin-listen=127.0.0.1:8401" in container["args"]
    [service] = of_kind(objects, "Service")
    assert service["spec"]["type"] == "ClusterIP"
    assert [port["targetPort"] for port in service["spec"]["ports"]] == ["calls"]


def test_the_monitor_selects_only_the_admin_port_which_no_load_balancer_carries() -> None:
    values = {"metrics": {"enabled": True} | MONITORING, "service": {"type": "LoadBalancer"}}
    objects = render(values)
    [monitor] = of_kind(objects, "ServiceMonitor")
    wanted = monitor["spec"]["selector"]["matchLabels"].items()
    services = of_kind(objects, "Service")
    [service] = [each["spec"] for each in services if wanted <= each["metadata"]["labels"].items()]
    assert service["clusterIP"] == "None"
    assert service["ports"][0]["name"] == monitor["spec"]["endpoints"][0]["port"]
    assert "--admin-listen=0.0.0.0:8401" in pod_spec(objects)["containers"][0]["args"]
    [rules] = of_kind(objects, "PrometheusRule")
    assert rules["spec"] == yaml.safe_load((DEPLOY / "prometheus/alerts.yaml").read_text())
    dashboard = (DEPLOY / "grafana/dashboard.json").read_text()
    assert {"toolgate.json": dashboard} in [each["data"] for each in of_kind(objects, "ConfigMap")]


def test_an_empty_list_of_scrapers_admits_nobody() -> None:
    [policy] = of_kind(render({"networkPolicy": EVERYTHING["networkPolicy"]}), "NetworkPolicy")
    assert [rule["ports"] for rule in policy["spec"]["ingress"]] == [[{"port": 8400}]]


def test_the_grace_period_covers_the_delay_and_the_longest_call() -> None:
    spec = pod_spec(render({"shutdown": {"delaySeconds": 7, "longestTimeoutSeconds": 300}}))
    assert spec["terminationGracePeriodSeconds"] == 327


def test_replicas_share_a_cursor_key_unless_one_is_given() -> None:
    own = {"secretRef": {"name": "variables"}}
    values = {"replicas": 2, "redis": {"secret": "redis"}, "envFrom": [own]}
    objects = render(values)
    [secret] = of_kind(objects, "Secret")
    created = {"secretRef": {"name": secret["metadata"]["name"]}}
    assert pod_spec(objects)["containers"][0]["envFrom"] == [created, own]
    assert of_kind(render(values), "Secret")[0]["data"] != secret["data"]
    for other in ({"replicas": 1}, {"createCursorKey": False}):
        objects = render(values | other)
        assert of_kind(objects, "Secret") == []
        assert pod_spec(objects)["containers"][0]["envFrom"] == [own]


def test_values_stay_text() -> None:
    files = {"a.yaml": "  {{ .Release.Name }} ${A} <&> 名\n---\n\n", "1.0": "no line break"}
    [config_map] = of_kind(render({"manifests": {"files": files}}), "ConfigMap")
    assert config_map["data"] == files
    spec = pod_spec(render({"manifests": {"git": GIT | {"ref": "a: #$(GITSYNC_USERNAME)"}}}))
    assert "--ref=a: #$$(GITSYNC_USERNAME)" in spec["initContainers"][0]["args"]


@pytest.fixture(scope="module")
def kubeconfig(
    tmp_path_factory: pytest.TempPathFactory, free_port: Callable[[], int]
) -> Iterator[Path]:
    """An API server without nodes, which warns of any pod that is not `restricted`."""
    folder = tmp_path_factory.mktemp("cluster")
    store, peer, port = (f"127.0.0.1:{free_port()}" for _ in range(3))
    certificate, _ = self_signed(folder, "IP:127.0.0.1")
    (folder / "tokens").write_text("sample,admin,1,system:masters\n")
    pod_security = {
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration",
        "defaults": {"warn": "restricted"},
    }
    admission = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", "configuration": pod_security}],
    }
    cluster = {"server": f"https://{port}", "certificate-authority": str(certificate)}
    config = {
        "clusters": [{"name": "sample", "cluster": cluster}],
        "users": [{"name": "sample", "user": {"token": "sample"}}],
        "contexts": [{"name": "sample", "context": {"cluster": "sample", "user": "sample"}}],
        "current-context": "sample",
    }
    (folder / "admission").write_text(json.dumps(admission))
    (folder / "config").write_text(json.dumps(config))
    etcd = (
        f"etcd --listen-client-urls=http://{store} --advertise-client-urls=http://{store}"
        f" --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}"
        f" --initial-cluster=default=http://{peer}"
    )
    server = (
        f"kube-apiserver --etcd-servers=http://{store} --secure-port={port.split(':')[1]}"
        " --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
        " --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens"
        " --service-account-issuer=sample --service-account-key-file=tls.key"
        " --service-account-signing-key-file=tls.key --admission-control-config-file=admission"
    )
    probe = ["curl", "-sf", "--cacert", certificate, "-H", "Authorization: Bearer sample"]
    with background(*etcd.split(), cwd=folder), background(*server.split(), cwd=folder):
        wait_for(lambda: run(*probe, f"https://{port}/readyz", status=None).stdout, "the cluster")
        yield folder / "config"


def install(kubeconfig: Path, name: str, values: Object) -> subprocess.CompletedProcess[str]:
    done: subprocess.CompletedProcess[str] = helm(
        *("upgrade", "--install", name, CHART, "--kubeconfig", kubeconfig), values=values
    )
    return done


def test_a_real_api_server_accepts_each_upgrade_as_restricted(kubeconfig: Path) -> None:
    for values in VALUE_SETS:
        # A release has a name of at most 53 characters.
        warnings = install(kubeconfig, "t" * 53, values).stderr
        assert "PodSecurity" not in warnings
        assert "unknown field" not in warnings
    privileged = MINIMAL | {"securityContext": {"allowPrivilegeEscalation": True}}
    assert "PodSecurity" in install(kubeconfig, "privileged", privileged).stderr


def test_an_upgrade_keeps_the_cursor_key(kubeconfig: Path) -> None:
    def installed_key() -> str:
        install(kubeconfig, "paged", EVERYTHING)
        text = run("helm", "get", "manifest", "paged", "--kubeconfig", kubeconfig).stdout
        [secret] = of_kind([each for each in yaml.safe_load_all(text) if each], "Secret")
        key: str = secret["data"]["TOOLGATE_CURSOR_KEY"]
        return key

    first = installed_key()
    assert installed_key() == first
