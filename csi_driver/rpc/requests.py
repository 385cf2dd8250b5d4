"""Checks on the parts of a request that the controller and the node both receive."""

from collections.abc import Iterable

from google.protobuf.message import Message

from csi_driver.access import FILESYSTEMS, Access
from csi_driver.errors import InvalidArgument, quoted
from csi_driver.rpc.wire import csi_pb2 as csi

_Mode = csi.VolumeCapability.AccessMode
_SUPPORTED_MODES = (
    _Mode.SINGLE_NODE_WRITER,
    _Mode.SINGLE_NODE_SINGLE_WRITER,
    _Mode.SINGLE_NODE_MULTI_WRITER,
    _Mode.SINGLE_NODE_READER_ONLY,
    _Mode.MULTI_NODE_MULTI_WRITER,
)


def require(request: Message, *fields: str) -> None:
    present = {
        field.name for field, value in request.ListFields() if not isinstance(value, str) or value.strip()
    }
    for field in fields:
        if field not in present:
            raise InvalidArgument(f"{field} is required")


def capacity(wanted: csi.CapacityRange) -> tuple[int, int]:
    """The least and the most bytes asked for; 0 leaves that end open."""
    if wanted.required_bytes < 0 or wanted.limit_bytes < 0:
        raise InvalidArgument("capacity_range must not be negative")
    if 0 < wanted.limit_bytes < wanted.required_bytes:
        raise InvalidArgument("capacity_range has limit_bytes below required_bytes")
    return wanted.required_bytes, wanted.limit_bytes


def access(capability: csi.VolumeCapability, *, node_local: bool = False) -> Access:
    """A node-local handle stands for another disk on each node, so many nodes may mount it."""
    kind, mode = capability.WhichOneof("access_type"), capability.access_mode.mode
    if kind is None:
        raise InvalidArgument("the volume capability must be block or mount")
    if mode not in _SUPPORTED_MODES:
        name = _Mode.Mode.Name(mode) if mode in _Mode.Mode.values() else mode
        raise InvalidArgument(
            f"access mode {name} is not supported: use ReadWriteOnce, ReadWriteOncePod, "
            "or ReadWriteMany with volumeMode Block"
        )
    multi_node = mode == _Mode.MULTI_NODE_MULTI_WRITER
    if multi_node and kind == "mount" and not node_local:
        raise InvalidArgument(
            "ReadWriteMany needs volumeMode Block: a filesystem mounted on two nodes would be corrupted"
        )
    filesystem = capability.mount.fs_type.strip().lower()
    if filesystem and filesystem not in FILESYSTEMS:
        hint = " (Windows nodes are not supported)" if filesystem == "ntfs" else ""
        raise InvalidArgument(f"filesystem {quoted(filesystem)} is not one of {', '.join(FILESYSTEMS)}{hint}")
    return Access(
        block=kind == "block",
        filesystem=filesystem or None,
        mount_flags=tuple(capability.mount.mount_flags),
        multi_node=multi_node,
        single_writer=mode == _Mode.SINGLE_NODE_SINGLE_WRITER,
        read_only=mode == _Mode.SINGLE_NODE_READER_ONLY,
    )


def accesses(capabilities: Iterable[csi.VolumeCapability], *, node_local: bool = False) -> list[Access]:
    return [access(capability, node_local=node_local) for capability in capabilities]
