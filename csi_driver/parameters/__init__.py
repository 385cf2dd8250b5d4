"""The parameters of StorageClasses, VolumeAttributesClasses and VolumeSnapshotClasses, checked."""

from csi_driver.parameters.modification import Modification
from csi_driver.parameters.snapshot import Lock, SnapshotParameters
from csi_driver.parameters.volume import VolumeParameters, blocks_attach

__all__ = ["Lock", "Modification", "SnapshotParameters", "VolumeParameters", "blocks_attach"]
