"""Reading volumes."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from csi_driver import tags
from csi_driver.ebs import tagging
from csi_driver.ebs.aws import Aws, Reply, filters
from csi_driver.ebs.watcher import Key, Watcher
from csi_driver.errors import NotFound
from csi_driver.ids import VolumeId
from csi_driver.resources import Attachment, Volume

_BY_ID, _BY_NAME = "volume-id", f"tag:{tags.VOLUME_NAME}"


def by_id(volume_id: VolumeId) -> Key:
    return Key(_BY_ID, volume_id)


def by_name(name: str) -> Key:
    return Key(_BY_NAME, tags.shortened(name))


def parse_attachment(item: Reply) -> Attachment:
    return Attachment(item.get("InstanceId"), item.get("Device", ""), item["State"], item["AttachTime"])


def parse(item: Reply) -> Volume:
    return Volume(
        id=item["VolumeId"],
        state=item["State"],
        size_gib=item["Size"],
        type=item["VolumeType"],
        zone=item["AvailabilityZone"],
        zone_id=item.get("AvailabilityZoneId"),
        outpost_arn=item.get("OutpostArn") or None,
        iops=item.get("Iops"),
        throughput=item.get("Throughput"),
        encrypted=item.get("Encrypted", False),
        kms_key_arn=item.get("KmsKeyId"),
        multi_attach=item.get("MultiAttachEnabled", False),
        snapshot_id=item.get("SnapshotId") or None,
        source_volume_id=item.get("SourceVolumeId") or None,
        created=item["CreateTime"],
        tags=tagging.parse(item),
        attachments=tuple(
            parse_attachment(each) for each in item.get("Attachments", ()) if each["State"] != "detached"
        ),
    )


async def describe(
    aws: Aws, where: Mapping[str, Sequence[str]], *, many: bool = False
) -> AsyncIterator[Volume]:
    """By filter and never by ID, where one unknown volume would fail the read for all."""
    async for page in aws.pages(
        "ec2:DescribeVolumes", Filters=filters(where), MaxResults=500 if many else None
    ):
        for item in page["Volumes"]:
            yield parse(item)


def existing(found: Sequence[Volume]) -> Volume | None:
    return next((volume for volume in found if not volume.gone), None)


def required(volume_id: VolumeId, volume: Volume | None) -> Volume:
    if volume is None:
        raise NotFound(f"volume {volume_id} does not exist in this region and account")
    return volume


class Traits(NamedTuple):
    """What is set when a volume is made. Remembering it spares attach and delete a read."""

    name: Key | None
    multi_attach: bool
    snapshot_before_delete: bool


class Volumes:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._traits: LRUCache[VolumeId, Traits] = LRUCache(4096)
        self.watcher = Watcher[Volume](
            aws,
            self._read,
            {_BY_ID: lambda volume: volume.id, _BY_NAME: lambda volume: volume.tags.get(tags.VOLUME_NAME)},
        )

    def alias(self, volume_id: VolumeId) -> Key | None:
        traits = self._traits.get(volume_id)
        return traits.name if traits else None

    async def traits(self, volume_id: VolumeId) -> Traits | None:
        """None if there is no such volume."""
        if volume_id not in self._traits:
            await self.find(volume_id)
        return self._traits.get(volume_id)

    async def look(self, volume_id: VolumeId) -> Volume | None:
        return existing(await self.watcher.look(by_id(volume_id), self.alias(volume_id)))

    async def look_settled(self, volume_id: VolumeId) -> Volume | None:
        return existing(await self.watcher.look_settled(by_id(volume_id)))

    async def find(self, volume_id: VolumeId) -> Volume | None:
        """Like `look`, but a volume that is too new to show is not taken for a missing one."""
        found = await self.watcher.look(by_id(volume_id), self.alias(volume_id))
        return existing(found) if found else await self.look_settled(volume_id)

    async def get(self, volume_id: VolumeId) -> Volume:
        return required(volume_id, await self.find(volume_id))

    def all(self) -> AsyncIterator[Volume]:
        """The whole region's, since static and migrated volumes carry no tag of ours."""
        return describe(self._aws, {"status": ["creating", "available", "in-use", "error"]}, many=True)

    async def _read(self, filter: str, values: Sequence[str]) -> list[Volume]:
        found = [volume async for volume in describe(self._aws, {filter: values})]
        for volume in found:
            name = volume.tags.get(tags.VOLUME_NAME)
            self._traits[volume.id] = Traits(
                Key(_BY_NAME, name) if name else None,
                volume.multi_attach,
                volume.tags.get(tags.SNAPSHOT_BEFORE_DELETE, "").strip().lower() == "true",
            )
        return found
