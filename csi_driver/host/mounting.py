"""The calls that change the mount table."""

import ctypes
import os
from collections.abc import Iterable
from pathlib import Path

from csi_driver.errors import FailedPrecondition, Unavailable
from csi_driver.host import mounts
from csi_driver.host.claims import Claim
from csi_driver.host.waiting import NotYet

_libc = ctypes.CDLL(None, use_errno=True)

# From linux/mount.h. A bind mount has these flags of its own, and shares all other options with its source.
_FLAGS = {
    "ro": 1,
    "nosuid": 2,
    "nodev": 4,
    "noexec": 8,
    "nosymfollow": 256,
    "noatime": 1024,
    "nodiratime": 2048,
}
_REMOUNT, _BIND = 32, 4096
_UMOUNT_NOFOLLOW = 8


def mount(disk: Claim, target: Path, filesystem: str, options: Iterable[str]) -> None:
    """Through mount(8), which knows what every option that people write in fstab means."""
    disk.run(
        "mount",
        *("--no-mtab", "--internal-only", "--no-canonicalize"),
        *("--types", filesystem, "--options", ",".join(options) or "defaults"),
        *("--source", disk.device.path, "--target", str(target)),
    ).require(FailedPrecondition, "Check the PV's mountOptions, and the node's kernel log.")
    if mounts.at(target) is None:  # with `nofail`, mount(8) calls a vanished disk a success
        raise Unavailable(f"mount succeeded, but nothing is mounted on {target}")


def _mount(source: str, target: Path, flags: int) -> None:
    if _libc.mount(os.fsencode(source), os.fsencode(target), None, ctypes.c_ulong(flags), None):
        raise Unavailable(f"cannot mount on {target}: {os.strerror(ctypes.get_errno())}")


def bind(source: str, target: Path) -> None:
    _mount(source, target, _BIND)


def restrict(target: Path, present: Iterable[str], wanted: Iterable[str]) -> None:
    """Add the wanted flags to those that a bind mount has."""
    before, added = (sum(_FLAGS.get(name, 0) for name in set(names)) for names in (present, wanted))
    if added & ~before:
        _mount("none", target, _REMOUNT | _BIND | before | added)


def unmount(path: Path) -> None:
    """Never lazy or forced: success has to mean that this mount is gone."""
    if _libc.umount2(os.fsencode(path), _UMOUNT_NOFOLLOW):
        reason = os.strerror(ctypes.get_errno())
        raise NotYet(f"cannot unmount {path}: {reason}; look for a process that still uses it")
