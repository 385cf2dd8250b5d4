"""A claim's volume from creation to deletion, with its attachments and changes."""

import math

from csi_driver.demo.client import capability
from csi_driver.ebs.clone_snapshots import TEMPORARY_TAG
from csi_driver.ebs.snapshots import FINAL_TAG
from csi_driver.resources import GIB
from tests.safety.model.cluster import Work
from tests.support.controller import in_zones

SHARED = capability("block", "MULTI_NODE_MULTI_WRITER")
GIB_AT_FIRST = 16
_NEWS_SECONDS = (
    15  # for which an answer may miss a change made behind the driver's back: lag and slow replies
)


class Claim:
    def __init__(self, cluster, name, request, zones, shared):
        """`request` is CreateVolume's, less name, size and zones. Only a `shared` one is on several nodes."""
        self.cluster, self.cloud, self.name, self.request = cluster, cluster.cloud, name, request
        self.zones, self.shared, self.gib = list(zones), shared, GIB_AT_FIRST
        self.volume_id = None
        self.doomed = self.deleted = self.lost = self.modified = False
        self.attachments = {}
        self.creating, self.deleting, self.growing, self.changing = (Work(cluster) for _ in range(4))
        self._promised_change = None

    @property
    def over(self):
        """The name may be used again."""
        return self.deleted or not (self.volume_id or self.creating.running)

    @property
    def volume(self):
        return self.cloud.volume(self.volume_id) if self.volume_id else None

    def create(self, *, too_large=False):
        async def attempt():
            self.zones.reverse()  # With immediate binding, each retry may prefer another zone.
            answer = await self.cluster.ask(
                "provisioner",
                "CreateVolume",
                name=self.name,
                capacity_range={"required_bytes": (1000 if too_large else self.request_gib) * GIB},
                accessibility_requirements=in_zones(*self.zones),
                **self.request,
            )
            if answer.ok:
                self.cluster.require(not too_large, "a larger volume was returned under a name in use")
                self._created(answer.reply.volume.volume_id)
            elif answer.final:
                self._refused(answer, too_large)
            return answer

        return self.creating.start(attempt)

    @property
    def request_gib(self):
        return 64 if "volume_content_source" in self.request else GIB_AT_FIRST

    def _named(self):
        return self.cluster.living(self.cloud.volumes(name=self.name))

    def _created(self, volume_id):
        require = self.cluster.require
        require(
            self.volume_id in (None, volume_id), f"{self.name} was given {self.volume_id} and {volume_id}"
        )
        self.cluster.receive(volume_id)
        self.volume_id, self.gib = volume_id, max(self.gib, self.request_gib)
        require(self._named() == [volume_id], f"{self.name} has a spare: {self._named()}")
        require(self.volume and self.volume.state in ("available", "in-use"), f"{volume_id} is not usable")

    def _refused(self, answer, too_large):
        if too_large:
            right = (answer.code, self._named()) == ("ALREADY_EXISTS", [self.volume_id])
            self.cluster.require(right, f"{answer} with {self._named()}")
        else:
            left = self._named()
            # An earlier clone with this name may have left one for the sweep, which the run's end checks.
            if "volume" in self.request.get("volume_content_source", ()):
                left += self.cluster.living(self.cloud.snapshots({TEMPORARY_TAG: self.name}))
            self.cluster.require(not left, f"a final code, though {left} exists: {answer}")

    def delete(self):
        async def attempt():
            answer = await self.cluster.ask("provisioner", "DeleteVolume", volume_id=self.volume_id)
            if answer.ok:
                self.cluster.require(not self.cluster.alive(self.volume_id), f"{self.volume_id} still exists")
                self.deleted = True
            return answer

        self.doomed = True
        self.cluster.released.add(self.volume_id)
        return self.deleting.start(attempt)

    def attachment(self, node):
        return self.attachments.setdefault(node, Attachment(self, node))

    def vanish(self):
        self.lost = True
        self.cluster.released.add(self.volume_id)
        self.cloud.remove_volume(self.volume_id)
        for attachment in self.attachments.values():
            attachment.disturb(for_good=True)

    def expand(self, by):
        self.gib = gib = self.gib + by

        async def attempt():
            answer = await self.cluster.ask(
                "resizer",
                "ControllerExpandVolume",
                volume_id=self.volume_id,
                capacity_range={"required_bytes": gib * GIB},
            )
            if answer.ok and self.volume:
                true = gib * GIB <= answer.reply.capacity_bytes <= self.volume.size * GIB
                self.cluster.require(true, f"{self.volume_id} has {self.volume.size} GiB: {answer}")
            return answer

        return self.growing.start(attempt, gib)

    def modify(self, iops, tag):
        async def attempt():
            answer = await self.cluster.ask(
                "resizer",
                "ControllerModifyVolume",
                volume_id=self.volume_id,
                mutable_parameters={"iops": str(iops), "tagSpecification_1": f"tier={tag}"},
            )
            if answer.ok:
                self._check_change((iops, tag))
                if self.changing.alone:
                    self._promised_change = (iops, tag)
            return answer

        self._promised_change, self.modified = None, True
        return self.changing.start(attempt, (iops, tag))

    def _check_change(self, promised):
        if volume := self.volume:
            held = (volume.iops, volume.tags.get("tier"))
            self.cluster.require(held == promised, f"{volume.id} has {held}, not {promised}")

    def check(self):
        for attachment in self.attachments.values():
            attachment.check()
        if self._promised_change:
            self._check_change(self._promised_change)
        if (volume := self.volume) and not self.shared:
            ours = [each for each in volume.attachments if each.instance_id in self.attachments]
            self.cluster.require(len(ours) <= 1, f"the filesystem on {volume.id} is on two nodes")
        keeps_last = "snapshotBeforeDelete" in self.request["parameters"]
        if keeps_last and self.volume_id in self.cluster.given and not self.cluster.alive(self.volume_id):
            kept = [each for each in self.cloud.snapshots({FINAL_TAG: self.volume_id}) if each.completed]
            self.cluster.require(kept or self.lost, f"{self.volume_id} went without a final snapshot")


class Attachment:
    def __init__(self, claim, node):
        self.claim, self.cluster, self.node = claim, claim.cluster, node
        self._work = Work(claim.cluster)
        self._promised = None  # a list of the devices that the last answer said there are
        self._disturbed_at = -math.inf

    def _held(self):
        return self.claim.cloud.attachments(self.claim.volume_id, self.node)

    def disturb(self, *, for_good=False):
        self._promised = None
        self._disturbed_at = math.inf if for_good else max(self._disturbed_at, self.claim.cloud.now())

    def publish(self):
        async def attempt():
            answer = await self._ask(
                "ControllerPublishVolume", volume_capability=SHARED if self.claim.shared else capability()
            )
            if self._disturbed_at < answer.started - _NEWS_SECONDS:
                if answer.ok:
                    self._promise([answer.reply.publish_context["devicePath"]])
                elif answer.final:
                    self.cluster.require(not self._held(), f"a final code, with {self._held()}: {answer}")
            return answer

        self._promised = None
        return self._work.start(attempt, "attached")

    def unpublish(self):
        async def attempt():
            if (answer := await self._ask("ControllerUnpublishVolume")).ok:
                self._promise([])
            return answer

        self._promised = None
        return self._work.start(attempt, "detached")

    def _ask(self, method, **fields):
        return self.cluster.ask(
            "attacher", method, volume_id=self.claim.volume_id, node_id=self.node, **fields
        )

    def _promise(self, devices):
        """What an OK said is true now, and stays true until somebody asks for something else."""
        self._promised = devices
        self.check()
        if not self._work.alone:
            self._promised = None

    def check(self):
        if self._promised is not None:
            held = [(each.device, each.state) for each in self._held()]
            self.cluster.require(
                held == [(device, "attached") for device in self._promised],
                f"{self.claim.volume_id} on {self.node} is {held}, but the answer was {self._promised}",
            )
