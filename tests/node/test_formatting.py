"""Only a disk that is proven blank is formatted, and what is made suits the request and old kernels."""

import os
import re
import shutil
import struct
import tarfile

import pytest

from tests.node.rig import MIB, assert_sound, mounted, noise, sh, write_at
from tests.support.driver import refused

pytestmark = pytest.mark.root


def used(volume):
    volume.up().write()
    volume.down()
    return volume


@pytest.mark.parametrize("lost", [4096, 2 * MIB])
@pytest.mark.parametrize(
    ("kind", "hint"), [("ext4", "e2fsck -b"), ("ext3", "e2fsck -b"), ("xfs", "xfs_repair")]
)
def test_a_filesystem_that_lost_its_start_is_never_formatted(make_volume, kind, hint, lost):
    volume = used(make_volume(kind))
    write_at(volume.device, 0, bytes(lost))
    for _ in range(2):
        with volume.untouched(), refused("FAILED_PRECONDITION", "damaged", hint, volume.id):
            volume.stage()


@pytest.mark.parametrize(
    ("kind", "size", "context"),
    [
        ("btrfs", 320, {}),
        ("ext4", 1024, {}),
        ("ext4", 1024, {"blocksize": "2048"}),
        ("ext4", 3072, {"ext4bigalloc": "true"}),
        ("xfs", 3072, {}),
    ],
)
def test_spare_superblocks_are_found_in_any_geometry_even_after_growth(make_volume, kind, size, context):
    volume = make_volume(kind, size=size * MIB)
    volume.stage(volume_context=context)
    volume.unstage()
    volume.resize(7 * 1024 * MIB)
    write_at(volume.device, 0, noise(4 * MIB))
    with volume.untouched(), refused("FAILED_PRECONDITION", f"damaged {kind}"):
        volume.stage()


def luks(device):
    sh(
        "cryptsetup",
        "luksFormat",
        "-q",
        "--pbkdf=pbkdf2",
        "--pbkdf-force-iterations=1000",
        device,
        input="key",
    )


def lvm(device):
    label = struct.pack("<8sQII8s32s", b"LABELONE", 1, 0, 32, b"LVM2 001", b"x" * 32).ljust(512, b"\0")
    write_at(device, 512, label)


def tar(device):
    with tarfile.open(device, "w") as archive:
        archive.add(__file__)
    os.sync()


def gpt_without_its_start(device):
    sh("sfdisk", device, input="label: gpt\n,")
    write_at(device, 0, bytes(MIB))


@pytest.mark.parametrize(
    ("fill", "word"),
    [
        (luks, "crypto_LUKS"),
        (lvm, "Block"),
        (lambda device: sh("mkswap", device), "swap"),
        (lambda device: sh("sfdisk", device, input="label: gpt\n,"), "gpt partition table"),
        (lambda device: sh("sfdisk", device, input="label: dos\n,"), "dos partition table"),
        (gpt_without_its_start, "holds data"),
        (tar, "holds data"),
        (lambda device: write_at(device, 64 * MIB, b"a raw database's page"), "holds data"),
        (lambda device: write_at(device, 0, b"no zero in sight" * 65536), "holds data"),
    ],
    ids=["luks", "lvm", "swap", "gpt", "dos", "gpt backup", "tar", "raw", "text"],
)
def test_other_contents_are_never_formatted(make_volume, fill, word):
    volume = make_volume()
    fill(volume.device)
    with volume.untouched(), refused("FAILED_PRECONDITION", word):
        volume.stage()


def test_two_signatures_are_refused(make_volume):
    volume, other = used(make_volume("ext4")), used(make_volume("btrfs"))
    with other.file.open("rb") as file:
        write_at(volume.device, 65536, os.pread(file.fileno(), 4096, 65536))
    with volume.untouched(), refused("FAILED_PRECONDITION", "several"):
        volume.stage()


@pytest.mark.parametrize("atari", [False, True])
def test_a_new_encrypted_volume_is_formatted_though_it_reads_as_noise(make_volume, atari):
    volume = make_volume(size=32 * MIB)
    write_at(volume.device, 0, noise(32 * MIB))
    if atari:
        write_at(volume.device, 0x1C2, struct.pack(">IB3sII", 65536, 1, b"GEM", 2, 1000))
        write_at(volume.device, 0x1F6, bytes(8))
        assert sh("blkid", "-p", "-o", "value", "-s", "PTTYPE", volume.device) == "atari"
    assert_sound(used(volume).device, "ext4")


@pytest.mark.parametrize(
    ("there", "asked"), [("ext4", "xfs"), ("xfs", "ext4"), ("ext4", "ext3"), ("btrfs", "ext4")]
)
def test_the_wrong_filesystem_is_refused_without_even_a_check(make_volume, there, asked):
    volume = used(make_volume(there))
    if there == "ext4":
        sh("debugfs", "-w", "-R", "ssv state 0", volume.device)  # so that e2fsck would write
    with volume.untouched(), refused("FAILED_PRECONDITION", there, asked):
        volume.stage(asked)


def test_a_blank_volume_is_not_formatted_for_reading(make_volume):
    volume = make_volume()
    with volume.untouched(), refused("FAILED_PRECONDITION", "read-only"):
        volume.stage(flags=["ro"])


def test_a_blank_disk_that_another_program_holds_is_not_formatted(make_volume):
    volume = make_volume("btrfs")
    holder = os.open(volume.device, os.O_RDONLY | os.O_EXCL)
    try:
        with volume.untouched(), refused("UNAVAILABLE", "holds it"):
            volume.stage()
    finally:
        os.close(holder)


def test_a_disk_with_no_size_is_not_ready(make_volume):
    volume = make_volume()
    volume.resize(0)
    with refused("UNAVAILABLE", "size of 0"):
        volume.stage()


@pytest.mark.parametrize("blkid", ["exit 2", "exit 4", "echo 'I/O error' >&2; exit 2", "kill -9 $$"])
@pytest.mark.parametrize("kind", ["ext4", "xfs", "btrfs"])
def test_a_failing_blkid_never_leads_to_a_format(make_volume, watched_node, programs, kind, blkid):
    volume = used(make_volume(kind, driver=watched_node))
    programs.instead("blkid", blkid)
    with volume.untouched(), refused("UNAVAILABLE", "blkid"):
        volume.stage()
    volume.up().assert_intact()


@pytest.mark.parametrize("when", ["before the call", "as blkid starts"])
def test_a_disk_that_stops_reading_is_not_taken_for_blank(make_volume, watched_node, programs, when):
    """Real I/O errors: the disk's file lies on a filesystem that shuts down."""
    floor, volume = make_volume("xfs").up(), used(make_volume(driver=watched_node))
    sh("cp", volume.file, floor.target / "disk")
    failing = sh("losetup", "--find", "--show", floor.target / "disk")
    try:
        volume.link.unlink()
        volume.link.symlink_to(failing)
        shut_down = f"{shutil.which('xfs_io')} -x -c 'shutdown -f' {floor.target}"
        if when == "before the call":
            sh("sh", "-c", shut_down)
        else:
            programs.instead("blkid", f'{shut_down}; "$real" "$@"')
        programs.forget()
        with refused("UNAVAILABLE", "cannot be read"):
            volume.stage()
        assert set(programs.calls()) <= {"blkid"}
    finally:
        sh("losetup", "--detach", failing)


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (1, None),
        (2, None),
        (3, None),
        *((each, "FAILED_PRECONDITION") for each in (4, 5, 12)),
        (8, "UNAVAILABLE"),
        (33, "UNAVAILABLE"),
    ],
)
def test_the_exit_status_of_fsck_is_a_bit_mask(make_volume, watched_node, programs, status, code):
    volume = used(make_volume(driver=watched_node))
    programs.instead("e2fsck", f"exit {status}")
    if code:
        with volume.untouched(), refused(code, "e2fsck"):
            volume.stage()
    volume.up().assert_intact()


def test_fsck_repairs_what_is_safe_and_stops_at_what_is_not(make_volume):
    volume = used(make_volume())
    sh("debugfs", "-w", "-f", "-", volume.device, input="sif data links_count 7\nssv state 2\n")
    volume.up().assert_intact()
    assert (volume.target / "data").stat().st_nlink == 1
    volume.down()
    sh("debugfs", "-w", "-f", "-", volume.device, input="clri <2>\nssv state 2\n")
    with refused("FAILED_PRECONDITION", "snapshot", "e2fsck"):
        volume.stage()


@pytest.mark.parametrize("kind", ["xfs", "ext4"])
def test_a_log_left_by_a_crash_is_replayed(make_volume, kind):
    volume = make_volume(kind).up()
    volume.write()
    sh("xfs_io", "-x", "-c", "shutdown -f", volume.target)
    volume.down()
    if kind == "xfs":
        assert "<DIRTY>" in sh("xfs_logprint", "-t", volume.device)
    volume.up().assert_intact()


def test_new_xfs_has_no_feature_that_linux_5_4_lacks(make_volume, start_driver):
    volume = make_volume("xfs").up()
    legacy = make_volume("xfs", driver=start_driver("node", "--legacy-xfs", env={})).up()
    assert {"bigtime=0", "inobtcount=0", "reflink=1"} <= set(sh("xfs_info", volume.staging).split())
    assert {"bigtime=0", "inobtcount=0", "reflink=0"} <= set(sh("xfs_info", legacy.staging).split())
    with open(volume.device, "rb") as device:
        read_only_features, incompatible_features = struct.unpack_from(">II", device.read(512), 212)
    assert read_only_features & ~0b111 == incompatible_features & ~0b111 == 0


def test_new_ext4_ignores_newer_defaults_of_the_tools(make_volume, watched_node, programs):
    volume = make_volume(driver=watched_node)
    defaults = volume.folder / "mke2fs.conf"
    defaults.write_text("[fs_types]\next4 = {\nfeatures = has_journal,extent,fast_commit\n}\nsmall = {\n}\n")
    programs.instead("mkfs.ext4", f'MKE2FS_CONFIG={defaults} "$real" "$@"')
    facts = sh("dumpe2fs", "-h", used(volume).device)
    assert "metadata_csum" in facts
    assert "fast_commit" not in facts
    assert re.search(r"Reserved block count: +0\n", facts)


@pytest.mark.parametrize(
    ("kind", "context", "expected"),
    [
        ("ext4", {"blocksize": "2048", "inodesize": "512"}, ["Block size: 2048", "Inode size: 512"]),
        ("ext3", {"bytesperinode": "65536"}, ["Inode count: 5120"]),
        ("ext4", {" NumberOfInodes": " 1280 "}, ["Inode count: 1280"]),
        ("ext4", {"ext4bigalloc": "true", "ext4clustersize": "16k"}, ["bigalloc", "Cluster size: 16384"]),
        ("ext4", {"ext4encryptionsupport": "True"}, [" encrypt "]),
        ("xfs", {"blocksize": "2048", "inodesize": "1024"}, ["bsize=2048", "isize=1024"]),
    ],
)
def test_format_options_shape_the_filesystem(make_volume, kind, context, expected):
    volume = make_volume(kind)
    volume.stage(volume_context=context)
    facts = sh("xfs_info", volume.staging) if kind == "xfs" else sh("dumpe2fs", "-h", volume.device)
    for fact in expected:
        assert fact in " ".join(facts.split())


@pytest.mark.parametrize("kind", ["ext4", "xfs", "btrfs"])
def test_a_copy_mounts_beside_its_source(make_volume, kind):
    source = used(make_volume(kind))
    copy = make_volume(kind, copy_of=source)
    source.up()
    copy.up().up().assert_intact(written_by=source)
    copy.write()
    source.assert_intact()
    assert mounted(copy.staging)["source"] == copy.device
    copy.down()
    source.down()


def test_a_missing_program_is_named(make_volume, start_driver, tmp_path):
    volume = make_volume(driver=start_driver("node", env={"PATH": str(tmp_path)}))
    with volume.untouched(), refused("FAILED_PRECONDITION", "blkid is not installed"):
        volume.stage()
