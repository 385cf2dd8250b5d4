"""Deleting a volume, after a last snapshot if its class asked for one."""

import asyncio

from csi_driver import tags
from csi_driver.ebs import volumes
from csi_driver.ebs.aws import Aws
from csi_driver.ebs.snapshots import FINAL_TAG, Snapshots, by_tag
from csi_driver.errors import DriverError, FailedPrecondition, NotFound, Unavailable
from csi_driver.ids import VolumeId
from csi_driver.logs import Log
from csi_driver.resources import Snapshot, Volume

log = Log(__name__)

# An older final snapshot is from a deletion that was given up, and the volume may have been used since.
_FINAL_SNAPSHOT_FRESH_SECONDS = 3600


def _check_detached(volume: Volume) -> None:
    if volume.attachments:
        raise FailedPrecondition(f"volume {volume.id} is still attached to {volume.holders}; detach it first")


class Deletion:
    def __init__(
        self, aws: Aws, all_volumes: volumes.Volumes, snapshots: Snapshots, policy: tags.TagPolicy
    ) -> None:
        self._aws, self._volumes, self._snapshots, self._policy = aws, all_volumes, snapshots, policy

    async def delete(self, volume_id: VolumeId) -> None:
        traits = await self._volumes.traits(volume_id)
        if traits and traits.snapshot_before_delete:
            if (volume := await self._volumes.look_settled(volume_id)) is None:
                return
            await self._take_final_snapshot(volume)
        await self.delete_now(volume_id)

    async def delete_now(self, volume_id: VolumeId) -> None:
        watcher = self._volumes.watcher
        while True:
            unsettled = watcher.unsettled_seconds(volumes.by_id(volume_id))
            try:
                await self._aws.call("ec2:DeleteVolume", VolumeId=volume_id)
            except NotFound:
                if unsettled:  # It may be too new for EC2 to find.
                    await asyncio.sleep(unsettled)
                    continue
            except DriverError as error:
                # Also the answer for a volume being deleted, and under some policies for a missing one.
                if volume := await self._volumes.look_settled(volume_id):
                    _check_detached(volume)
                if error.reason == "VolumeInUse":
                    raise Unavailable("it was still detaching; the retry deletes it") from error
                if volume:
                    raise
            return

    async def _take_final_snapshot(self, volume: Volume) -> None:
        _check_detached(volume)
        await self._aws.dry_run(
            "ec2:DeleteVolume", VolumeId=volume.id
        )  # else each retry could add a snapshot
        claim = {
            key: volume.tags[key]
            for key in (tags.PVC_NAME, tags.PVC_NAMESPACE, tags.PV_NAME)
            if key in volume.tags
        }
        marks = {**self._policy.snapshot_tags(f"final-{volume.id}"), **claim, FINAL_TAG: volume.id}

        def fresh(snapshot: Snapshot) -> bool:
            age = self._aws.age(snapshot.completed or snapshot.created)
            return snapshot.volume_id == volume.id and (
                not snapshot.ready or age < _FINAL_SNAPSHOT_FRESH_SECONDS
            )

        found = await self._snapshots.take_once(
            by_tag(FINAL_TAG, volume.id), lambda: self._snapshots.send(volume.id, marks, None), fresh
        )
        snapshot = await self._snapshots.completed(max(found, key=lambda each: each.created), "the deletion")
        log.info("kept a final snapshot", volume=volume.id, snapshot=snapshot.id)
