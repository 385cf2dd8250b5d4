"""The one place that runs other programs: never through a shell, and never with a time limit."""

import os
import subprocess
from dataclasses import dataclass

from csi_driver.errors import DriverError, FailedPrecondition, Unavailable
from csi_driver.logs import Log

log = Log(__name__)

PROGRAMS = (
    *("blkid", "mount", "losetup"),
    *("mkfs.ext4", "mkfs.ext3", "e2fsck", "resize2fs"),
    *("mkfs.xfs", "xfs_growfs"),
    *("mkfs.btrfs", "btrfs", "btrfstune"),
)


@dataclass(frozen=True, slots=True)
class Result:
    program: str
    status: int
    output: str
    errors: str

    def __str__(self) -> str:
        words = " ".join(f"{self.output} {self.errors}".split())
        return f"{self.program} exited with {self.status}: {words[-600:]}"

    def require(self, failure: type[DriverError] = Unavailable, hint: str = "") -> str:
        if self.status:
            raise failure(f"{self} {hint}".strip())
        return self.output


def run(program: str, *arguments: str, holding: int | None = None) -> Result:
    """The program inherits the descriptor `holding`, and with it any lock, even if it outlives us."""
    try:
        # Its own session: a Ctrl-C or a signal to our process group must not interrupt mkfs or fsck.
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
            pass_fds=() if holding is None else (holding,),
            start_new_session=True,
            restore_signals=False,  # nor must SIGPIPE, when it reports progress to a plugin that has died
        )
    except FileNotFoundError as error:
        raise FailedPrecondition(f"{program} is not installed where the node plugin runs") from error
    log.debug("ran", program=program, status=done.returncode)  # arguments may hold secrets
    result = Result(program, done.returncode, done.stdout, done.stderr)
    if result.status < 0:
        raise Unavailable(f"{program} was ended by signal {-result.status}")
    return result
