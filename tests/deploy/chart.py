"""Renders the chart with the real Helm."""

import functools
import subprocess
import sys
from pathlib import Path

import yaml

CHECKOUT = Path(__file__).resolve().parents[2]
SNAPSHOTS = "--api-versions=snapshot.storage.k8s.io/v1"


class Refused(Exception):
    pass


@functools.cache
def _helm():
    return subprocess.check_output([sys.executable, CHECKOUT / "hack/tool", "helm"], text=True).strip()


def render(values="", *options, release="ebs-csi", image="example.com/ebs-csi"):
    """The objects by `Kind/name`, for values given as YAML text."""
    fixed = [
        "--namespace=kube-system",
        "--kube-version=1.34.0",
        f"--set=image.repository={image}",
        "--values=-",
    ]
    command = [_helm(), "template", release, CHECKOUT / "deploy/chart", *fixed, *options]
    done = subprocess.run(command, input=values, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refused(done.stderr)
    return {
        f"{item['kind']}/{item['metadata']['name']}": item for item in yaml.safe_load_all(done.stdout) if item
    }


def pod(objects, name):
    return (objects.get(f"Deployment/{name}") or objects[f"DaemonSet/{name}"])["spec"]["template"]["spec"]


def containers(objects, name):
    spec = pod(objects, name)
    return {container["name"]: container for container in spec.get("initContainers", []) + spec["containers"]}
