"""The mount table, and the calls that change it. It is the node's only record of what is where."""

import ctypes
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from csi_driver.errors import FailedPrecondition, Unavailable
from csi_driver.host.commands import opened, run
from csi_driver.host.waiting import NotYet

_libc = ctypes.CDLL(None, use_errno=True)
_UMOUNT_NOFOLLOW = 8
_LINE = re.compile(
    rb"\d+ \d+ (\d{1,4}):(\d{1,7}) ([^ ]+) ([^ ]+) ([^ ]+)(?: [^ ]+)*? - ([^ ]+) ([^ ]*) ([^ ]*).*"
)
_DEVICE_FOLDERS = ("devtmpfs", "tmpfs")


@dataclass(frozen=True, slots=True)
class Mount:
    number: int  # as the table has it; `device` is the disk's
    root: str
    path: str
    options: tuple[str, ...]
    filesystem: str
    source: str
    filesystem_options: tuple[str, ...]

    @property
    def read_only(self) -> bool:
        return "ro" in self.options

    @property
    def block(self) -> bool:
        """A device node bound on a file: the form of a published block volume."""
        return self.filesystem in _DEVICE_FOLDERS and self.root != "/"

    @property
    def device(self) -> int | None:
        """The number of the disk behind it. Names are no use: one disk has many, and they are reused."""
        if self.block:
            # The kernel deletes the node with the disk, and may give its number to the next one.
            return None if self.root.endswith("//deleted") else block_device_at(self.path)
        if self.filesystem == "btrfs":  # which shows a made-up number
            return block_device_at(self.source)
        return self.number if os.major(self.number) else None


def block_device_at(path: str) -> int | None:
    with suppress(OSError):
        found = os.stat(path)
        if stat.S_ISBLK(found.st_mode):
            return found.st_rdev
    return None


def _text(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda match: bytes([int(match[1], 8)]), field))


def parse(lines: Iterable[bytes]) -> Iterator[Mount]:
    for line in lines:
        if not (match := _LINE.fullmatch(line)):
            raise Unavailable("the mount table has a line that cannot be read")
        root, path, options, filesystem, source, filesystem_options = map(_text, match.groups()[2:])
        yield Mount(
            os.makedev(int(match[1]), int(match[2])),
            root,
            path,
            tuple(options.split(",")),
            filesystem,
            source,
            tuple(filesystem_options.split(",")),
        )


def _matching(wanted: Callable[[bytes], bool]) -> list[Mount]:
    """A busy node has thousands of mounts, so only likely lines are parsed.

    Before Linux 5.8 a read can skip lines while other mounts change: two reads have to agree.
    """
    previous = None
    while True:
        with open("/proc/self/mountinfo", "rb") as table:
            lines = [line[:-1] for line in table if wanted(line)]
        if lines == previous:
            return list(parse(lines))
        previous = lines


def _escaped(path: str) -> bytes:
    return re.sub(rb"[ \t\n\\]", lambda match: b"\\%03o" % ord(match[0]), os.fsencode(path))


def at(path: Path) -> Mount | None:
    """The topmost mount on exactly this path."""
    field = b" %s " % _escaped(str(path))
    found = [mount for mount in _matching(lambda line: field in line) if mount.path == str(path)]
    return found[-1] if found else None


def under(folder: Path) -> list[Mount]:
    field = b" " + _escaped(str(folder))
    return [each for each in _matching(lambda line: field in line) if folder in Path(each.path).parents]


def of(device: int, name: str) -> list[Mount]:
    """Every mount of the disk with this number and kernel name, as a filesystem or as a device node."""
    number, node = b" %d:%d " % (os.major(device), os.minor(device)), b"/" + os.fsencode(name)
    return [each for each in _matching(lambda line: number in line or node in line) if each.device == device]


def mount(source: str, target: Path, filesystem: str, options: Iterable[str], *, holding: int) -> None:
    run(
        "mount",
        *("--no-mtab", "--internal-only", "--no-canonicalize"),
        *("--types", filesystem, "--options", ",".join(options) or "defaults"),
        *("--source", source, "--target", str(target)),
        holding=holding,
    ).require(FailedPrecondition, "Check the PV's mountOptions, and the node's kernel log.")
    if at(target) is None:  # with `nofail`, mount(8) calls a vanished disk a success
        raise Unavailable(f"mount succeeded, but nothing is mounted on {target}")


def flush(path: Path) -> None:
    """Unmounting writes nothing out while another mount of the filesystem is left."""
    # A failed filesystem must still be unmounted.
    with suppress(OSError), opened(path, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
        _libc.syncfs(descriptor)


def unmount(path: Path) -> None:
    """Never lazy or forced: success has to mean that this mount is gone."""
    if _libc.umount2(os.fsencode(path), _UMOUNT_NOFOLLOW):
        reason = os.strerror(ctypes.get_errno())
        raise NotYet(f"cannot unmount {path}: {reason}; look for a process that still uses it")
