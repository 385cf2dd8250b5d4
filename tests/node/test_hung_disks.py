"""A volume that hangs must cost only itself."""

import sys

import pytest

from csi_driver.demo.driver_process import DriverProcess

pytestmark = pytest.mark.root

# A statvfs that never returns, as on a disk whose I/O is stuck, for paths named `hung…`.
_WITH_HANGING_STATVFS = """
import os, sys, threading
from csi_driver.cli.main import main
real = os.statvfs
os.statvfs = lambda path: threading.Event().wait() if "hung" in os.path.basename(path) else real(path)
sys.exit(main())
"""


def test_hung_statistics_hold_up_neither_a_stage_nor_other_statistics(make_volume):
    with DriverProcess("node", env={}, command=(sys.executable, "-c", _WITH_HANGING_STATVFS)) as driver:
        volume = make_volume(driver=driver).up()
        hung = [volume.folder / f"hung{number}" for number in range(100)]
        for path in hung:
            volume.publish(target_path=path)
        calls = [volume.stats(volume_path=hung[0], future=True) for _ in range(20)]
        assert volume.size() > 0
        calls += [volume.stats(volume_path=path, future=True) for path in hung]
        make_volume(driver=driver).up().down()
        assert not any(call.done() for call in calls)
        driver.kill()
