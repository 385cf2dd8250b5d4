"""Start, enter and remove the local cluster, or run the end-to-end tests on a throwaway one."""

import argparse
import hashlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import images
from .namespace import Namespace
from .tools import CHECKOUT, HERE, install_packages, run, tool

_COMMAND = f"{os.path.relpath(sys.executable)} -m hack.cluster"
_STANDING = Namespace(hashlib.sha256(bytes(CHECKOUT)).hexdigest()[:8])


def _boot(cluster: Namespace, *, ends_with_caller: bool) -> None:
    install_packages()
    programs = (Path(sys.executable).parent, tool("kubernetes"), tool("helm").parent, tool("sidecars"))
    environment = {
        "PATH": ":".join(map(str, (*programs, "/usr/sbin:/usr/bin:/sbin:/bin"))),
        "HOME": "/run",
        "CHECKOUT": str(CHECKOUT),
        "PYTHONPATH": str(CHECKOUT),
        "SNAPSHOT_CRDS": str(tool("snapshot-crds")),
    }
    print("starting Kubernetes and the sandbox", flush=True)
    cluster.start(environment, ends_with_caller=ends_with_caller)
    while not (cluster.folder / "environment").exists():
        if not cluster.running:
            sys.exit(f"{(cluster.folder / 'log/boot.log').read_text()}\nthe cluster did not start")
        time.sleep(0.2)


def _install(cluster: Namespace) -> None:
    print("building the images (a few minutes the first time)", flush=True)
    for archive in images.archives(cluster.folder):
        run(*cluster.enter("ctr", "--namespace=k8s.io", "images", "import", archive))
    print("installing the chart", flush=True)
    chart = (CHECKOUT / "deploy/chart", "--namespace=kube-system", f"--values={HERE / 'values.yaml'}")
    run(*cluster.enter("helm", "upgrade", "--install", "ebs-csi", *chart, "--wait", "--timeout=5m"))


def _keep_logs(cluster: Namespace) -> None:
    kept = Path(tempfile.mkdtemp(prefix="ebs-csi-logs-"))
    for folder in (cluster.folder / "log", cluster.folder / "containers/pods"):
        if folder.exists():
            shutil.copytree(folder, kept / folder.name)
    print(f"the cluster's logs are in {kept}", file=sys.stderr)


def up(_: list[str]) -> int:
    """start this checkout's cluster, or load the current code into the running one"""
    if _STANDING.running:
        _install(_STANDING)
        for step in ("restart", "status"):
            run(*_STANDING.enter("kubectl", "-n", "kube-system", "rollout", step, "deployment,daemonset"))
    else:
        try:
            _boot(_STANDING, ends_with_caller=False)
            _install(_STANDING)
        except BaseException:
            _keep_logs(_STANDING)
            _STANDING.stop()
            raise
    print(
        "The cluster is ready. Its network is private, so commands go inside:\n"
        f"  {_COMMAND} run kubectl apply -f deploy/examples/dynamic.yaml\n"
        f"  {_COMMAND} run bash    # a shell with kubectl, helm and ebs-csi\n"
        "Remove it with: make cluster-down"
    )
    return 0


def down(_: list[str]) -> int:
    """remove this checkout's cluster with all its volumes"""
    _STANDING.stop()
    return 0


def run_inside(command: list[str]) -> int:
    """run a command (by default a shell) inside the cluster"""
    if not _STANDING.running:
        sys.exit("no cluster is running; start one with: make cluster")
    os.execvp("nsenter", _STANDING.enter(*command or ["bash"]))


def e2e(pytest_arguments: list[str]) -> int:
    """run tests/e2e on a throwaway cluster; further arguments go to pytest"""
    cluster = Namespace(secrets.token_hex(4))
    status = 1
    try:
        _boot(cluster, ends_with_caller=True)
        _install(cluster)
        pytest = cluster.enter(sys.executable, "-m", "pytest", CHECKOUT / "tests/e2e", *pytest_arguments)
        status = subprocess.call(pytest)
    finally:
        if status:
            _keep_logs(cluster)
        cluster.stop()
    return status


def main() -> int:
    actions = {"up": up, "down": down, "run": run_inside, "e2e": e2e}
    parser = argparse.ArgumentParser(prog=_COMMAND, description=__doc__)
    summary = "; ".join(f"{name}: {action.__doc__}" for name, action in actions.items())
    parser.add_argument("action", choices=actions, help=summary)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if options.arguments and options.action in ("up", "down"):
        parser.error(f"{options.action} takes no arguments")
    if sys.platform != "linux" or os.geteuid():
        sys.exit("the local cluster needs root on Linux, for namespaces, mounts and loop devices")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return actions[options.action](options.arguments)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
