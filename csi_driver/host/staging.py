"""Mounting a volume's filesystem once for the node, and letting go of it."""

from pathlib import Path

from csi_driver.access import DEFAULT_FILESYSTEM, Access
from csi_driver.errors import AlreadyExists, FailedPrecondition
from csi_driver.format_options import FormatOptions
from csi_driver.host import contents, devices, filesystems, mount_points, mounting, read_only_views
from csi_driver.host.claims import Claim, claim, flush, in_use
from csi_driver.host.devices import Device, Wanted
from csi_driver.host.waiting import DeviceMissing, NotYet
from csi_driver.ids import VolumeId
from csi_driver.logs import Log

log = Log(__name__)


def stage(wanted: Wanted, path: Path, access: Access, options: FormatOptions, *, legacy_xfs: bool) -> None:
    device = devices.find(wanted)
    if access.block:
        return
    with claim(device, wanted) as disk:
        if mount := mount_points.live_mount(path):
            if mount.block or mount.device != device.number:
                raise AlreadyExists(f"{path} is already a mount of something else, {mount.source}")
            if not filesystems.satisfies(mount.filesystem, access.filesystem):
                raise AlreadyExists(f"it is staged as {mount.filesystem}, not {access.filesystem}")
            if mount.read_only != access.read_only:
                raise AlreadyExists(f"it is staged {'read-only' if mount.read_only else 'writable'}")
            name = mount.filesystem
        else:
            mount_points.make_folder(path)
            name = _ready_filesystem(disk, wanted.volume, access, options, legacy_xfs)
            flags = (
                *access.mount_flags,
                *filesystems.BY_NAME[name].mount_options,
                *["ro"] * access.read_only,
            )
            mounting.mount(disk, path, access.filesystem or name, flags)
        # A restore or clone may be larger than its source, and Kubernetes sends no expand for that.
        filesystem = filesystems.BY_NAME[name]
        if not access.read_only and filesystem.can_grow(disk):
            filesystem.grow(disk, str(path))


def _ready_filesystem(
    disk: Claim, volume: VolumeId, access: Access, options: FormatOptions, legacy_xfs: bool
) -> str:
    path, busy = disk.device.path, in_use(disk.device)
    found = contents.filesystem_on(disk, volume)
    if found is None:
        if busy:
            raise NotYet(f"{path} has no filesystem, but another program holds it")
        if access.read_only:
            raise FailedPrecondition(f"{path} is blank, and a read-only volume is never formatted")
        name = access.filesystem or DEFAULT_FILESYSTEM
        log.info("formatting", volume=volume, device=path, filesystem=name)
        with contents.marked_as_formatting(disk, volume):
            filesystems.BY_NAME[name].make(disk, options, legacy_xfs=legacy_xfs)
        return name
    if not filesystems.satisfies(found, access.filesystem):
        advice = f"set the PV's fsType to {found}" if found in filesystems.BY_NAME else "use volumeMode Block"
        raise FailedPrecondition(
            f"{path} holds {found}, not {access.filesystem or 'a supported filesystem'}, "
            f"and was left untouched; {advice}"
        )
    contents.erase_mark(disk, volume)
    # A filesystem that is mounted elsewhere is sound, and the kernel shares it; checking it would harm it.
    if not busy:
        filesystems.BY_NAME[found].prepare(disk, read_only=access.read_only)
    return found


def unstage(volume: VolumeId | None, path: Path) -> Device | None:
    """Unmount, and return the volume's device if it is known."""
    if (device := mount_points.clear(path, volume)) or volume is None:
        return device
    try:
        device = devices.find(Wanted(volume))
    except DeviceMissing:
        return None
    read_only_views.remove_unused(device)
    return device


def require_released(device: Device) -> None:
    """A container that started while the volume was mounted may keep a copy of the mount."""
    if in_use(device) and devices.numbered(device.number) == device:
        flush(device)  # unmounting writes nothing out while another mount is left
        raise NotYet(
            f"{device.path} is still in use, so it is not safe to detach; look for a pod that mounts "
            "the kubelet folder or the host's root without mountPropagation: HostToContainer"
        )
