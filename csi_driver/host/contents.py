"""What is on a disk, and above all whether it is blank.

blkid's silence proves nothing: it is as silent about a disk that cannot be read, or whose first
block is lost. Nor is a blank disk all zeros, since a new encrypted volume reads as noise. So a disk
is blank only if blkid finds nothing and every block that we sample reads, as zeros or as noise.

An interrupted mkfs leaves just what damage leaves: metadata with no valid superblock. To tell them
apart, a mark is written before mkfs and erased before the first mount. It lies on the volume, so it
holds on whichever node tries next.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from csi_driver.errors import FailedPrecondition, Unavailable
from csi_driver.host.claims import BLOCK, Claim
from csi_driver.ids import VolumeId

_MIB = 1 << 20
_CHUNK = 64 * 1024
_SMALLEST = 8 * _MIB
_ZEROS = bytes(BLOCK)
_EVERY_BYTE = bytes(range(256))
_BLKID_NOTHING, _BLKID_AMBIGUOUS = 2, 8
_XFS_IN_PROGRESS = 126  # the superblock's byte that mkfs.xfs clears last

_REPAIRS = {
    "ext4": "e2fsck -b with a backup superblock (mke2fs -n lists them)",
    "xfs": "xfs_repair",
    "btrfs": "btrfs rescue super-recover",
}


def filesystem_on(disk: Claim, volume: VolumeId) -> str | None:
    """blkid's name for the contents, or None if formatting would lose nothing. Writes nothing."""
    path = disk.device.path
    if (size := disk.device.size) < _SMALLEST:
        raise Unavailable(f"{path} has a size of {size} bytes, so it is not ready")
    first = disk.read(0)
    found = _signatures(disk)
    kind, table = found.get("TYPE"), found.get("PTTYPE")
    if kind == "xfs" and first[_XFS_IN_PROGRESS] and _marked(disk, volume):
        return None
    if kind:
        return kind
    # Atari's table has no magic number, so noise can pass for one.
    if table not in (None, "atari"):
        raise FailedPrecondition(
            f"{path} has a {table} partition table and will not be formatted; "
            "name a partition in the PV's volumeAttributes, or use volumeMode Block"
        )
    if not _marked(disk, volume):
        _prove_blank(disk, size, skip=512 if table else 0)
    return None


def _signatures(disk: Claim) -> dict[str, str]:
    result = disk.run("blkid", "--probe", "--output", "export", disk.device.path)
    if result.status == _BLKID_AMBIGUOUS:
        raise FailedPrecondition(
            f"{disk.device.path} has signatures of several formats; erase the stale one with wipefs"
        )
    if result.status == _BLKID_NOTHING and not result.errors:
        return {}
    return {key: value for key, _, value in (line.partition("=") for line in result.require().splitlines())}


def _samples(size: int) -> list[tuple[int, int]]:
    """Both ends, and the places where ext, xfs and btrfs keep their spare superblocks."""
    end = size - size % BLOCK
    chunks = (*range(0, _MIB, _CHUNK), *range(end - 4 * _CHUNK, end, _CHUNK))
    spots = {_MIB << power for power in range(27)}
    spots |= {group * 128 * _MIB for group in (3, 5, 7, 9, 25, 27)}
    spots |= {group * 256 * _MIB for group in range(1, 17)}
    spots |= {-(-end * sixteenth // 16 // BLOCK) * BLOCK for sixteenth in range(1, 16)}
    return [(start, _CHUNK) for start in chunks] + [(spot, BLOCK) for spot in sorted(spots) if spot < end]


def _is_blank(block: bytes) -> bool:
    """Noise has about 16 zeros in a block and lacks hardly a byte value; chance never misses by this much."""
    if _ZEROS.startswith(block):
        return True
    return block.count(0) <= 80 and len(_EVERY_BYTE.translate(None, block)) <= 8


def _remains_of(offset: int, block: bytes) -> str | None:
    if block[:4] in (b"XFSB", b"AB3B", b"IAB3"):
        return "xfs"
    if block[64:72] == b"_BHRfS_M":
        return "btrfs"
    if any(block[start + 56 : start + 58] == b"\x53\xef" for start in ((0, 1024) if offset else (1024,))):
        return "ext4"
    return None


def _prove_blank(disk: Claim, size: int, *, skip: int) -> None:
    path, data_at = disk.device.path, None
    for offset, block in disk.blocks(_samples(size)):
        if _is_blank(block if offset else block[skip:]):
            continue
        data_at = offset if data_at is None else data_at
        if kind := _remains_of(offset, block):
            repair = f"take a snapshot, then repair it with {_REPAIRS[kind]}"
            if offset == (_CHUNK if kind == "btrfs" else 0):
                raise Unavailable(
                    f"{path} has an {kind} superblock that blkid did not see; if this lasts, {repair}"
                )
            raise FailedPrecondition(
                f"{path} holds a damaged {kind} filesystem and will not be formatted: its first superblock "
                f"is lost, but metadata remains at byte {offset}; {repair}"
            )
    if data_at is not None:
        raise FailedPrecondition(
            f"{path} has no filesystem but holds data (at byte {data_at}), so it will not be formatted; "
            "use volumeMode Block, or run mkfs on it yourself if the data is not needed"
        )


def _mark(disk: Claim, volume: VolumeId) -> tuple[int, bytes]:
    """Where the mark lies and what it says. mkfs wipes up to 2 MiB at the end, and nothing just before."""
    text = f"ebs-csi began to format {volume}, which was blank, and has not mounted it\n"
    return (disk.device.size - 3 * _MIB) // BLOCK * BLOCK, text.encode().ljust(BLOCK, b"\0")


def _marked(disk: Claim, volume: VolumeId) -> bool:
    offset, mark = _mark(disk, volume)
    return disk.read(offset) == mark


def erase_mark(disk: Claim, volume: VolumeId) -> None:
    if _marked(disk, volume):
        disk.write(_mark(disk, volume)[0], _ZEROS)


@contextmanager
def marked_as_formatting(disk: Claim, volume: VolumeId) -> Iterator[None]:
    disk.write(*_mark(disk, volume))
    yield
    erase_mark(disk, volume)
