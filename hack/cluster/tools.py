"""The programs that the cluster is made of, installed on first use."""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ebs-csi"

_PACKAGES = "buildah containernetworking-plugins debootstrap iproute2 openssl procps"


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
    # Docker brings its own builds of these two, and installing Debian's would remove it.
    runtime = [program for program in ("containerd", "runc") if not shutil.which(program)]
    run(HERE.parent / "apt-install", *_PACKAGES.split(), *runtime)
