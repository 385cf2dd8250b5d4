"""Crash-consistent snapshots of several volumes, by one CreateSnapshots call.

EC2 has no group: the members share a tag. It also picks volumes by exclusion from one instance, so
an attach or detach at that moment gives too many or too few, and the result is always checked.
"""

import asyncio
import hashlib
import re
import secrets
from collections.abc import Awaitable, Collection, Sequence
from datetime import datetime

from csi_driver import DRIVER_NAME, tags
from csi_driver.ebs import tagging
from csi_driver.ebs.aws import Aws, Reply
from csi_driver.ebs.instances import Instances
from csi_driver.ebs.snapshots import GROUP_TAG, Snapshots, by_tag
from csi_driver.ebs.volumes import Volumes
from csi_driver.errors import Aborted, AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, quoted
from csi_driver.ids import InstanceId, SnapshotId, VolumeId
from csi_driver.parameters import SnapshotParameters
from csi_driver.resources import Snapshot, Volume

_SOURCES_TAG = f"{DRIVER_NAME}/group-sources"  # a digest of the volumes asked for
_TAKE_TAG = f"{DRIVER_NAME}/group-take"  # tells one call's snapshots from another's
_UNFINISHED_FOR_SECONDS = 3600  # well over the sidecar's longest pause between retries


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _sources(volume_ids: Collection[VolumeId]) -> str:
    return _digest(",".join(sorted(volume_ids)))


def id_for(name: str) -> str:
    return f"group-{_digest(name)}"


def parse_id(text: str) -> str:
    if not re.fullmatch("group-[0-9a-f]{32}", group_id := text.strip().lower()):
        raise NotFound(f"group snapshot {quoted(text)} does not exist: its ID should be group- and 32 digits")
    return group_id


class SnapshotGroups:
    def __init__(self, aws: Aws, snapshots: Snapshots, volumes: Volumes, instances: Instances) -> None:
        self._aws, self._snapshots, self._volumes, self._instances = aws, snapshots, volumes, instances

    async def take(
        self, name: str, volume_ids: frozenset[VolumeId], wanted: SnapshotParameters
    ) -> list[Snapshot]:
        group_id, own_takes = id_for(name), set[str]()
        key = by_tag(GROUP_TAG, group_id)

        def send() -> Awaitable[list[Reply]]:
            own_takes.add(take := secrets.token_hex(8))
            return self._send(group_id, take, volume_ids, wanted)

        found = await self._snapshots.take_once(key, send)
        if len(_takes(found)) > 1 or not _complete_take(found, volume_ids):  # Members show one by one.
            found = await self._snapshots.confirmed(key, found)
        if any(each.tags.get(_SOURCES_TAG) != _sources(volume_ids) for each in found):
            raise AlreadyExists(f"the name is taken by {group_id}, a group snapshot of other volumes")
        members = _complete_take(found, volume_ids)
        asked_for = [each for each in found if each.volume_id in volume_ids]
        await self._snapshots.discard([each for each in found if each not in asked_for])
        if members:
            await self._snapshots.discard_spares([each for each in asked_for if each not in members], members)
            return members
        earlier = [each for each in asked_for if each.tags.get(_TAKE_TAG) not in own_takes]
        if earlier and await self._was_complete(earlier[0], volume_ids):
            raise FailedPrecondition(
                f"a snapshot of {group_id} has been deleted; delete the group and take another"
            )
        await self._snapshots.discard(asked_for)
        raise Aborted("a volume was detached while the group snapshot was taken; it will be taken again")

    async def members(self, group_id: str, expected: Collection[SnapshotId]) -> list[Snapshot]:
        """The group's snapshots, of which the caller may know some that are already deleted."""
        key = by_tag(GROUP_TAG, group_id)
        found = await self._snapshots.watcher.look(key)
        if {each.id for each in found} != set(expected) or not found:
            found = await self._snapshots.watcher.look_settled(key)
        named = [each for each in found if each.id in expected]
        sources = _sources({each.volume_id for each in named})
        if named and len(named) == len(expected) and named[0].tags.get(_SOURCES_TAG) == sources:
            return named  # Any others are discarded ones, which show until they complete.
        ids = {each.id for each in found}
        if expected:
            strangers = await asyncio.gather(*map(self._snapshots.find, set(expected) - ids))
            if odd := (ids - set(expected)) | {each.id for each in strangers if each}:
                raise InvalidArgument(f"snapshot_ids and {group_id} differ in {', '.join(sorted(odd))}")
        return found

    async def _was_complete(self, member: Snapshot, volume_ids: frozenset[VolumeId]) -> bool:
        """Whether a take that lacks a volume may have had it, and so may have been given to a caller."""
        if self._aws.age(member.created) > _UNFINISHED_FOR_SECONDS:
            return True
        volumes = await asyncio.gather(*map(self._volumes.look, volume_ids))
        return bool(
            set.intersection(*(_holders(each, member.created) if each else set() for each in volumes))
        )

    async def _send(
        self, group_id: str, take: str, volume_ids: frozenset[VolumeId], wanted: SnapshotParameters
    ) -> list[Reply]:
        instance = await self._instances.get(await self._common_instance(volume_ids))
        root = instance.volumes.get(instance.root_device)
        others = sorted(set(instance.volumes.values()) - volume_ids - {root})
        marks = {key: value for key, value in wanted.tags.items() if key != tags.SNAPSHOT_NAME}
        marks |= {GROUP_TAG: group_id, _SOURCES_TAG: _sources(volume_ids), _TAKE_TAG: take}
        try:
            reply = await self._aws.call(
                "ec2:CreateSnapshots",
                InstanceSpecification={
                    "InstanceId": instance.id,
                    "ExcludeBootVolume": root not in volume_ids,
                    "ExcludeDataVolumeIds": others,
                },
                Description=f"Created by ebs-csi for {group_id}",
                OutpostArn=wanted.outpost_arn,
                TagSpecifications=tagging.specification("snapshot", marks),
            )
        except NotFound as error:
            raise Aborted(f"the volumes of {instance.id} changed meanwhile: {error}") from error
        return list(reply["Snapshots"])

    async def _common_instance(self, volume_ids: frozenset[VolumeId]) -> InstanceId:
        volumes = await asyncio.gather(*map(self._volumes.get, sorted(volume_ids)))
        holders = list(map(_holders, volumes))
        if common := set.intersection(*holders):
            return min(common)
        places = "; ".join(
            f"{volume.id} is " + (f"on {', '.join(sorted(held))}" if held else "not attached")
            for volume, held in zip(volumes, holders, strict=True)
        )
        raise FailedPrecondition(
            f"EC2 snapshots volumes together only while all are attached to one instance, but {places}. "
            "Run the pods that use them on one node"
        )


def _holders(volume: Volume, since: datetime | None = None) -> set[InstanceId]:
    return {
        each.instance_id
        for each in volume.attachments
        if each.instance_id and each.state == "attached" and (since is None or each.since <= since)
    }


def _takes(found: Sequence[Snapshot]) -> list[list[Snapshot]]:
    """Each call's snapshots, the earliest first."""
    takes: dict[str | None, list[Snapshot]] = {}
    for snapshot in sorted(found, key=lambda each: (each.created, each.id)):
        takes.setdefault(snapshot.tags.get(_TAKE_TAG), []).append(snapshot)
    return list(takes.values())


def _complete_take(found: Sequence[Snapshot], volume_ids: frozenset[VolumeId]) -> list[Snapshot]:
    """The wanted snapshots of the earliest call that got them all."""
    takes = _takes([each for each in found if each.volume_id in volume_ids])
    return next((take for take in takes if len(take) == len(volume_ids)), [])
