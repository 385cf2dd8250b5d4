"""Detaching a volume from one instance. Never forced: that would lose unflushed writes."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from csi_driver.ebs import volumes
from csi_driver.ebs.aws import Aws
from csi_driver.ebs.clock import SETTLE_SECONDS, now
from csi_driver.ebs.instances import Instances
from csi_driver.ebs.step_times import StepTimes
from csi_driver.errors import DriverError, FailedPrecondition, NotFound, Unavailable
from csi_driver.ids import InstanceId, VolumeId
from csi_driver.metrics import DETACH_PENDING
from csi_driver.resources import Attachment, Volume

_COUNT_FROM_SECONDS = 60
_BUSY_PATIENCE_SECONDS = 30
_PATIENCE_SECONDS = 300
_NOT_ATTACHED = ("IncorrectState", "InvalidAttachment.NotFound")


@dataclass(slots=True)
class _Pending:
    """The metric of a slow detach, which outlives the calls that wait for it."""

    labels: tuple[str, str]
    since: float = field(default_factory=now)
    counted: float = 0.0
    states: set[str] = field(default_factory=set)

    def count(self, state: str) -> None:
        if (seconds := now() - self.since) > _COUNT_FROM_SECONDS:
            DETACH_PENDING.labels(*self.labels, state).inc(seconds - self.counted)
            self.counted = seconds
            self.states.add(state)

    def end(self) -> None:
        for state in self.states:
            DETACH_PENDING.remove(*self.labels, state)


class Detachments:
    def __init__(self, aws: Aws, all_volumes: volumes.Volumes, instances: Instances) -> None:
        self._aws, self._volumes, self._instances = aws, all_volumes, instances
        self._times = StepTimes()
        self._pending: LRUCache[tuple[str, str], _Pending] = LRUCache(4096)

    async def detach(self, volume_id: VolumeId, instance_id: InstanceId) -> None:
        pair, accepted = (volume_id, instance_id), False
        while attachment := await self._send(volume_id, instance_id, accepted):
            began_now, accepted = pair not in self._pending, True
            pending = self._pending.setdefault(pair, _Pending(pair))
            if await self._completes(volume_id, instance_id, attachment, pending, began_now):
                break
        if pair in self._pending:
            self._pending.pop(pair).end()
        self._instances.note_detached(instance_id, volume_id)

    async def _send(self, volume_id: VolumeId, instance_id: InstanceId, accepted: bool) -> Attachment | None:
        """The attachment that is now on its way out, or None if there is none."""
        try:
            reply = await self._aws.call("ec2:DetachVolume", VolumeId=volume_id, InstanceId=instance_id)
        except NotFound:
            return None
        except DriverError as error:
            if not (accepted and error.reason in _NOT_ATTACHED):
                await self._check_detached(volume_id, instance_id, error)
            return None
        return volumes.parse_attachment(reply)

    async def _check_detached(
        self, volume_id: VolumeId, instance_id: InstanceId, refusal: DriverError
    ) -> None:
        """No refusal is proof: a root gets IncorrectState too, and a dead replica's attach may yet land."""
        if (instance := await self._instances.look(instance_id)) is None:
            return
        volume = await self._volumes.look_settled(volume_id)
        if volume is None or (attachment := volume.attachment_to(instance_id)) is None:
            return
        if refusal.reason not in _NOT_ATTACHED:
            raise refusal
        if attachment.device == instance.root_device:
            raise FailedPrecondition(f"it is the root disk of {instance_id}; stop the instance to detach it")
        raise Unavailable(f"it is {attachment.state} after all, and the retry detaches it: {refusal}")

    async def _completes(
        self,
        volume_id: VolumeId,
        instance_id: InstanceId,
        attachment: Attachment,
        pending: _Pending,
        began_now: bool,
    ) -> bool:
        """False if the read that shows it gone could be from before it was attached: then ask EC2 again."""
        age, last_read = self._aws.age(attachment.since), 0.0

        def left(found: list[Volume]) -> Attachment | None:
            return found[0].attachment_to(instance_id) if found else None

        def done(found: list[Volume], waited: float) -> bool:
            nonlocal last_read
            last_read = waited
            if (still := left(found)) is None:
                return True
            pending.count(still.state)
            # Attached although the detach has had time to show: somebody attached it again.
            limit = {"busy": _BUSY_PATIENCE_SECONDS, "detaching": _PATIENCE_SECONDS}.get(
                still.state, SETTLE_SECONDS
            )
            return waited > limit

        found = await self._volumes.watcher.until(
            volumes.by_id(volume_id),
            done,
            self._times,
            patience=_PATIENCE_SECONDS,
            alias=self._volumes.alias(volume_id),
            succeeded=(lambda found: left(found) is None) if began_now else None,
        )
        if (still := left(found)) is None:
            return age + last_read >= SETTLE_SECONDS
        if await self._instances.look(instance_id) is None:
            return True
        raise Unavailable(
            f"the attachment to {instance_id} is still {still.state} after {now() - pending.since:.0f} s. "
            "The instance has not let go of the disk: unmount it there, or stop the instance. "
            "The driver never forces a detach, which could lose writes"
        )
