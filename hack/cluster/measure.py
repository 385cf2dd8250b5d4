"""Time claims to running pods on the local cluster, and show what the driver's containers use.

Run it inside: python -m hack.cluster run python -m hack.cluster.measure
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time

from csi_driver.sandbox import connect
from tests.e2e.kube import NODE, SYSTEM, Namespace, eventually, kubectl, run
from tests.e2e.objects import claim, pod
from tests.support.usage import age_seconds, memory_mib

CLAIMS = Namespace("measure")


def seconds_to_running(names: list[str], *, with_volumes: bool = True) -> list[float]:
    """From the start of `kubectl apply` until a watch reports each pod as running."""
    pods = [pod(name, name) for name in names]
    if not with_volumes:
        for item in pods:
            item["spec"]["volumes"] = [{"name": "data", "emptyDir": {}}]
    columns = "--output=custom-columns=:metadata.name,:status.phase"
    watch = ["kubectl", f"--namespace={CLAIMS.name}", "get", "pods", "--watch", "--no-headers", columns]
    seconds: dict[str, float] = {}
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as events:
        started = time.monotonic()
        CLAIMS.apply(*(claim(name) for name in names if with_volumes), *pods)
        for name, phase in map(str.split, events.stdout or ()):
            if phase == "Running" and name in names:
                seconds.setdefault(name, time.monotonic() - started)
            if len(seconds) == len(names):
                break
        events.terminate()
    CLAIMS.delete("pods,pvc", "--all")
    eventually(lambda: not [v for v in CLAIMS.get("pv") if v["spec"]["claimRef"]["namespace"] == CLAIMS.name])
    return list(seconds.values())


def report(title: str, seconds: list[float]) -> None:
    spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
    print(f"{title:<34}median {statistics.median(seconds):.1f} s ({spread}, n={len(seconds)})", flush=True)


def report_containers() -> None:
    tasks = dict(line.split()[:2] for line in run("ctr", "--namespace=k8s.io", "tasks", "list").splitlines())
    summary = json.loads(kubectl("get", f"--raw=/api/v1/nodes/{NODE}/proxy/stats/summary"))
    usage = {(p["podRef"]["name"], c["name"]): c for p in summary["pods"] for c in p["containers"]}
    print(f"\n{'container':<56}{'peak RSS':>10}{'working set':>13}{'mean CPU':>10}")
    for item in SYSTEM.get("pods"):
        for status in item["status"].get("initContainerStatuses", []) + item["status"]["containerStatuses"]:
            pid = tasks[status["containerID"].removeprefix("containerd://")]
            used = usage[item["metadata"]["name"], status["name"]]
            memory, cpu = used["memory"]["workingSetBytes"] / 2**20, used["cpu"]["usageCoreNanoSeconds"] / 1e6
            name = f"{item['metadata']['name']} {status['name']}"
            print(f"{name:<56}{memory_mib(pid):>8.0f}Mi{memory:>11.0f}Mi{cpu / age_seconds(pid):>9.0f}m")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="claims made one after another (10)")
    parser.add_argument("--burst", type=int, default=20, help="claims made at once (20)")
    options = parser.parse_args()
    if os.environ.get("KUBECONFIG") != "/run/cluster/kubeconfig":
        sys.exit(__doc__)

    cloud = connect(os.environ["AWS_ENDPOINT_URL"])
    kubectl("create", "namespace", CLAIMS.name)
    try:
        eventually(lambda: CLAIMS.get("serviceaccounts"))
        names = [f"lone-{number}" for number in range(options.runs)]
        report(
            "a pod with no claim", [seconds_to_running([name], with_volumes=False)[0] for name in names[:3]]
        )
        cloud.clear_calls()
        report("one claim at a time", [seconds_to_running([name])[0] for name in names])
        steps = zip(cloud.timings("create"), cloud.timings("attach"), strict=True)
        report(
            "  EC2's own create and attach", [sum(t.completed - t.arrived for t in pair) for pair in steps]
        )
        report("claims at once", seconds_to_running([f"burst-{number}" for number in range(options.burst)]))
    finally:
        kubectl("delete", "namespace", CLAIMS.name)
    report_containers()


if __name__ == "__main__":
    main()
