"""Puts the controller's services on the server, and says what they can do."""

from csi_driver.rpc.controller.base import Shared
from csi_driver.rpc.controller.changes import ChangeRpcs
from csi_driver.rpc.controller.groups import GroupRpcs
from csi_driver.rpc.controller.inventory import InventoryRpcs
from csi_driver.rpc.controller.publishing import PublishingRpcs
from csi_driver.rpc.controller.snapshot_metadata import SnapshotMetadataRpcs
from csi_driver.rpc.controller.snapshots import SnapshotRpcs
from csi_driver.rpc.controller.volumes import VolumeRpcs
from csi_driver.rpc.server import Server
from csi_driver.rpc.wire import csi_pb2 as csi
from csi_driver.rpc.wire import modify_pb2

_Rpc = csi.ControllerServiceCapability.RPC
_CAPABILITIES = (
    _Rpc.CREATE_DELETE_VOLUME,
    _Rpc.CLONE_VOLUME,
    _Rpc.PUBLISH_UNPUBLISH_VOLUME,
    _Rpc.SINGLE_NODE_MULTI_WRITER,
    _Rpc.EXPAND_VOLUME,
    _Rpc.MODIFY_VOLUME,
    _Rpc.CREATE_DELETE_SNAPSHOT,
    _Rpc.GET_SNAPSHOT,
    _Rpc.LIST_SNAPSHOTS,
    _Rpc.GET_VOLUME,
    _Rpc.LIST_VOLUMES,
    _Rpc.LIST_VOLUMES_PUBLISHED_NODES,
    _Rpc.GET_VOLUME_HEALTH,
    _Rpc.LIST_VOLUME_HEALTH,
)


class _Capabilities:
    async def ControllerGetCapabilities(
        self, _: csi.ControllerGetCapabilitiesRequest
    ) -> csi.ControllerGetCapabilitiesResponse:
        return csi.ControllerGetCapabilitiesResponse(
            capabilities=[csi.ControllerServiceCapability(rpc=_Rpc(type=each)) for each in _CAPABILITIES]
        )


def add_to(server: Server, shared: Shared) -> None:
    services, changes = csi.DESCRIPTOR.services_by_name, ChangeRpcs(shared)
    parts = (part(shared) for part in (VolumeRpcs, PublishingRpcs, SnapshotRpcs, InventoryRpcs))
    server.add(services["Controller"], _Capabilities(), changes, *parts)
    server.add(services["GroupController"], GroupRpcs(shared))
    server.add(services["SnapshotMetadata"], SnapshotMetadataRpcs(shared))
    server.add(modify_pb2.DESCRIPTOR.services_by_name["Modify"], changes)
