"""Keeps the node plugin alive on a draining node until the volumes have been unmounted and detached."""

import asyncio

from lightkube import AsyncClient
from lightkube.resources.core_v1 import Node
from lightkube.resources.storage_v1 import VolumeAttachment

from csi_driver.errors import NotFound, Unavailable
from csi_driver.kube.client import translated
from csi_driver.logs import Log

log = Log(__name__)

_DRAIN_TAINTS = {
    "node.kubernetes.io/unschedulable",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
}
_RETRY_SECONDS = 1


async def is_draining(client: AsyncClient, node_name: str) -> bool:
    try:
        with translated(client.config.cluster.server):
            spec = (await client.get(Node, node_name)).spec
    except NotFound:
        return True
    return bool(
        spec and (spec.unschedulable or any(taint.key in _DRAIN_TAINTS for taint in spec.taints or ()))
    )


async def wait_for_detachment(client: AsyncClient, node_name: str, driver_name: str) -> None:
    """Unbounded: kubelet ends the hook when the pod's grace period does."""
    while True:
        try:
            with translated(client.config.cluster.server):
                await _until_none_left(client, node_name, driver_name)
                return
        except Unavailable as error:
            log.warning("cannot follow the volume attachments", error=error)
            await asyncio.sleep(_RETRY_SECONDS)


async def _until_none_left(client: AsyncClient, node_name: str, driver_name: str) -> None:
    left: set[str | None] = set()

    def note(attachment: VolumeAttachment, *, deleted: bool = False) -> None:
        # Another driver's volumes do not need this plugin.
        if attachment.metadata and (attachment.spec.nodeName, attachment.spec.attacher) == (
            node_name,
            driver_name,
        ):
            (left.discard if deleted else left.add)(attachment.metadata.name)

    listing = client.list(VolumeAttachment, chunk_size=500)
    async for attachment in listing:
        note(attachment)
    if not left:
        return
    log.info("waiting for volumes to detach", node=node_name, attachments=len(left))
    async for event, attachment in client.watch(VolumeAttachment, resource_version=listing.resourceVersion):
        note(attachment, deleted=event == "DELETED")
        if not left:
            return
