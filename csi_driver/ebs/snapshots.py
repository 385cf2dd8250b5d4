"""Reading, taking and deleting snapshots.

CreateSnapshot has no client token. The name tag stands in for one: look first, and after any doubt
look again once reads have settled. EC2's own 15 s between snapshots of a volume covers the rest.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence

from cachetools import LRUCache, TTLCache

from csi_driver import DRIVER_NAME, tags
from csi_driver.ebs import rivals, tagging
from csi_driver.ebs.aws import Aws, Reply, filters
from csi_driver.ebs.clock import SETTLE_SECONDS, now
from csi_driver.ebs.failures import NoAnswer
from csi_driver.ebs.step_times import StepTimes
from csi_driver.ebs.watcher import Key, Watcher
from csi_driver.errors import AlreadyExists, DriverError, FailedPrecondition, NotFound, Unavailable
from csi_driver.ids import SnapshotId, VolumeId
from csi_driver.logs import Log
from csi_driver.resources import Snapshot

log = Log(__name__)

GROUP_TAG = f"{DRIVER_NAME}/group-snapshot"
FINAL_TAG = f"{DRIVER_NAME}/final-snapshot-of"
_BY_ID = "snapshot-id"
_TRIES = 6  # with a settled read after each, enough to outlast EC2's 15 s
_COMPLETION_PATIENCE_SECONDS = 45  # under the sidecars' timeout, so that the user hears why
# Under a sidecar's 15 s lease, so that no other replica can have led, and deleted it, since we saw it.
_REMEMBERED_SECONDS = 10


def by_id(snapshot_id: SnapshotId) -> Key:
    return Key(_BY_ID, snapshot_id)


def by_tag(tag: str, value: str) -> Key:
    return Key(f"tag:{tag}", tags.shortened(value))


def parse(item: Reply) -> Snapshot:
    return Snapshot(
        id=item["SnapshotId"],
        state=item.get("State", "pending"),
        state_message=item.get("StateMessage", ""),
        volume_id=item.get("VolumeId", ""),
        size_gib=item["VolumeSize"],
        encrypted=item.get("Encrypted", False),
        created=item["StartTime"],
        completed=item.get("CompletionTime"),
        tags=tagging.parse(item),
    )


async def describe(
    aws: Aws, where: Mapping[str, Sequence[str]], *, many: bool = False
) -> AsyncIterator[Snapshot]:
    """Our account's; but by ID also shared and public ones, which may be restored."""
    owners = None if _BY_ID in where else ["self"]
    async for page in aws.pages(
        "ec2:DescribeSnapshots", OwnerIds=owners, Filters=filters(where), MaxResults=1000 if many else None
    ):
        for item in page["Snapshots"]:
            yield parse(item)


def check_not_failed(snapshot: Snapshot) -> None:
    if snapshot.failed:
        raise FailedPrecondition(
            f"snapshot {snapshot.id} of {snapshot.volume_id} failed in EC2 "
            f"({snapshot.state_message or 'no reason given'}); delete it and take another"
        )


class Snapshots:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._times = StepTimes()
        self._seen_settled: TTLCache[SnapshotId, bool] = TTLCache(4096, _REMEMBERED_SECONDS, now)
        self._deleted: LRUCache[SnapshotId, bool] = LRUCache(4096)

        def tag(key: str) -> Callable[[Snapshot], str | None]:
            return lambda snapshot: snapshot.tags.get(key)

        fields = {f"tag:{key}": tag(key) for key in (tags.SNAPSHOT_NAME, GROUP_TAG, FINAL_TAG)}
        self.watcher = Watcher[Snapshot](aws, self._read, fields | {_BY_ID: lambda snapshot: snapshot.id})

    async def all(self, where: Mapping[str, Sequence[str]]) -> AsyncIterator[Snapshot]:
        async for snapshot in describe(self._aws, where, many=not where):
            if snapshot.id not in self._deleted:  # Reads go on showing it for a while.
                yield snapshot

    async def find(self, snapshot_id: SnapshotId) -> Snapshot | None:
        if snapshot_id in self._deleted:
            return None
        key = by_id(snapshot_id)
        return next(iter(await self.watcher.look(key) or await self.watcher.look_settled(key)), None)

    async def get(self, snapshot_id: SnapshotId) -> Snapshot:
        if snapshot := await self.find(snapshot_id):
            return snapshot
        raise NotFound(f"snapshot {snapshot_id} does not exist in this region, or is not shared with us")

    async def _look_up(self, key: Key) -> list[Snapshot]:
        """What carries this tag, safe from a read that misses our own work or shows deleted snapshots."""
        found = await self.watcher.look(key)
        if not found and self.watcher.unsettled_seconds(key):
            found = await self.watcher.look_after_own_changes(key)
        if any(snapshot.id not in self._seen_settled for snapshot in found):
            found = await self.watcher.look_settled(key)
        return found

    async def take_once(
        self,
        key: Key,
        send: Callable[[], Awaitable[list[Reply]]],
        counts: Callable[[Snapshot], bool] = lambda _: True,
    ) -> list[Snapshot]:
        """The snapshots under `key` that count, made by `send` if there are none."""
        looked_at = now()
        found = list(filter(counts, await self._look_up(key)))
        for tries_left in reversed(range(_TRIES)):
            if found:
                break
            try:
                found = [parse(item) for item in await send()]
            except DriverError as error:
                looked_at = now() + SETTLE_SECONDS
                found = list(filter(counts, await self.watcher.look_settled(key)))
                passing = (
                    isinstance(error, NoAnswer) or error.reason == "SnapshotCreationPerVolumeRateExceeded"
                )
                if not found and not (passing and tries_left):
                    raise
                continue
            finally:
                self.watcher.touch(key)
            if now() - looked_at > SETTLE_SECONDS:  # Held up, it may have outlasted EC2's 15 s.
                seen = filter(counts, await self.watcher.look_settled(key))
                found = list({each.id: each for each in (*found, *seen)}.values())
        for snapshot in found:
            self._seen_settled[snapshot.id] = True
            self.watcher.touch(by_id(snapshot.id))
        return found

    async def send(
        self, volume_id: VolumeId, with_tags: Mapping[str, str], outpost_arn: str | None
    ) -> list[Reply]:
        reply = await self._aws.call(
            "ec2:CreateSnapshot",
            VolumeId=volume_id,
            Description=f"Created by AWS EBS CSI driver for volume {volume_id}",
            OutpostArn=outpost_arn,
            TagSpecifications=tagging.specification("snapshot", with_tags),
        )
        return [reply]

    async def take(
        self, name: str, volume_id: VolumeId, with_tags: Mapping[str, str], outpost_arn: str | None = None
    ) -> Snapshot:
        """The one snapshot with this name. Its content is fixed, though it may not be ready yet."""
        key = by_tag(tags.SNAPSHOT_NAME, name)
        found = await self.take_once(key, lambda: self.send(volume_id, with_tags, outpost_arn))
        if len(found) > 1:
            found = await self.confirmed(key, found)
        # A copy of a snapshot can keep its tags, so only one of the same volume is a spare.
        ours = sorted(
            (each for each in found if each.volume_id == volume_id), key=lambda s: (s.created, s.id)
        )
        if not ours:
            raise AlreadyExists(f"the name is taken by {found[0].id}, a snapshot of {found[0].volume_id}")
        await self.discard_spares(ours[1:], kept=ours[:1])
        return ours[0]

    async def confirmed(self, key: Key, found: Sequence[Snapshot]) -> list[Snapshot]:
        if seen := await rivals.confirmed(self._aws, self.watcher, key, found):
            return seen
        raise Unavailable(f"{found[0].id} has been deleted meanwhile; another will be taken")

    async def discard_spares(self, spares: Sequence[Snapshot], kept: Sequence[Snapshot]) -> None:
        # A snapshot deleted while pending shows until it completes, and its successor is no spare.
        if spares and (pending := [each.id for each in kept if each.state == "pending"]):
            raise Unavailable(
                f"{pending[0]} and {spares[0].id} have the same name; "
                "one is kept once the first has completed, and nothing needs doing"
            )
        await self.discard(spares)

    async def completed(self, snapshot: Snapshot, waiting_for: str) -> Snapshot:
        """Wait for a snapshot that the driver took for its own use. One that fails is deleted."""

        def ended(found: list[Snapshot]) -> bool:
            return any(each.state != "pending" for each in found)

        if not ended([snapshot]):
            found = await self.watcher.until(
                by_id(snapshot.id),
                lambda found, _: ended(found),
                self._times,
                patience=_COMPLETION_PATIENCE_SECONDS,
            )
            snapshot = found[0] if found else snapshot
        if snapshot.failed:
            await self.discard([snapshot])
            raise Unavailable(
                f"snapshot {snapshot.id} failed ({snapshot.state_message}); another will be taken"
            )
        if not snapshot.ready:
            raise Unavailable(
                f"{waiting_for} waits for snapshot {snapshot.id} to complete; nothing needs doing"
            )
        return snapshot

    async def discard(self, unwanted: Sequence[Snapshot]) -> None:
        """Delete snapshots that no caller was given. Until they are gone, the operation is unfinished."""
        for snapshot in unwanted:
            log.info(
                "deleting a snapshot that is not needed", snapshot=snapshot.id, volume=snapshot.volume_id
            )
            try:
                await self.delete(snapshot.id)
            except DriverError as error:
                raise Unavailable(
                    f"the unneeded snapshot {snapshot.id} is not deleted yet: {error}"
                ) from error

    async def delete(self, snapshot_id: SnapshotId) -> None:
        while True:
            unsettled = self.watcher.unsettled_seconds(by_id(snapshot_id))
            try:
                await self._aws.call("ec2:DeleteSnapshot", SnapshotId=snapshot_id)
            except NotFound:
                if unsettled and snapshot_id not in self._deleted:  # It may be too new for EC2 to find.
                    await asyncio.sleep(unsettled)
                    continue
            except DriverError:
                # A policy with tag conditions denies the deletion of what is already gone.
                if await self.find(snapshot_id):
                    raise
            self._deleted[snapshot_id] = True
            return

    async def _read(self, filter: str, values: Sequence[str]) -> list[Snapshot]:
        return [snapshot async for snapshot in self.all({filter: values})]
