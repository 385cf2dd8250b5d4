"""NodeGetVolumeHealth and its metric. tests/qemu unplugs real disks."""

from pathlib import Path

import pytest

from tests.node.rig import sh
from tests.support.driver import eventually, refused
from tests.support.metrics import scrape

pytestmark = pytest.mark.root


def metric(volume):
    samples = scrape(volume.driver.metrics_port).get("aws_ebs_csi_volume_unhealthy", [])
    return [sample.labels["reason"] for sample in samples if sample.labels["volume_id"] == volume.id]


@pytest.mark.parametrize("kind", ["ext4", "xfs", "btrfs", "block"])
def test_a_sound_volume_has_no_problem_at_any_step(make_volume, kind):
    volume = make_volume(kind)
    assert volume.health() == []
    volume.stage()
    volume.publish(readonly=True)
    assert volume.health() == volume.health(staging_target_path="", volume_publish_path="") == []


@pytest.mark.parametrize(
    ("on_error", "reason"), [("remount-ro", "FilesystemReadOnly"), ("continue", "FilesystemErrors")]
)
def test_an_ext4_error_is_reported_until_the_volume_is_staged_again(make_volume, on_error, reason):
    volume = make_volume()
    volume.stage(flags=[f"errors={on_error}"])
    volume.publish()
    Path("/sys/fs/ext4", Path(volume.device).name, "trigger_fs_error").write_text("a test")
    eventually(lambda: volume.stats() and metric(volume) == [reason])
    assert volume.health() == volume.health(staging_target_path="", volume_publish_path="") == [reason]
    volume.down()
    assert metric(volume) == []
    assert volume.up().health() == []


def test_an_xfs_that_has_shut_down_is_reported_and_can_be_unmounted(make_volume):
    volume = make_volume("xfs").up()
    sh("xfs_io", "-x", "-c", "shutdown", volume.target)
    volume.stats()
    assert metric(volume) == volume.health() == ["FilesystemFailed"]
    volume.down()


def test_a_disk_that_never_came_is_reported_once_a_stage_was_tried(make_volume):
    volume = make_volume(link=False)
    with refused("NOT_FOUND"):
        volume.health()
    with refused("NOT_FOUND"):
        volume.stage()
    assert volume.health() == metric(volume) == ["DeviceMissing"]
    volume.make_link()
    assert volume.health() == metric(volume) == []
