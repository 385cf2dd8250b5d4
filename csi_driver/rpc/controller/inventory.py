"""What EC2 holds: where volumes are attached, and how healthy they are."""

from collections.abc import AsyncIterator

from csi_driver import ids
from csi_driver.ebs.status import MISSING
from csi_driver.errors import NotFound
from csi_driver.rpc import requests
from csi_driver.rpc.controller import messages
from csi_driver.rpc.controller.base import Rpcs, Shared
from csi_driver.rpc.controller.paging import Entry, Pager
from csi_driver.rpc.wire import csi_pb2 as csi

_Listed = csi.ListVolumesResponse


class InventoryRpcs(Rpcs):
    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._pager = Pager()
        self._listed_unhealthy: set[ids.VolumeId] = set()

    async def ListVolumes(self, request: csi.ListVolumesRequest) -> csi.ListVolumesResponse:
        async def read() -> AsyncIterator[Entry]:
            async for volume in self._cloud.volumes.all():
                status = _Listed.VolumeStatus(published_node_ids=messages.published_nodes(volume))
                yield (
                    volume.id,
                    _Listed.Entry(volume=messages.volume(volume), status=status).SerializeToString(),
                )

        entries, token = await self._pager.page(request, "volumes", read)
        return _Listed(entries=map(_Listed.Entry.FromString, entries), next_token=token)

    async def ControllerGetVolume(
        self, request: csi.ControllerGetVolumeRequest
    ) -> csi.ControllerGetVolumeResponse:
        requests.require(request, "volume_id")
        volume = await self._cloud.volumes.get(ids.parse_volume_handle(request.volume_id))
        status = csi.ControllerGetVolumeResponse.VolumeStatus(
            published_node_ids=messages.published_nodes(volume)
        )
        return csi.ControllerGetVolumeResponse(volume=messages.volume(volume), status=status)

    async def ControllerGetVolumeHealth(
        self, request: csi.ControllerGetVolumeHealthRequest
    ) -> csi.ControllerGetVolumeHealthResponse:
        requests.require(request, "volume_id")
        health = csi.VolumeHealth()
        if not ids.node_local_device(request.volume_id):  # Each node reports on its own.
            volume_id = ids.parse_volume_handle(request.volume_id)
            try:
                health = self._shared.health.report(volume_id, await self._cloud.status.problems(volume_id))
            except NotFound:  # The specification wants NOT_FOUND; the metric still shows it.
                self._shared.health.report(volume_id, [MISSING])
                raise
        health.volume_id = request.volume_id
        return csi.ControllerGetVolumeHealthResponse(volume_health=health)

    async def ControllerListVolumeHealth(
        self, request: csi.ControllerListVolumeHealthRequest
    ) -> csi.ControllerListVolumeHealthResponse:
        async def read() -> AsyncIterator[Entry]:
            unhealthy = await self._cloud.status.all_problems()
            for volume_id in self._listed_unhealthy - unhealthy.keys():
                self._shared.health.forget(volume_id)
            self._listed_unhealthy = set(unhealthy)
            for volume_id, problems in unhealthy.items():
                yield volume_id, self._shared.health.report(volume_id, problems).SerializeToString()

        entries, token = await self._pager.page(request, "health", read)
        return csi.ControllerListVolumeHealthResponse(
            entries=map(csi.VolumeHealth.FromString, entries), next_token=token
        )
