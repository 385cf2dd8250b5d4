"""Bad requests get a quick, clear refusal and change nothing."""

import os

import grpc
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.node.rig import mounts_under
from tests.support.driver import refused
from tests.support.metrics import scrape

pytestmark = pytest.mark.root


def test_bad_paths_are_refused_by_every_call(make_volume):
    volume = make_volume()
    base = volume.folder
    (base / "link").symlink_to(volume.staging)
    (base / "loop").symlink_to("loop")
    paths = [
        "",
        " ",
        f"{base}/a/../b",
        f"{base}/a\nb",
        f"{base}/a\0b",
        f"{base}/{'n' * 256}",
        f"{base}{'/n' * 2100}",
    ]
    with volume.untouched():
        for path in [*paths, base / "link", base / "loop" / "a", f"{base}/{'n' * 200_000}"]:
            with refused("INVALID_ARGUMENT"):
                volume.stage(staging_target_path=path)
            with refused("INVALID_ARGUMENT"):
                volume.publish(target_path=path)
            with refused("INVALID_ARGUMENT"):
                volume.unpublish(target_path=path)
            with refused("INVALID_ARGUMENT"):
                volume.driver.client.NodeUnstageVolume(volume_id=volume.id, staging_target_path=str(path))
        for path in [*paths[2:], "relative"]:
            with refused("NOT_FOUND"):
                volume.stats(volume_path=path)
            with refused("NOT_FOUND"):
                volume.expand(0, volume_path=path)
            with refused("INVALID_ARGUMENT"):
                volume.health(volume_publish_path=path)
        for target in (volume.staging, volume.staging / "inside", base):
            with refused("INVALID_ARGUMENT", "within"):
                volume.publish(target_path=target)
        with refused("FAILED_PRECONDITION", "staging_target_path"):
            volume.publish(staging_target_path="")
    assert sorted(os.listdir(base)) == ["disk", "globalmount", "link", "loop"]


def test_a_malformed_id_is_a_missing_volume(make_volume):
    volume = make_volume()
    for handle in ("vol-*", f"../{volume.id}", f"{volume.id}-part1", "x" * 100_000):
        for call in (volume.stage, volume.publish, volume.unpublish, volume.stats, volume.health):
            with refused("NOT_FOUND", "should look like"):
                call(volume_id=handle)


def test_mount_flags_cannot_become_anything_but_options(make_volume):
    volume = make_volume()
    flags = [
        *(
            "--bind",
            "-o",
            f"ro {volume.folder}",
            "a\nb",
            "a\0",
            'context="a,b',
            'a="b"c',
            "=",
            "é",
            "a" * 4000,
        ),
        *("bind", " RBind", "noatime,remount", "move", "loop", "offset=512", "helper=x", "X-mount.subdir=a"),
        *(f"journal_path={volume.file}", f"logdev={volume.file}", f"device={volume.file}", "unbindable"),
    ]
    with volume.untouched():
        for flag in flags:
            for call in (volume.stage, volume.publish):
                with refused("INVALID_ARGUMENT", "mount option"):
                    call(flags=[flag])


@pytest.mark.parametrize(
    ("kind", "context", "word"),
    [
        ("ext4", {"blocksize": "4096 -n"}, "blockSize"),
        ("ext4", {"inodesize": "-n"}, "inodeSize"),
        ("xfs", {"blocksize": "4096,file=1"}, "blockSize"),
        ("ext4", {"numberofinodes": "9" * 5000}, "numberOfInodes"),
        ("ext4", {"blocksize": "3000"}, "power of two"),
        ("ext4", {"blocksize": "1m"}, "1024 to 65536"),
        ("ext4", {"ext4bigalloc": "ture"}, "ext4BigAlloc"),
        ("ext4", {"ext4clustersize": "16384"}, "ext4BigAlloc"),
        ("xfs", {"bytesperinode": "8192"}, "not xfs"),
        ("block", {"blocksize": "4096"}, "Block"),
        ("ext4", {"partition": "../sda"}, "partition"),
        ("ext4", {"partition": "-1"}, "partition"),
        ("ext4 -o", {}, "filesystem"),
        ("ntfs", {}, "Windows"),
    ],
)
def test_bad_format_options_are_named(make_volume, kind, context, word):
    volume = make_volume(kind)
    with volume.untouched(), refused("INVALID_ARGUMENT", word):
        volume.stage(volume_context=context)


def test_no_secret_reaches_a_log_a_metric_or_an_error(make_volume):
    volume, said = make_volume(), []
    for flags in (["password=hunter2"], ["password=hunter2 x"], ["device=hunter2"], []):
        for call in (volume.stage, volume.publish):
            try:
                call(flags=flags, secrets={"key": "hunter2"})
            except grpc.RpcError as error:
                said.append(error.details())
    assert len(said) == 6
    assert "hunter2" not in f"{said} {volume.driver.log()} {scrape(volume.driver.metrics_port)}"


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    name=st.text(st.characters(exclude_categories=["Cs"], exclude_characters="/"), min_size=1, max_size=20)
)
def test_any_target_name_is_refused_or_makes_a_round_trip(staged, name):
    target = f"{staged.folder}/pods/x{name}"
    try:
        staged.publish(target_path=target)
    except grpc.RpcError as error:
        assert error.code().name == "INVALID_ARGUMENT"
    else:
        assert staged.stats(volume_path=target).usage
        staged.unpublish(target_path=target)
    assert len(mounts_under(staged.folder)) == 1


@pytest.fixture
def staged(make_volume):
    volume = make_volume()
    volume.stage()
    return volume
