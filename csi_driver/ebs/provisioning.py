"""One volume for each name, whatever is lost, repeated or restarted on the way.

Two records find an earlier attempt. The client token is exact, but lasts hours and is spent once
its volume is deleted. The name tag lasts, but reads trail. Each covers the other's gap.
"""

import hashlib
from collections.abc import Sequence

from cachetools import TTLCache

from csi_driver import tags
from csi_driver.ebs import kms, orders, rivals, volumes
from csi_driver.ebs.aws import Aws, Reply
from csi_driver.ebs.clock import SETTLE_SECONDS, now
from csi_driver.ebs.deletion import Deletion
from csi_driver.ebs.known_names import KnownNames
from csi_driver.ebs.orders import Order
from csi_driver.ebs.step_times import StepTimes
from csi_driver.errors import (
    Aborted,
    AlreadyExists,
    DriverError,
    FailedPrecondition,
    Unavailable,
    Unfinished,
    quoted,
)
from csi_driver.logs import Log
from csi_driver.resources import Volume

log = Log(__name__)

_PATIENCE_SECONDS = 300
_TOKENS_PER_CALL = 50
_MISMATCH = "IdempotentParameterMismatch"


def client_token(name: str, generation: int) -> str:
    """Upstream's series: the hash of `name`, then of `name-2`, `name-3` and so on."""
    return hashlib.sha256((name if generation == 1 else f"{name}-{generation}").encode()).hexdigest()


class Provisioning:
    def __init__(
        self, aws: Aws, all_volumes: volumes.Volumes, planner: orders.Planner, deletion: Deletion
    ) -> None:
        self._aws, self._watcher, self._planner, self._deletion = aws, all_volumes.watcher, planner, deletion
        self._times = {"ec2:CreateVolume": StepTimes(), "ec2:CopyVolumes": StepTimes()}
        self._generations: TTLCache[str, int] = TTLCache(4096, 3600, now)
        self._names = KnownNames(aws)

    async def provision(self, order: Order) -> Volume:
        key = volumes.by_name(order.name)
        made = None
        if not self._names.first_sight(order.name) and await self._watcher.look_after_own_changes(key):
            found = await self._settled(order)  # What was found may be deleted, or have a twin.
        else:
            found = []
        if not found:
            try:
                made, found = await self._make(order)
            except Unfinished:
                raise
            except DriverError:
                # After a final code the provisioner forgets the claim, so first rule out an earlier attempt.
                if not (found := await self._settled(order)):
                    if order.source_id:
                        await self._planner.clone_snapshots.remove(order.name)
                    raise
        volume = await self._keep_one(order, found)
        if volume.id != made and (difference := await self._mismatch(order, volume)):
            raise AlreadyExists(f"the name is taken by {volume.id}, which {difference}")
        if orders.CLONED_FROM_TAG in volume.tags:
            await self._planner.clone_snapshots.remove(order.name)
        self._watcher.touch(volumes.by_id(volume.id))
        return volume

    async def _settled(self, order: Order) -> list[Volume]:
        return _ours(order, await self._watcher.look_settled(volumes.by_name(order.name)))

    async def _mismatch(self, order: Order, volume: Volume) -> str | None:
        try:
            return await orders.mismatch(self._aws, order, volume)
        except DriverError as error:
            raise Unavailable(f"{volume.id} has that name, but could not be compared: {error}") from error

    async def _make(self, order: Order) -> tuple[str | None, list[Volume]]:
        """The volume that the call gave, if it gave one, and all that then have the name."""
        action, parameters = await self._planner.plan(order)
        first = self._generations.get(order.name, 1)
        for generation in range(first, first + _TOKENS_PER_CALL):
            if generation > 1:
                self._generations[order.name] = generation
            parameters["ClientToken"] = client_token(order.name, generation)
            try:
                volume = await self._send(order, action, parameters)
            except DriverError as error:
                if error.reason != _MISMATCH:
                    raise
                # One code covers a spent token and a live volume with other parameters. The wording
                # only saves time: unless it speaks of a deleted resource, a settled read decides.
                if "delet" not in str(error).lower() and (found := await self._settled(order)):
                    return None, found
            else:
                if not volume.gone:
                    return volume.id, await self._await_made(order, volume, action, parameters)
        raise Aborted("many earlier volumes had this name; the retry goes on from here")

    async def _send(self, order: Order, action: str, parameters: Reply) -> Volume:
        try:
            reply = await self._aws.call(action, **parameters)
        finally:
            self._watcher.touch(volumes.by_name(order.name))
        return volumes.parse(reply["Volumes"][0] if "Volumes" in reply else reply)

    async def _await_made(self, order: Order, volume: Volume, action: str, parameters: Reply) -> list[Volume]:
        def state(found: list[Volume]) -> str | None:
            return next((each.state for each in found if each.id == volume.id), None)

        def done(found: list[Volume], waited: float) -> bool:
            return state(found) != "creating" if state(found) else waited > SETTLE_SECONDS

        found = await self._watcher.until(
            volumes.by_name(order.name),
            done,
            self._times[action],
            patience=_PATIENCE_SECONDS,
            succeeded=lambda found: volume.state == "creating" and state(found) == "available",
        )
        if state(found) == "creating":
            raise Unavailable(f"{volume.id} is still being created; it will be waited for again")
        if state(found) not in (None, "deleting", "deleted"):
            # The token has found an earlier attempt, whose twin may be younger than this read.
            replayed = volume.state != "creating"
            return (replayed and await self._settled(order)) or _ours(order, found)
        # Unseen or dropped? Replaying the token asks EC2 itself.
        try:
            again = await self._send(order, action, parameters)
        except DriverError as error:
            if error.reason != _MISMATCH:
                raise Unavailable(f"{volume.id} was accepted but does not show yet: {error}") from error
        else:
            if not again.gone:
                raise Unavailable(f"{again.id} was accepted but does not show yet; it will be retried")
        raise _dropped(order, volume)

    async def _keep_one(self, order: Order, found: list[Volume]) -> Volume:
        """Keep the one that a caller can have been given, and delete those that nobody can have."""
        key, ids = volumes.by_name(order.name), {each.id for each in found}
        if not _all_made(found):
            seen = await self._watcher.until(
                key,
                lambda seen, waited: (
                    _all_made(seen) and (ids <= {each.id for each in seen} or waited > SETTLE_SECONDS)
                ),
                self._times["ec2:CreateVolume"],
                patience=_PATIENCE_SECONDS,
            )
            found = _ours(order, seen)
        if len(found) > 1:
            found = _ours(order, await rivals.confirmed(self._aws, self._watcher, key, found))
        if not found or not _all_made(found):
            raise Unavailable(f"{', '.join(sorted(ids))} has not become available; it will be retried")
        kept = min(found, key=lambda each: (not each.attachments, not each.usable, each.created, each.id))
        for volume in found:
            if _is_spare(volume, kept):
                log.warning(
                    "deleting a spare or failed volume", name=order.name, volume=volume.id, state=volume.state
                )
                try:
                    await self._deletion.delete_now(volume.id)
                except DriverError as error:
                    raise Unavailable(
                        f"the {volume.state} spare {volume.id} is not deleted yet: {error}"
                    ) from error
        if not kept.usable:
            raise Unavailable(f"{kept.id} went to the state {kept.state} in EC2; the retry makes another")
        return kept


def _all_made(found: Sequence[Volume]) -> bool:
    return all(each.state != "creating" for each in found)


def _is_spare(volume: Volume, kept: Volume) -> bool:
    """A backup program restores a volume with its tags, so a twin also has the same source."""
    younger = (volume.created, volume.id) > (kept.created, kept.id)
    twin = younger and orders.source_of(volume) == orders.source_of(kept)
    return not volume.attachments and (twin or not volume.usable)


def _ours(order: Order, found: Sequence[Volume]) -> list[Volume]:
    """Leaves out the deleted, and those that say they are another cluster's."""
    cluster = order.parameters.tags.get(tags.CLUSTER_NAME)
    return [
        each
        for each in found
        if not each.gone and (not cluster or each.tags.get(tags.CLUSTER_NAME, cluster) == cluster)
    ]


def _dropped(order: Order, volume: Volume) -> DriverError:
    key = order.parameters.kms_key_id or volume.kms_key_arn
    named = f"KMS key {quoted(key)}" if key else "the account's default KMS key for EBS"
    return FailedPrecondition(
        f"EC2 accepted {volume.id} and then dropped it, as it does when it cannot use {named}: check that "
        f"the key exists and is enabled, and that the driver's role has {kms.USE_ACTIONS} on it"
    )
