import secrets
import subprocess

import pytest

from tests.kube.api_server import NOBODY
from tests.support.driver import eventually

ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


def attach(node, attacher="ebs.csi.aws.com"):
    name = secrets.token_hex(8)
    spec = {"attacher": attacher, "nodeName": node.name, "source": {"persistentVolumeName": name}}
    node.api.call("POST", ATTACHMENTS, {"metadata": {"name": name}, "spec": spec})
    return f"{ATTACHMENTS}/{name}"


@pytest.mark.parametrize("how", ["node.kubernetes.io/unschedulable", "karpenter.sh/disrupted", "deleted"])
def test_a_draining_node_waits_for_its_own_volumes(api, make_node, start_command, how):
    node = make_node()
    first, second = attach(node), attach(node)
    attach(make_node())
    attach(node, "efs.csi.aws.com")
    api.call("DELETE", node.path) if how == "deleted" else node.set_taints(how)
    hook = start_command("pre-stop-hook", env=node.env)
    eventually(lambda: "waiting" in hook.log(), 60)
    api.call("DELETE", first)
    with pytest.raises(subprocess.TimeoutExpired):
        hook.wait(0.5)
    api.call("DELETE", second)
    assert hook.wait(30) == 0


def test_a_rolling_update_does_not_wait(make_node, start_command):
    node = make_node(taints=["dedicated"])
    attach(node)
    assert start_command("pre-stop-hook", env=node.env).wait(60) == 0


def test_what_stops_the_hook_is_said_in_one_line(api, make_node, start_command, tmp_path):
    broken, closed = tmp_path / "broken", tmp_path / "closed"
    broken.write_text("users: [token: hunter2")
    closed.write_text(api.kubeconfig().read_text().replace(str(api.port), "1").replace("ca.crt", ""))
    env = make_node().env
    cases = {
        "CSI_NODE_NAME": start_command("pre-stop-hook", env={}),
        "RBAC": start_command("pre-stop-hook", env=env, kubeconfig=api.kubeconfig(NOBODY)),
        "not valid": start_command("pre-stop-hook", env=env, kubeconfig=broken),
        "not found": start_command("pre-stop-hook", env=env, kubeconfig=tmp_path / "missing"),
        "cannot reach": start_command("pre-stop-hook", env=env, kubeconfig=closed),
    }
    for words, hook in cases.items():
        assert hook.wait(60) == 1
        [line] = hook.log().splitlines()
        assert words in line
        assert "hunter2" not in line
