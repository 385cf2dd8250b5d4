"""Render deploy/kustomize/ebs-csi.yaml from the chart, for people who install without Helm."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

CHECKOUT = Path(__file__).resolve().parent.parent
TARGET = CHECKOUT / "deploy/kustomize/ebs-csi.yaml"
# Without the release's name the selectors equal those of aws-ebs-csi-driver's plain manifests.
_HELM_LABELS = {"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "helm.sh/chart"}


def _without_helm_labels(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_helm_labels(item) for key, item in value.items() if key not in _HELM_LABELS}
    if isinstance(value, list):
        return [_without_helm_labels(item) for item in value]
    return value


def manifests() -> str:
    helm = subprocess.check_output([sys.executable, CHECKOUT / "hack/tool", "helm"], text=True).strip()
    values = (
        "image.repository=ebs-csi,sidecars.snapshotter.forceEnable=true,controller.userAgentExtra=kustomize"
    )
    options = ("--namespace=kube-system", "--kube-version=1.34.0", f"--set={values}")
    rendered = subprocess.check_output([helm, "template", "ebs-csi", CHECKOUT / "deploy/chart", *options])
    objects = [_without_helm_labels(item) for item in yaml.safe_load_all(rendered) if item]
    header = "# Generated from deploy/chart by `make manifests`. Do not edit.\n"
    return header + yaml.safe_dump_all(objects, sort_keys=False)


if __name__ == "__main__":
    TARGET.write_text(manifests())
