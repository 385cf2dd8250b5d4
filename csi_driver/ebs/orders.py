"""A request for a volume, and the EC2 call that would fill it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from csi_driver import DRIVER_NAME, topology, volume_types
from csi_driver.ebs import kms, tagging
from csi_driver.ebs.aws import Aws, Reply
from csi_driver.ebs.clone_snapshots import CloneSnapshots
from csi_driver.ebs.iops_ceilings import IopsCeilings, placed
from csi_driver.ebs.snapshots import Snapshots, check_not_failed
from csi_driver.ebs.volumes import Volumes
from csi_driver.ebs.zones import Zones
from csi_driver.errors import InvalidArgument, Unavailable, quoted
from csi_driver.ids import SnapshotId, VolumeId
from csi_driver.parameters import VolumeParameters
from csi_driver.resources import GIB, Volume
from csi_driver.topology import Placement

CLONED_FROM_TAG = f"{DRIVER_NAME}/cloned-from"  # on a clone that went through a snapshot


@dataclass(frozen=True)
class Order:
    name: str
    parameters: VolumeParameters
    required_bytes: int
    limit_bytes: int
    multi_attach: bool
    place: Placement | None
    allowed: Sequence[Mapping[str, str]]  # topologies, any of which will do; empty for anywhere
    snapshot_id: SnapshotId | None
    source_id: VolumeId | None

    def size_gib(self, source_gib: int | None = None) -> int:
        return volume_types.size_gib(self.parameters.type, self.required_bytes, self.limit_bytes, source_gib)


def place_of(volume: Volume) -> Placement:
    return Placement(volume.zone, volume.zone_id, volume.outpost_arn)


def source_of(volume: Volume) -> str | None:
    return volume.source_volume_id or volume.tags.get(CLONED_FROM_TAG) or volume.snapshot_id


async def mismatch(aws: Aws, order: Order, volume: Volume) -> str | None:
    """How an existing volume fails the order, if it does."""
    wanted, size = order.parameters, volume.size_gib * GIB
    performance = volume_types.for_create(wanted, volume.size_gib)
    source = source_of(volume)
    if size < order.required_bytes or 0 < order.limit_bytes < size:
        return f"has {volume.size_gib} GiB"
    if volume.type != wanted.type:
        return f"is {volume.type}"
    if not topology.allows(order.allowed, place_of(volume)):
        return f"is in {volume.zone}"
    if source != (order.source_id or order.snapshot_id):
        return f"was made from {source or 'nothing'}"
    if order.multi_attach and not volume.multi_attach:
        return "lacks Multi-Attach"
    if performance.iops not in (None, volume.iops) and not volume_types.may_pass_ceiling(performance):
        return f"has {volume.iops} IOPS"
    if performance.throughput not in (None, volume.throughput):
        return f"has {volume.throughput} MiB/s"
    if wanted.encrypted and not volume.encrypted:
        return "is not encrypted"
    if wanted.kms_key_id and await kms.is_other_key(aws, wanted.kms_key_id, volume.kms_key_arn):
        return f"is encrypted with {volume.kms_key_arn}"
    return None


@dataclass(frozen=True)
class Planner:
    aws: Aws
    volumes: Volumes
    snapshots: Snapshots
    clone_snapshots: CloneSnapshots
    zones: Zones
    ceilings: IopsCeilings

    async def plan(self, order: Order) -> tuple[str, Reply]:
        """The action and its parameters, field for field as upstream sends them, to share its tokens."""
        wanted = order.parameters
        if wanted.kms_key_id:
            await kms.check_key(self.aws, wanted.kms_key_id)
        if order.source_id:
            return await self._plan_clone(order, await self.volumes.get(order.source_id))
        size = order.size_gib(await self._snapshot_gib(order.snapshot_id) if order.snapshot_id else None)
        place = order.place or Placement(await self.zones.default(), None, None)
        return "ec2:CreateVolume", await self._shape(order, size, place, wanted.tags) | self._origin(
            order, place, order.snapshot_id
        )

    async def _snapshot_gib(self, snapshot_id: SnapshotId) -> int:
        snapshot = await self.snapshots.get(snapshot_id)
        check_not_failed(snapshot)
        return snapshot.size_gib

    async def _plan_clone(self, order: Order, source: Volume) -> tuple[str, Reply]:
        wanted, size, here = order.parameters, order.size_gib(source.size_gib), place_of(source)
        place = order.place or here
        same_zone = place.zone == source.zone if place.zone else place.zone_id == source.zone_id
        same_encryption = not (wanted.encrypted and not source.encrypted) and not (
            wanted.kms_key_id and await kms.is_other_key(self.aws, wanted.kms_key_id, source.kms_key_arn)
        )
        if wanted.encrypted is False and source.encrypted:
            raise InvalidArgument(
                f"a clone of the encrypted {source.id} cannot have encrypted: {quoted('false')}"
            )
        if same_zone and place.outpost_arn == source.outpost_arn and same_encryption:
            return "ec2:CopyVolumes", await self._shape(order, size, here, wanted.tags) | {
                "SourceVolumeId": source.id
            }
        if not source.usable:
            raise Unavailable(f"the source {source.id} is {source.state}")
        shape = await self._shape(order, size, place, {**wanted.tags, CLONED_FROM_TAG: source.id})
        snapshot = await self.clone_snapshots.take(order.name, source.id)
        return "ec2:CreateVolume", shape | self._origin(order, place, snapshot.id)

    async def _shape(self, order: Order, size: int, place: Placement, with_tags: Mapping[str, str]) -> Reply:
        wanted = order.parameters
        performance = await self.ceilings.cap(volume_types.for_create(wanted, size), wanted.type, place)
        return {
            "Size": size,
            "VolumeType": wanted.type,
            "Iops": performance.iops,
            "Throughput": performance.throughput,
            "MultiAttachEnabled": order.multi_attach,
            "TagSpecifications": tagging.specification("volume", with_tags),
        }

    @staticmethod
    def _origin(order: Order, place: Placement, snapshot_id: SnapshotId | None) -> Reply:
        return placed(place) | {
            "Encrypted": bool(order.parameters.encrypted),
            "KmsKeyId": order.parameters.kms_key_id,
            "SnapshotId": snapshot_id,
            # EC2 refuses a rate for an empty volume, and one class serves both kinds.
            "VolumeInitializationRate": order.parameters.initialization_rate if snapshot_id else None,
        }
