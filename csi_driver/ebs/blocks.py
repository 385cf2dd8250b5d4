"""Which blocks of a snapshot are written, or differ from another's: the EBS direct APIs."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from csi_driver.ebs.aws import Aws
from csi_driver.ebs.snapshots import Snapshots, check_not_failed
from csi_driver.errors import OutOfRange, Unavailable
from csi_driver.ids import SnapshotId
from csi_driver.resources import GIB

BLOCK_BYTES = 512 * 1024
_PAGE = 10_000


class Blocks(NamedTuple):
    capacity_bytes: int
    offsets: list[int]


class SnapshotBlocks:
    def __init__(self, aws: Aws, snapshots: Snapshots) -> None:
        self._aws, self._snapshots = aws, snapshots

    async def list(
        self, target: SnapshotId, base: SnapshotId | None, from_offset: int
    ) -> AsyncIterator[Blocks]:
        """In rising order, from the block that holds `from_offset`."""
        capacity = await self._capacity(target)
        if not 0 <= from_offset <= capacity:
            raise OutOfRange(f"starting_offset {from_offset} is outside the snapshot's {capacity} bytes")
        if base:
            await self._capacity(base)
            action, field = "ebs:ListChangedBlocks", "ChangedBlocks"
            which = {"FirstSnapshotId": base, "SecondSnapshotId": target}
        else:
            action, field, which = "ebs:ListSnapshotBlocks", "Blocks", {"SnapshotId": target}
        if from_offset == capacity:
            yield Blocks(capacity, [])
            return
        start = from_offset // BLOCK_BYTES
        async for page in self._aws.pages(action, **which, StartingBlockIndex=start, MaxResults=_PAGE):
            offsets = (block["BlockIndex"] * BLOCK_BYTES for block in page.get(field, ()))
            yield Blocks(capacity, [offset for offset in offsets if offset < capacity])

    async def _capacity(self, snapshot_id: SnapshotId) -> int:
        snapshot = await self._snapshots.get(snapshot_id)
        check_not_failed(snapshot)
        if not snapshot.ready:
            raise Unavailable(f"snapshot {snapshot_id} is {snapshot.state}; ask again when it is ready")
        return snapshot.size_gib * GIB
