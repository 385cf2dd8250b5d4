"""The temporary snapshots that carry a clone to another zone, where CopyVolumes cannot go."""

import asyncio
import random

from csi_driver import DRIVER_NAME, tags
from csi_driver.ebs import volumes
from csi_driver.ebs.aws import Aws
from csi_driver.ebs.snapshots import Snapshots, by_tag
from csi_driver.errors import DriverError
from csi_driver.ids import VolumeId
from csi_driver.logs import Log
from csi_driver.resources import Snapshot

log = Log(__name__)

TEMPORARY_TAG = f"{DRIVER_NAME}/temporary-for"  # the name of the clone
_ABANDONED_SECONDS = 3600  # twice the provisioner's longest pause between retries
_FIRST_SWEEP_SECONDS = 120
_SWEEP_SECONDS = 600


def _name(clone: str) -> str:
    return f"clone-{clone}"


class CloneSnapshots:
    def __init__(
        self, aws: Aws, snapshots: Snapshots, all_volumes: volumes.Volumes, policy: tags.TagPolicy
    ) -> None:
        self._aws, self._snapshots, self._volumes, self._policy = aws, snapshots, all_volumes, policy

    async def take(self, clone: str, source: VolumeId) -> Snapshot:
        marks = {**self._policy.snapshot_tags(_name(clone)), TEMPORARY_TAG: tags.shortened(clone)}
        snapshot = await self._snapshots.take(_name(clone), source, marks)
        return await self._snapshots.completed(snapshot, f"the clone of {source} to another zone")

    async def remove(self, clone: str) -> None:
        found = await self._snapshots.watcher.look_after_own_changes(by_tag(tags.SNAPSHOT_NAME, _name(clone)))
        await self._snapshots.discard([each for each in found if TEMPORARY_TAG in each.tags])

    async def sweep_forever(self) -> None:
        """Remove what a crash or a deleted claim left. Should the claim return, it takes a new one."""
        await asyncio.sleep(_FIRST_SWEEP_SECONDS)
        where = {"tag-key": [TEMPORARY_TAG]}
        if self._policy.cluster_id:
            where[f"tag:{tags.CLUSTER_NAME}"] = [self._policy.cluster_id]
        while True:
            try:
                found = [snapshot async for snapshot in self._snapshots.all(where)]
            except DriverError as error:
                found = []
                log.warning("could not look for temporary snapshots", error=str(error))
            await asyncio.gather(*map(self._sweep, found))
            await asyncio.sleep(_SWEEP_SECONDS * random.uniform(0.8, 1))

    async def _sweep(self, snapshot: Snapshot) -> None:
        try:
            clones = await self._volumes.watcher.look(volumes.by_name(snapshot.tags[TEMPORARY_TAG]))
            states = {clone.state for clone in clones if clone.snapshot_id == snapshot.id}
            idle = self._aws.age(snapshot.completed or snapshot.created) > _ABANDONED_SECONDS
            if "creating" not in states and (states or (snapshot.state != "pending" and idle)):
                await self._snapshots.discard([snapshot])
        except DriverError as error:
            log.warning("could not remove a temporary snapshot", snapshot=snapshot.id, error=str(error))
