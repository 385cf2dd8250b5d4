"""Labels each Node with what takes up its attachment slots, for node plugins that cannot use IMDS.

Replicas need no leader: they derive the same labels from the same facts, and write only what differs.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from lightkube import AsyncClient
from lightkube.resources.core_v1 import Node, PersistentVolume

from csi_driver.errors import DriverError, InvalidArgument, NotFound
from csi_driver.ids import InstanceId, VolumeId, parse_volume_handle
from csi_driver.kube.client import translated
from csi_driver.kube.node_metadata import ENI_LABEL, VOLUMES_LABEL, instance_of
from csi_driver.logs import Log

log = Log(__name__)

_REFRESH_SECONDS = 3600
_GATHER_SECONDS = 0.5  # nodes arrive in groups, and one round serves them all
_UNKNOWN_SECONDS = 30
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0


@dataclass(frozen=True, slots=True)
class Slots:
    eni_count: int
    data_volumes: Collection[VolumeId]  # all but the root


Describe = Callable[[Sequence[InstanceId]], Awaitable[Mapping[InstanceId, Slots]]]


class Labeler:
    def __init__(self, client: AsyncClient, describe: Describe, driver_name: str) -> None:
        self._client, self._describe, self._driver_name = client, describe, driver_name
        self._nodes: dict[str, tuple[InstanceId, dict[str, str]]] = {}
        self._due: set[str] = set()
        self._wake = asyncio.Event()

    async def run(self) -> None:
        await asyncio.gather(self._forever(self._follow_nodes), self._forever(self._label_due_nodes))

    async def _forever(self, step: Callable[[], Awaitable[None]]) -> None:
        pause = _FIRST_PAUSE
        while True:
            try:
                with translated(self._client.config.cluster.server):
                    await step()
                pause = _FIRST_PAUSE
            except DriverError as error:
                log.warning("cannot label nodes; will try again", error=error)
                await asyncio.sleep(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)

    async def _follow_nodes(self) -> None:
        """A watch begins with every Node, so starting one each hour refreshes them all."""
        self._nodes.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_REFRESH_SECONDS):
                async for event, node in self._client.watch(Node, resource_version="0"):
                    self._note(node, deleted=event == "DELETED")

    def _note(self, node: Node, *, deleted: bool) -> None:
        if not (node.metadata and node.metadata.name and node.spec):
            return
        name, known = node.metadata.name, self._nodes.pop(node.metadata.name, None)
        with suppress(InvalidArgument):
            # The providerID can come some time after the Node.
            if not deleted and (instance_id := instance_of(node.spec.providerID)):
                labels = node.metadata.labels or {}
                self._nodes[name] = (
                    instance_id,
                    {key: labels.get(key, "") for key in (ENI_LABEL, VOLUMES_LABEL)},
                )
                if known is None:
                    self._schedule(name)

    def _schedule(self, name: str) -> None:
        self._due.add(name)
        self._wake.set()

    async def _label_due_nodes(self) -> None:
        if not self._due:
            self._wake.clear()
            await self._wake.wait()
        await asyncio.sleep(_GATHER_SECONDS)
        self._due &= self._nodes.keys()
        due = {name: self._nodes[name] for name in self._due}
        if not due:
            return
        slots = await self._describe([instance_id for instance_id, _ in due.values()])
        # Listed second, so that a volume made and attached meanwhile is not taken for a stranger's.
        ours = (
            await self._persistent_volumes() if any(each.data_volumes for each in slots.values()) else set()
        )
        for name, (instance_id, labels) in due.items():
            if found := slots.get(instance_id):
                others = len(set(found.data_volumes) - ours)
                wanted = {ENI_LABEL: str(found.eni_count), VOLUMES_LABEL: str(others)}
                if wanted != labels:
                    with suppress(NotFound), translated(self._client.config.cluster.server):
                        await self._client.patch(Node, name, {"metadata": {"labels": wanted}})
                        log.info("labelled", node=name, enis=found.eni_count, other_volumes=others)
            else:
                # EC2's reads lag behind a new instance. Other Nodes must not wait for this one.
                log.warning("EC2 does not show the Node's instance", node=name, instance=instance_id)
                asyncio.get_running_loop().call_later(_UNKNOWN_SECONDS, self._schedule, name)
            self._due.discard(name)

    async def _persistent_volumes(self) -> set[VolumeId]:
        volumes = set()
        async for each in self._client.list(PersistentVolume, chunk_size=500):
            with suppress(NotFound, InvalidArgument):
                if each.spec and each.spec.csi and each.spec.csi.driver == self._driver_name:
                    volumes.add(parse_volume_handle(each.spec.csi.volumeHandle))
                elif each.spec and each.spec.awsElasticBlockStore:
                    volumes.add(parse_volume_handle(each.spec.awsElasticBlockStore.volumeID))
        return volumes
