"""Renders the chart, and starts its toolgate container as a process."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import yaml

from harness import TOOLGATE, Process, background, mount, run
from sample import DEPLOY, FILES, POLICY

Object = dict[str, Any]

CHART = DEPLOY / "helm/toolgate"
MINIMAL: Object = {"image": {"repository": "example.com/toolgate"}, "manifests": {"files": FILES}}
GIT: Object = {"url": "https://git.example.com/tools.git", "image": "example.com/git-sync:v4"}
MONITORING: Object = {
    name: {"enabled": True, "labels": {"release": "monitoring"}}
    for name in ("serviceMonitor", "prometheusRule", "dashboard")
}
EVERYTHING: Object = {
    "image": {"repository": "example.com/t", "digest": "sha256:" + "0" * 64, "pullSecrets": ["p"]},
    "manifests": {"git": GIT | {"secret": "git"}},
    "policy": {"text": POLICY},
    "secret": "secrets",
    "env": [{"name": "RUST_LOG", "value": "info"}],
    "envFrom": [{"secretRef": {"name": "variables"}}],
    "allowSensitive": ["staff.update"],
    "publicUrl": "https://tools.example.com",
    "extraArgs": ["--audit-caller"],
    "tls": {"secret": "tls"},
    "replicas": 3,
    "redis": {"secret": "redis"},
    "listenHost": "[::]",
    "service": {"type": "LoadBalancer", "port": 443, "annotations": {"a": "b"}},
    "metrics": {"enabled": True, "dashboard": {"enabled": True}},
    "networkPolicy": {"enabled": True, "callers": [{"podSelector": {"matchLabels": {"a": "b"}}}]},
    "shutdown": {"delaySeconds": 0},
    "serviceAccountName": "toolgate",
    "podAnnotations": {"a": "b"},
    "podLabels": {"a": "b"},
    "nodeSelector": {"a": "b"},
    "tolerations": [{"operator": "Exists"}],
    "extraVolumes": [{"name": "scratch", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "scratch", "mountPath": "/tmp"}],
}


def helm(*arguments: object, values: Object, status: int = 0) -> Any:
    with NamedTemporaryFile("w") as file:
        json.dump(values, file)
        file.flush()
        # Helm must never reach a cluster that this machine is set up for.
        env = {"KUBECONFIG": "/dev/null"}
        return run("helm", *arguments, "--values", file.name, env=env, status=status)


def render(values: Object) -> list[Object]:
    text = helm("template", "tools", CHART, "--kube-version=1.30.0", values=MINIMAL | values).stdout
    return [each for each in yaml.safe_load_all(text) if each]


def of_kind(objects: list[Object], kind: str) -> list[Object]:
    return [each for each in objects if each["kind"] == kind]


def pod_spec(objects: list[Object]) -> Object:
    [deployment] = of_kind(objects, "Deployment")
    spec: Object = deployment["spec"]["template"]["spec"]
    return spec


@dataclass
class Pod:
    """Stands in for the kubelet. The container's paths are under `root`, and its ports are free."""

    root: Path
    objects: list[Object]
    # The ConfigMaps and Secrets that the chart does not create, by name.
    existing: dict[str, dict[str, str]]

    def deliver(self) -> None:
        """Mounts or updates each volume of a ConfigMap or a Secret."""
        spec = pod_spec(self.objects)
        maps = of_kind(self.objects, "ConfigMap")
        data = self.existing | {each["metadata"]["name"]: each["data"] for each in maps}
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for each in spec["containers"][0]["volumeMounts"]:
            volume = volumes[each["name"]]
            if source := volume.get("configMap") or volume.get("secret"):
                name = source.get("name") or source["secretName"]
                mount(self.root / each["mountPath"].lstrip("/"), data[name])

    @contextmanager
    def start(self, peer_url: str) -> Iterator[Process]:
        self.deliver()
        container = pod_spec(self.objects)["containers"][0]
        env = {"PEER_URL": peer_url}
        secrets = {each["metadata"]["name"]: each for each in of_kind(self.objects, "Secret")}
        for each in container.get("envFrom", []):
            for name, value in secrets[each["secretRef"]["name"]]["data"].items():
                env[name] = base64.b64decode(value).decode()
        for each in container.get("env", []):
            source = each["valueFrom"]["secretKeyRef"]
            env[each["name"]] = self.existing[source["name"]][source["key"]]
        arguments = [
            re.sub(r"=[\d.]+:840\d$", "=127.0.0.1:0", each.replace("=/", f"={self.root}/"))
            for each in container["args"]
        ]
        with background(TOOLGATE, *arguments, env=env) as process:
            process.url = process.says(r"listening on (\S+)\n")[1]
            yield process
