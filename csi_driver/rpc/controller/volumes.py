"""Creating, deleting and validating volumes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from csi_driver import ids, tags, topology, volume_types
from csi_driver.access import Access
from csi_driver.ebs.orders import Order
from csi_driver.errors import InvalidArgument, NotFound
from csi_driver.parameters import VolumeParameters
from csi_driver.rpc import requests
from csi_driver.rpc.controller import messages
from csi_driver.rpc.controller.base import Rpcs, check_tags, checked_name
from csi_driver.rpc.wire import csi_pb2 as csi


def _segments(topologies: Sequence[csi.Topology]) -> list[Mapping[str, str]]:
    return [dict(each.segments) for each in topologies]


class VolumeRpcs(Rpcs):
    async def CreateVolume(self, request: csi.CreateVolumeRequest) -> csi.CreateVolumeResponse:
        order = self._order(request)
        made = await self._run(
            ("create", order.name), order, lambda: self._cloud.provisioning.provision(order)
        )
        volume = messages.volume(made)
        volume.volume_context.update(order.parameters.volume_context)
        if request.HasField("volume_content_source"):
            volume.content_source.CopyFrom(request.volume_content_source)
        return csi.CreateVolumeResponse(volume=volume)

    async def DeleteVolume(self, request: csi.DeleteVolumeRequest) -> csi.DeleteVolumeResponse:
        requests.require(request, "volume_id")
        with suppress(NotFound):
            volume_id = ids.parse_volume_handle(request.volume_id)
            await self._run(("delete", volume_id), None, lambda: self._cloud.deletion.delete(volume_id))
            self._shared.health.forget(volume_id)
        return csi.DeleteVolumeResponse()

    async def ValidateVolumeCapabilities(
        self, request: csi.ValidateVolumeCapabilitiesRequest
    ) -> csi.ValidateVolumeCapabilitiesResponse:
        requests.require(request, "volume_id", "volume_capabilities")
        node_local = self._shared.node_local_volumes and bool(ids.node_local_device(request.volume_id))
        volume = (
            None if node_local else await self._cloud.volumes.get(ids.parse_volume_handle(request.volume_id))
        )
        reply = csi.ValidateVolumeCapabilitiesResponse()
        try:
            accesses = requests.accesses(request.volume_capabilities, node_local=node_local)
            if volume and not volume.multi_attach and any(access.multi_node for access in accesses):
                raise InvalidArgument(f"{volume.id} does not have Multi-Attach, which ReadWriteMany needs")
        except InvalidArgument as error:
            reply.message = str(error)
        else:
            reply.confirmed.volume_capabilities.extend(request.volume_capabilities)
        return reply

    def _order(self, request: csi.CreateVolumeRequest) -> Order:
        requests.require(request, "name", "volume_capabilities")
        name = checked_name(request.name)
        accesses = requests.accesses(request.volume_capabilities)
        parameters = VolumeParameters.parse(
            name, request.parameters, request.mutable_parameters, self._shared.policy
        )
        check_tags(parameters.tags)
        for access in accesses:
            parameters.check(access)
        preferred = _segments(request.accessibility_requirements.preferred)
        requisite = _segments(request.accessibility_requirements.requisite)
        source, kind = request.volume_content_source, request.volume_content_source.WhichOneof("type")
        if request.HasField("volume_content_source") and kind is None:
            raise InvalidArgument("volume_content_source names neither a snapshot nor a volume")
        required_bytes, limit_bytes = requests.capacity(request.capacity_range)
        order = Order(
            name=name,
            parameters=parameters,
            required_bytes=required_bytes,
            limit_bytes=limit_bytes,
            multi_attach=_needs_multi_attach(accesses, parameters),
            place=topology.choose(preferred, requisite, parameters.tags.get(tags.PVC_NAME, name)),
            allowed=requisite or preferred,
            snapshot_id=ids.parse_snapshot_id(source.snapshot.snapshot_id) if kind == "snapshot" else None,
            source_id=ids.parse_volume_handle(source.volume.volume_id) if kind == "volume" else None,
        )
        if kind is None:  # What needs no cloud to refuse is refused now.
            volume_types.for_create(parameters, order.size_gib())
        return order


def _needs_multi_attach(accesses: Sequence[Access], parameters: VolumeParameters) -> bool:
    needed = any(access.multi_node for access in accesses)
    if needed and not volume_types.supports_multi_attach(parameters.type):
        raise InvalidArgument(
            f"ReadWriteMany needs Multi-Attach, which {parameters.type} lacks; use type io2"
        )
    return needed
