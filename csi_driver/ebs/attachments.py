"""Attaching a volume to an instance.

AttachVolume goes first, because EC2 judges it on the true state while reads trail. Only when EC2
refuses, or the attachment does not complete, does a settled read decide what to do next.
"""

import asyncio

from csi_driver.ebs import volumes
from csi_driver.ebs.aws import Aws
from csi_driver.ebs.clock import SETTLE_SECONDS
from csi_driver.ebs.detachments import Detachments
from csi_driver.ebs.instances import Instances, Slots
from csi_driver.ebs.step_times import StepTimes
from csi_driver.errors import (
    Aborted,
    DriverError,
    FailedPrecondition,
    NotFound,
    ResourceExhausted,
    Unavailable,
)
from csi_driver.ids import InstanceId, VolumeId
from csi_driver.logs import Log
from csi_driver.resources import Attachment, Volume

log = Log(__name__)

_STUCK_SECONDS = 90
_ROUNDS = 5
_NAMES_TO_TRY = 10
_TIMESTAMP_ROUNDING_SECONDS = 1.5


class Attachments:
    def __init__(
        self, aws: Aws, all_volumes: volumes.Volumes, instances: Instances, detachments: Detachments
    ) -> None:
        self._aws, self._volumes, self._instances, self._detachments = (
            aws,
            all_volumes,
            instances,
            detachments,
        )
        self._times = StepTimes()
        self._checked_by_us: set[VolumeId] = set()

    async def attach(self, volume_id: VolumeId, instance_id: InstanceId, *, shared: bool) -> str:
        """Return the device name once the volume is attached. Only a `shared` one may be elsewhere too."""
        slots, traits = await asyncio.gather(
            self._instances.slots(instance_id), self._volumes.traits(volume_id)
        )
        if traits is None:
            volumes.required(volume_id, None)
        if shared or not (traits and traits.multi_attach):
            return await self._attach(
                volume_id, slots, shared, volume_id not in slots.instance.volumes.values()
            )
        # EC2 would let a Multi-Attach volume's filesystem be mounted on a second node, so we look
        # first, for one node at a time.
        if volume_id in self._checked_by_us:
            raise Aborted("it is being attached to another node; this one will be retried")
        self._checked_by_us.add(volume_id)
        try:
            return await self._attach(volume_id, slots, shared, send=False)
        finally:
            self._checked_by_us.remove(volume_id)

    async def _attach(self, volume_id: VolumeId, slots: Slots, shared: bool, send: bool) -> str:
        instance_id = slots.instance.id
        for _ in range(_ROUNDS):
            failure: DriverError | None = None
            if send:
                try:
                    attachment = await self._send(volume_id, slots)
                except DriverError as error:
                    failure = error
                else:
                    if await self._completes(volume_id, attachment, began_now=True):
                        return attachment.device
                    failure = Unavailable(
                        f"EC2 accepted the attach to {instance_id} and then dropped it; check that the "
                        "instance is running and that the volume's KMS key is enabled and may be used"
                    )
            volume = volumes.required(volume_id, await self._volumes.look_settled(volume_id))
            ours = volume.attachment_to(instance_id)
            if ours is None:
                slots = await self._instances.slots(instance_id, refresh=True)
                self._check_free(volume, shared)
                # Refused for a state that has passed since, it is worth another try.
                if failure and failure.reason not in ("VolumeInUse", "InvalidVolume.NotFound"):
                    raise failure
                send = True
            elif ours.state == "attached":
                return ours.device
            elif ours.state == "attaching" and self._aws.age(ours.since) < _STUCK_SECONDS:
                if await self._completes(volume_id, ours, began_now=False):
                    return ours.device
                send = False
            else:
                log.warning("clearing an attachment", volume=volume_id, device=ours.device, state=ours.state)
                try:
                    await self._detachments.detach(volume_id, instance_id)
                except DriverError as error:
                    raise Unavailable(f"an attachment that is {ours.state} is in the way: {error}") from error
                slots.stuck_name = ours.device
                send = True
        raise Unavailable(f"the attachment to {instance_id} keeps changing or sticking; it will be retried")

    async def find_node_local(self, device: str, instance_id: InstanceId) -> VolumeId:
        instance = await self._instances.get(instance_id)
        if device == instance.root_device:
            raise FailedPrecondition(f"{device} is the root disk of {instance_id}; name a data disk")
        if device not in instance.volumes:
            raise NotFound(f"{instance_id} has no volume at {device}; add one to its launch template")
        return instance.volumes[device]

    async def _send(self, volume_id: VolumeId, slots: Slots) -> Attachment:
        instance_id = slots.instance.id
        for _ in range(_NAMES_TO_TRY):
            try:
                with slots.reserve() as (device, card):
                    reply = await self._aws.call(
                        "ec2:AttachVolume",
                        VolumeId=volume_id,
                        InstanceId=instance_id,
                        Device=device,
                        EbsCardIndex=card,
                    )
                    slots.add(volume_id, device, card)
                    return volumes.parse_attachment(reply)
            except DriverError as error:
                # A taken name has no code of its own. It may be an AMI's, which no read shows.
                name_taken = error.reason == "InvalidParameterValue" and "already in use" in str(error)
                cache_full = isinstance(error, ResourceExhausted) and not error.reason
                if not (name_taken or cache_full):
                    raise
                slots = await self._instances.slots(instance_id, refresh=True)
        raise ResourceExhausted(f"no free device name was found on {instance_id}; move pods to other nodes")

    async def _completes(self, volume_id: VolumeId, attachment: Attachment, *, began_now: bool) -> bool:
        def state(found: list[Volume]) -> str | None:
            """This attachment's, and never that of an earlier one that a stale read still shows."""
            for each in found[0].attachments if found else ():
                same = (each.instance_id, each.device) == (attachment.instance_id, attachment.device)
                if same and (attachment.since - each.since).total_seconds() < _TIMESTAMP_ROUNDING_SECONDS:
                    return each.state
            return None

        def attached(found: list[Volume]) -> bool:
            return state(found) == "attached"

        return attached(
            await self._volumes.watcher.until(
                volumes.by_id(volume_id),
                lambda found, waited: (
                    attached(found) or (state(found) != "attaching" and waited > SETTLE_SECONDS)
                ),
                self._times,
                patience=_STUCK_SECONDS - (0 if began_now else self._aws.age(attachment.since)),
                alias=self._volumes.alias(volume_id),
                succeeded=attached if began_now else None,
            )
        )

    @staticmethod
    def _check_free(volume: Volume, shared: bool) -> None:
        if not volume.attachments or (volume.multi_attach and shared):
            return
        if all(each.state == "detaching" for each in volume.attachments):
            raise Unavailable(f"volume {volume.id} is still detaching from {volume.holders}")
        raise FailedPrecondition(
            f"volume {volume.id} is attached to {volume.holders}; stop the pod that uses it there"
        )
