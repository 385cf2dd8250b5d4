"""The Kubernetes objects that the tests apply."""

import yaml

from tests.e2e.kube import CHECKOUT, DRIVER

EXAMPLES = CHECKOUT / "deploy/examples"


def example(name, replacements=None):
    text = (EXAMPLES / f"{name}.yaml").read_text()
    for old, new in (replacements or {}).items():
        assert old in text
        text = text.replace(old, new)
    return list(yaml.safe_load_all(text))


def storage_class(name, parameters=None, **fields):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": DRIVER,
        "volumeBindingMode": "WaitForFirstConsumer",
        "parameters": parameters or {},
        **fields,
    }


def claim(name, size="1Gi", labels=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec},
    }


def pod(name, claim, script="sleep 1d", block=False, **spec):
    """The volume is at /data, as a folder or as a device."""
    use = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    if block:
        use = {"volumeDevices": [{"name": "data", "devicePath": "/data"}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [
                {"name": "app", "image": "busybox:stable", "command": ["sh", "-ec", script], **use}
            ],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
            **spec,
        },
    }
