"""The programs that the cluster is made of, installed on first use."""

import fcntl
import functools
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ebs-csi"

# Each Debian package, with a file that shows that it, or another build of it, is installed.
_PACKAGES = {
    "buildah": "/usr/bin/buildah",
    "containerd": "/usr/bin/containerd",
    "containernetworking-plugins": "/usr/lib/cni/ptp",
    "debootstrap": "/usr/sbin/debootstrap",
    "iproute2": "/bin/ip",
    "openssl": "/usr/bin/openssl",
    "procps": "/usr/bin/pgrep",
}


def run(*command: str | Path) -> str:
    """Run quietly, and show the output only on failure."""
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nfailed: {' '.join(map(str, command))}")
    return done.stdout.strip()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@functools.cache
def tool(name: str) -> Path:
    return Path(subprocess.check_output([sys.executable, HERE.parent / "tool", name], text=True).strip())


def install_packages() -> None:
    if missing := [package for package, proof in _PACKAGES.items() if not Path(proof).exists()]:
        print(f"installing {', '.join(missing)}", flush=True)
        apt = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=600")
        run(*apt, "update")
        run(*apt, "install", "-y", "--no-install-recommends", *missing)
