"""What a process has used, from /proc."""

import os
import time
from pathlib import Path


def memory_mib(pid, field="VmHWM"):
    """The peak resident memory, unless another field of its status is named."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def _seconds(pid, *fields):
    """The sum of these fields of its stat, numbered as in proc(5)."""
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(int(after_name[field - 3]) for field in fields) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid):
    return _seconds(pid, 14, 15)


def age_seconds(pid):
    return time.clock_gettime(time.CLOCK_BOOTTIME) - _seconds(pid, 22)
