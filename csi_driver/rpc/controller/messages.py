"""Our types as CSI's messages."""

from csi_driver import topology
from csi_driver.ebs.snapshots import GROUP_TAG
from csi_driver.resources import GIB, Snapshot, Volume
from csi_driver.rpc.wire import csi_pb2 as csi


def volume(source: Volume) -> csi.Volume:
    return csi.Volume(
        volume_id=source.id,
        capacity_bytes=source.size_gib * GIB,
        accessible_topology=[
            csi.Topology(segments=topology.volume_segments(source.zone, source.outpost_arn))
        ],
    )


def published_nodes(source: Volume) -> list[str]:
    return [each.instance_id for each in source.attachments if each.instance_id and each.state == "attached"]


def snapshot(source: Snapshot) -> csi.Snapshot:
    message = csi.Snapshot(
        snapshot_id=source.id,
        source_volume_id=source.volume_id,
        size_bytes=source.size_gib * GIB,
        ready_to_use=source.ready,
        group_snapshot_id=source.tags.get(GROUP_TAG, ""),
    )
    message.creation_time.FromDatetime(source.created)
    return message
