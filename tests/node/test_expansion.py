"""Growth. The kernel grows a mounted ext only with CAP_SYS_RESOURCE, so tests/qemu covers that."""

import time

import pytest

from csi_driver.demo.client import capability
from tests.node.rig import MIB, mounted
from tests.support.driver import refused

pytestmark = pytest.mark.root

LARGER = 640 * MIB


@pytest.mark.parametrize("readonly", [False, True])
@pytest.mark.parametrize("kind", ["xfs", "btrfs", "block"])
def test_a_volume_grows_while_it_is_in_use(make_volume, kind, readonly):
    volume = make_volume(kind).up()
    volume.write()
    volume.unpublish()
    volume.publish(readonly=readonly)
    volume.resize(LARGER)
    for _ in range(2):
        assert volume.expand(LARGER).capacity_bytes == LARGER
    assert volume.size() > 500 * MIB
    volume.assert_intact()
    if kind == "block":
        with volume.target.open("rb") as device:
            assert device.seek(0, 2) == LARGER


@pytest.mark.parametrize("kind", ["ext4", "xfs", "block"])
def test_expand_fails_while_the_disk_has_not_grown(make_volume, kind):
    with refused("UNAVAILABLE", "not yet grown", str(LARGER)):
        make_volume(kind).up().expand(LARGER)


def test_expand_waits_a_moment_for_the_disk(make_volume, start_driver):
    volume = make_volume("xfs", driver=start_driver("node", env={})).up()
    call = volume.expand(LARGER, future=True)
    time.sleep(0.3)
    volume.resize(LARGER)
    assert call.result().capacity_bytes == LARGER
    assert volume.size() > 500 * MIB


def test_a_block_volume_can_be_named_by_its_staging_path_or_device(make_volume):
    volume = make_volume("block").up()
    volume.resize(LARGER)
    for path in (volume.staging, volume.device):
        reply = volume.expand(LARGER, volume_path=path, volume_capability=capability("block"))
        assert reply.capacity_bytes == LARGER


@pytest.mark.parametrize("kind", ["xfs", "btrfs"])
def test_a_larger_restore_fills_its_disk_beside_its_source(make_volume, kind):
    source = make_volume(kind).up()
    source.write()
    source.down()
    restored = make_volume(kind, copy_of=source, size=LARGER)
    source.up()
    restored.up().assert_intact(written_by=source)
    assert source.size() <= 320 * MIB < 500 * MIB < restored.size()


def test_a_failure_after_the_mount_has_a_code_that_makes_kubelet_unstage(make_volume, watched_node, programs):
    volume = make_volume("xfs", driver=watched_node).up()
    volume.down()
    volume.resize(LARGER)
    programs.instead("xfs_growfs", "exit 1")
    with refused("UNAVAILABLE", "xfs_growfs"):
        volume.stage()
    assert mounted(volume.staging)
    assert volume.up().size() > 500 * MIB
