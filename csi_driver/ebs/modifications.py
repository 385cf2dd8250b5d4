"""Growing and changing a volume.

EC2 allows four changes a day, and none until the last has completed, which can take hours. So an
expand and a modify that arrive together share one, and a request that changes nothing sends none.
"""

import asyncio
import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import TTLCache

from csi_driver import volume_types
from csi_driver.ebs import tagging, volumes
from csi_driver.ebs.aws import Aws, Reply, filters
from csi_driver.ebs.clock import SETTLE_SECONDS, now
from csi_driver.ebs.iops_ceilings import IopsCeilings
from csi_driver.ebs.orders import place_of
from csi_driver.ebs.step_times import StepTimes
from csi_driver.ebs.watcher import Key, Watcher
from csi_driver.errors import FailedPrecondition, InvalidArgument, Unavailable
from csi_driver.ids import VolumeId
from csi_driver.operations import Operations
from csi_driver.parameters import Modification
from csi_driver.resources import GIB, Volume

_BY_ID = "volume-id"
_PATIENCE_SECONDS = 45
_QUIET_AFTER_DAILY_LIMIT_SECONDS = 600
_EXPAND_RETRIED_WITHIN_SECONDS = 2100  # over the resizer's longest pause between retries
_TARGETS = {
    "size_gib": "TargetSize",
    "type": "TargetVolumeType",
    "iops": "TargetIops",
    "throughput": "TargetThroughput",
}


@dataclass(eq=False)
class _Batch:
    volume: Volume
    size_gib: int | None = None
    change: Modification | None = None
    closed: asyncio.Event = field(default_factory=asyncio.Event)


def _changed(volume: Volume, change: Reply) -> Volume:
    targets = {name: change[key] for name, key in _TARGETS.items() if change.get(key)}
    # The change may be an older one than the volume shows, and no volume shrinks.
    targets["size_gib"] = max(targets.get("size_gib", 0), volume.size_gib)
    return dataclasses.replace(volume, **targets)


async def describe(aws: Aws, volume_ids: Sequence[str]) -> list[Reply]:
    """The last modification of each of the volumes that has had one."""
    pages = aws.pages("ec2:DescribeVolumesModifications", Filters=filters({_BY_ID: volume_ids}))
    found = [item async for page in pages for item in page["VolumesModifications"]]
    found.sort(key=lambda item: item["StartTime"])
    return list({item["VolumeId"]: item for item in found}.values())


class Modifications:
    def __init__(self, aws: Aws, all_volumes: volumes.Volumes, ceilings: IopsCeilings, window: float) -> None:
        self._aws, self._volumes, self._ceilings, self._window = aws, all_volumes, ceilings, window
        self._watcher = Watcher[Reply](
            aws, lambda _, ids: describe(aws, ids), {_BY_ID: lambda item: item["VolumeId"]}
        )
        self._times = StepTimes()
        self._open: TTLCache[VolumeId, _Batch] = TTLCache(65536, window, now)
        self._operations = Operations(outlive_callers=False)
        self._daily_limit: TTLCache[VolumeId, str] = TTLCache(4096, _QUIET_AFTER_DAILY_LIMIT_SECONDS, now)
        self._growing: TTLCache[VolumeId, int] = TTLCache(4096, _EXPAND_RETRIED_WITHIN_SECONDS, now)

    async def expand(self, volume_id: VolumeId, required_bytes: int, limit_bytes: int) -> int:
        """The size in GiB, once the instance can use it."""
        arrived = now()
        volume = await self._current(volume_id)
        if volume.size_gib * GIB >= required_bytes:
            self._growing.pop(volume_id, None)
            return volume.size_gib
        size = self._growing[volume_id] = volume_types.size_gib(volume.type, required_bytes, limit_bytes)
        batch = self._join(volume)
        batch.size_gib = size
        try:
            await self._run(batch, arrived)
        except InvalidArgument:
            if batch.change is None:
                raise
            await self._run(_Batch(volume, size), -self._window)  # The other request may be the bad one.
        return size

    async def modify(self, volume_id: VolumeId, change: Modification) -> None:
        arrived = now()
        volume = await self._current(volume_id)
        await self._differences(_Batch(volume, None, change))  # A bad request must not join a good one.
        # Tags alone need no change, but the IOPS ratio in them must count for an expand in the batch.
        if volume_id in self._open or change.type or change.iops or change.throughput or change.iops_per_gb:
            batch = self._join(volume)
            batch.change = change
            await self._run(batch, arrived)
        # Tags go last, so that a change that EC2 refuses leaves the volume as it was.
        await tagging.remove(self._aws, volume_id, change.delete_tags)
        await tagging.add(self._aws, volume_id, change.set_tags)
        if change.set_tags or change.delete_tags:
            self._watcher.touch(Key(_BY_ID, volume_id))  # The next expand reads its IOPS ratio from them.

    def _join(self, volume: Volume) -> _Batch:
        batch = self._open.get(volume.id)
        if batch is None or batch.closed.is_set():
            batch = self._open[volume.id] = _Batch(volume)
        return batch

    async def _run(self, batch: _Batch, arrived: float) -> None:
        if batch.size_gib and batch.change:
            batch.closed.set()
        try:
            await self._operations.run(
                batch.volume.id, batch, lambda: self._apply(batch, arrived + self._window)
            )
        finally:
            # A request that has left must not be carried out with a later one.
            if self._open.get(batch.volume.id) is batch:
                del self._open[batch.volume.id]

    async def _apply(self, batch: _Batch, close_at: float) -> None:
        settled_at = now() + SETTLE_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout_at(close_at):
                await batch.closed.wait()
        batch.closed.set()
        volume_id, key = batch.volume.id, Key(_BY_ID, batch.volume.id)
        self._check_not_early(batch)
        if not (differences := await self._differences(batch)):
            # The read may be from before a change that another replica made a moment ago.
            await asyncio.sleep(settled_at - now())
            batch.volume = await self._current(volume_id)
            if not (differences := await self._differences(batch)):
                return
        await self._check_may_change(volume_id)
        try:
            reply = await self._aws.call("ec2:ModifyVolume", VolumeId=volume_id, **differences)
        except Unavailable as error:
            if error.reason == "VolumeModificationRateExceeded":
                self._daily_limit[volume_id] = str(error)
            # The reply may be lost, or an earlier attempt may have made this very change.
            await asyncio.sleep(SETTLE_SECONDS)
            batch.volume = await self._current(volume_id)
            if await self._differences(batch):
                raise
            return
        finally:
            self._watcher.touch(key)
        ours = await self._await_usable(reply["VolumeModification"], began_now=True)
        if ours["ModificationState"] == "failed":
            raise FailedPrecondition(
                f"EC2 could not change it: {ours.get('StatusMessage', 'no reason given')}"
            )
        # Whatever a stale read showed to be right already was left out. EC2's reply has the truth.
        batch.volume = _changed(batch.volume, ours)
        if await self._differences(batch):
            raise Unavailable("another change came just before this one; the retry makes up the rest")

    def _check_not_early(self, batch: _Batch) -> None:
        """Retries pull a pair apart. Alone, the modify would be capped by the old size and still be OK."""
        volume, size = batch.volume, self._growing.get(batch.volume.id, 0)
        if batch.change and not batch.size_gib and size > volume.size_gib:
            before, after = (
                volume_types.for_change(volume, batch.change, gib) for gib in (volume.size_gib, size)
            )
            if before.iops != after.iops:
                raise Unavailable(f"its IOPS depend on its growth to {size} GiB, so it is retried after that")

    async def _check_may_change(self, volume_id: VolumeId) -> None:
        if refusal := self._daily_limit.get(volume_id):
            raise Unavailable(refusal)
        for latest in await self._watcher.look(Key(_BY_ID, volume_id)):
            if latest["ModificationState"] == "optimizing":
                raise Unavailable(
                    f"its change of {latest['StartTime']:%Y-%m-%d %H:%M} UTC is still optimizing "
                    f"({latest.get('Progress', 0)}% done), and EC2 takes no other until then; "
                    "try again when it has completed, which can take 6 hours for each TiB"
                )

    async def _current(self, volume_id: VolumeId) -> Volume:
        """The volume with its latest change applied, once that has taken effect."""
        key = Key(_BY_ID, volume_id)
        await asyncio.sleep(self._watcher.unsettled_seconds(key))
        volume, changes = await asyncio.gather(self._volumes.get(volume_id), self._watcher.look(key))
        if not changes:
            return volume
        latest = await self._await_usable(changes[0], began_now=False)
        if latest["ModificationState"] == "failed":
            return volume if latest is changes[0] else await self._volumes.get(volume_id)
        return _changed(volume, latest)

    async def _await_usable(self, change: Reply, *, began_now: bool) -> Reply:
        def usable(found: list[Reply]) -> bool:
            """This change or a later one, and not an earlier one that a stale read still shows."""
            for each in found:
                later_by = (each["StartTime"] - change["StartTime"]).total_seconds()
                same = later_by > -1 and all(each.get(key) == change.get(key) for key in _TARGETS.values())
                return bool((same or later_by > 1) and each["ModificationState"] != "modifying")
            return False

        if usable([change]):
            return change
        found = await self._watcher.until(
            Key(_BY_ID, change["VolumeId"]),
            lambda found, _: usable(found),
            self._times,
            patience=_PATIENCE_SECONDS,
            succeeded=usable if began_now else None,
        )
        if not usable(found):
            raise Unavailable("EC2 is still modifying it; it will be waited for again")
        return found[0]

    async def _differences(self, batch: _Batch) -> Reply:
        """ModifyVolume's parameters; empty if the volume is already as asked."""
        volume = batch.volume
        size = max(batch.size_gib or 0, volume.size_gib)
        wanted = volume_types.for_change(volume, batch.change or Modification(), size)
        new_type = wanted.type or volume.type
        wanted = await self._ceilings.cap(wanted, new_type, place_of(volume))
        pairs = {
            "Size": (size, volume.size_gib),
            "VolumeType": (new_type, volume.type),
            "Iops": (wanted.iops, volume.iops),
            "Throughput": (wanted.throughput, volume.throughput),
        }
        # With a new type, EC2 resets whatever is not sent.
        resend = ("Iops", "Throughput") if new_type != volume.type else ()
        return {
            key: new for key, (new, old) in pairs.items() if new is not None and (new != old or key in resend)
        }
