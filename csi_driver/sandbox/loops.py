"""A loop device that stands in for an attached volume."""

import errno
import fcntl
import os
import re
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# From linux/loop.h and linux/fs.h.
_LOOP_CTL_GET_FREE = 0x4C82
_LOOP_CONFIGURE = 0x4C0A
_LOOP_SET_CAPACITY = 0x4C07
_LOOP_MAJOR = 7
_AUTOCLEAR, _PARTSCAN = 4, 8
_LOOP_CONFIG = struct.Struct("=I56xI64s176x")  # descriptor, flags, file name
_FIFREEZE, _FITHAW = 0xC0045877, 0xC0045878


class Loop:
    """The kernel frees the device at its last close, so even a killed sandbox leaks none."""

    def __init__(self, file: Path) -> None:
        with file.open("r+b") as backing, Path("/dev/loop-control").open("rb") as control:
            config = _LOOP_CONFIG.pack(backing.fileno(), _AUTOCLEAR | _PARTSCAN, bytes(file)[-63:])
            while not self._claim(fcntl.ioctl(control, _LOOP_CTL_GET_FREE), config):
                pass

    def _claim(self, number: int, config: bytes) -> bool:
        self.path = Path(f"/dev/loop{number}")
        with suppress(FileExistsError):  # A container's /dev does not get new nodes by itself.
            os.mknod(self.path, stat.S_IFBLK | 0o600, os.makedev(_LOOP_MAJOR, number))
        descriptor = None
        try:
            descriptor = os.open(self.path, os.O_RDWR)
            fcntl.ioctl(descriptor, _LOOP_CONFIGURE, config)
        except OSError as error:
            if descriptor is not None:
                os.close(descriptor)
            if error.errno in (errno.EBUSY, errno.ENXIO):  # Another process was quicker.
                return False
            raise
        self._descriptor = descriptor
        return True

    def close(self) -> None:
        os.close(self._descriptor)

    def grow(self) -> None:
        fcntl.ioctl(self._descriptor, _LOOP_SET_CAPACITY)

    def flush(self) -> None:
        os.fsync(self._descriptor)

    def is_held(self) -> bool:
        """Whether it is mounted, in any namespace."""
        try:
            os.close(os.open(self.path, os.O_RDONLY | os.O_EXCL))
        except OSError as error:
            return error.errno == errno.EBUSY
        return False

    def writes(self) -> tuple[int, int]:
        """The sectors written or discarded so far, and the writes under way."""
        folder = Path("/sys/block", self.path.name)
        under_way = int((folder / "inflight").read_text().split()[1])
        counters = (folder / "stat").read_text().split()
        return int(counters[6]) + int(counters[13]), under_way

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Hold back writes to the filesystem on it, if that is mounted in this namespace."""
        number = os.fstat(self._descriptor).st_rdev
        for line in Path("/proc/self/mountinfo").read_text().splitlines():
            _, _, device, _, escaped, *_ = line.split()
            target = re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), escaped)
            if device != f"{os.major(number)}:{os.minor(number)}":
                continue
            mount = os.open(target, os.O_RDONLY)
            try:
                # The path may have been covered or unmounted: never freeze another filesystem.
                if os.fstat(mount).st_dev == number:
                    fcntl.ioctl(mount, _FIFREEZE)
                    try:
                        yield
                    finally:
                        fcntl.ioctl(mount, _FITHAW)
                    return
            finally:
                os.close(mount)
        yield
