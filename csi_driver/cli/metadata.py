"""Learns which instance this is, from the sources that --metadata-sources lists."""

import argparse
import asyncio
import os

from csi_driver.errors import DriverError, FailedPrecondition, Unavailable
from csi_driver.host import imds
from csi_driver.instance_metadata import InstanceMetadata
from csi_driver.kube import node_metadata
from csi_driver.kube.node_api import NodeApi
from csi_driver.logs import Log
from csi_driver.operations import Operations

log = Log(__name__)


class MetadataSources:
    def __init__(self, flags: argparse.Namespace) -> None:
        self._sources: tuple[str, ...] = flags.metadata_sources
        self._kubeconfig: str | None = flags.kubeconfig
        self._reads = Operations(outlive_callers=True)
        self.latest: InstanceMetadata | None = None

    async def read(self) -> InstanceMetadata:
        """Fresh if it can be had, and else the last answer."""
        return await self._reads.run(None, None, lambda: asyncio.to_thread(self._read))

    def _read(self) -> InstanceMetadata:
        if os.environ.get("CSI_NODE_NAME", "").strip().startswith("hyperpod-"):
            raise FailedPrecondition("this is a SageMaker HyperPod node, which ebs-csi does not support")
        failures = []
        for index, source in enumerate(self._sources):
            try:
                found = self._from(source, patient=self.latest is None)
            except DriverError as error:
                failures.append(f"{source}: {error}")
                continue
            if self.latest is None:
                log.info("read the instance's metadata", source=source, passed_over="; ".join(failures))
            # Later sources know less. Falling back to one would make the attach limit jump about.
            self._sources, self.latest = self._sources[: index + 1], found
            return found
        if self.latest is None:
            raise Unavailable(f"cannot tell which instance this is. {'. '.join(failures)}")
        log.warning("keeping the instance's last known metadata", error="; ".join(failures))
        return self.latest

    def _from(self, source: str, *, patient: bool) -> InstanceMetadata:
        if source == "imds":
            return imds.read(patient=patient)
        return node_metadata.read(NodeApi(self._kubeconfig), labelled=source != "kubernetes", patient=patient)


async def instance_metadata(flags: argparse.Namespace) -> InstanceMetadata:
    return await MetadataSources(flags).read()
