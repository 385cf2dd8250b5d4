"""The commands on a real kube-apiserver with the snapshot CRDs: its TLS, discovery, validation and RBAC."""

import json
import socket
import subprocess
from contextlib import ExitStack

import pytest

from tests.admin import objects as k8s
from tests.support.driver import eventually
from tests.support.tools import tool


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


@pytest.fixture
def kubectl(tmp_path, kubeconfig):
    """Points the kubeconfig at a new API server, with the contexts `admin` and `nobody`."""
    programs, (port, etcd, peer) = tool("kubernetes"), free_ports(3)
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *certificate.split(), "-keyout", "key", "-out", "crt"],
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    (tmp_path / "tokens").write_text("admin,admin,1,system:masters\nnobody,nobody,2\n")
    users = ("admin", "nobody")
    config = {
        "current-context": "admin",
        "clusters": [
            {
                "name": "real",
                "cluster": {"server": f"https://127.0.0.1:{port}", "certificate-authority": "crt"},
            }
        ],
        "users": [{"name": user, "user": {"token": user}} for user in users],
        "contexts": [{"name": user, "context": {"cluster": "real", "user": user}} for user in users],
    }
    kubeconfig.write_text(json.dumps(config))
    servers = (
        f"etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{etcd} "
        f"--advertise-client-urls=http://127.0.0.1:{etcd} --listen-peer-urls=http://127.0.0.1:{peer}",
        f"kube-apiserver --etcd-servers=http://127.0.0.1:{etcd} --secure-port={port} "
        "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
        "--service-cluster-ip-range=10.96.0.0/24 --tls-cert-file=crt --tls-private-key-file=key "
        "--token-auth-file=tokens --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount "
        "--service-account-issuer=test --service-account-key-file=key --service-account-signing-key-file=key",
    )

    def run(*arguments, input=None, check=True):
        command = [programs / "kubectl", f"--kubeconfig={kubeconfig}", f"--cache-dir={tmp_path}", *arguments]
        done = subprocess.run(command, input=input, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.returncode == 0

    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "log").open("w"))
        for name, *flags in map(str.split, servers):
            process = stack.enter_context(
                subprocess.Popen([programs / name, *flags], cwd=tmp_path, stderr=log)
            )
            stack.callback(process.kill)
        eventually(lambda: run("get", "--raw=/readyz", check=False), 200)
        yield run


def test_the_commands_on_a_real_api_server(kubectl, cli, cloud, instance):
    def create(*items):
        kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    def orphans():
        return {item["id"] for item in cli("orphans", "-o", "json").json["items"]}

    used, lost = (cloud.add_volume(tags=k8s.volume_tags(), age=2 * k8s.DAY).id for _ in range(2))
    snapshot = cloud.add_snapshot(used, tags=k8s.snapshot_tags(), age=2 * k8s.DAY).id
    create(
        k8s.made("Namespace", "shop"),
        k8s.node("node-1", instance),
        k8s.controller(),
        k8s.storage_class(kmsKeyId="alias/none"),
        k8s.pv("in-tree", k8s.in_tree(f"aws://us-east-1a/{used}")),
        k8s.claim(),
    )
    assert orphans() == {lost, snapshot}
    kubectl("create", "--kustomize", tool("snapshot-crds"))
    kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")
    create(k8s.content("imported", {"snapshotHandle": snapshot}))
    assert orphans() == {lost}
    assert "does not let this user list pods" in cli("orphans", "--context", "nobody").err

    kubectl("create", "-f", "-", input=cli("adopt", adopted := cloud.add_volume().id, "-n", "shop").out)
    states = {row["volume_id"]: row["state"] for row in cli("volumes", "-o", "json").json["volumes"]}
    assert states == {used: "available", adopted: "available", None: None}
    assert "it fits the claim" in cli("explain", f"shop/{adopted}").out
    assert "'alias/none' does not exist" in cli("explain", "shop/data").out
    assert "'alias/none' does not exist" in cli("doctor", "--only", "classes").out
    assert "still refers" in cli("release", adopted).err
