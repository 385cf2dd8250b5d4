"""Instance metadata as a Node object tells it, for pods that cannot reach the metadata service."""

import time

from csi_driver import DRIVER_NAME
from csi_driver.errors import FailedPrecondition, NotFound, Unavailable, quoted
from csi_driver.ids import InstanceId, parse_node_id
from csi_driver.instance_metadata import InstanceMetadata
from csi_driver.kube.node_api import NodeApi, Object

ENI_LABEL = f"{DRIVER_NAME}/enis-count"
VOLUMES_LABEL = f"{DRIVER_NAME}/non-csi-ebs-volumes-count"
_LABELER_SECONDS = 5


def instance_of(provider_id: str | None) -> InstanceId | None:
    """None for a Node that is not a plain EC2 instance: Fargate, HyperPod or another cloud's."""
    try:
        return parse_node_id(provider_id or "")
    except NotFound:
        return None


def _metadata(node: Object, *, labelled: bool) -> InstanceMetadata:
    name, labels = node["metadata"]["name"], node["metadata"].get("labels") or {}

    def label(key: str) -> str:
        if not labels.get(key):
            raise Unavailable(f"Node {name} has no label {key}")
        return str(labels[key])

    def count(key: str) -> int:
        if not (text := label(key)).isdecimal():
            raise FailedPrecondition(f"the label {key} of Node {name} is {quoted(text)}, not a count")
        return int(text)

    provider_id = node.get("spec", {}).get("providerID", "")
    if (instance_id := instance_of(provider_id)) is None:
        raise FailedPrecondition(
            f"the providerID of Node {name} is {quoted(provider_id)}, not an EC2 instance"
        )
    return InstanceMetadata(
        instance_id=instance_id,
        instance_type=label("node.kubernetes.io/instance-type"),
        region=label("topology.kubernetes.io/region"),
        zone=label("topology.kubernetes.io/zone"),
        eni_count=max(1, count(ENI_LABEL)) if labelled else 1,
        other_volumes=count(VOLUMES_LABEL) if labelled else 0,
    )


def read(api: NodeApi, *, labelled: bool, patient: bool) -> InstanceMetadata:
    """A patient read gives the labeler a moment to reach a new Node."""
    for _ in range(_LABELER_SECONDS if labelled and patient else 0):
        node = api.node()
        if {ENI_LABEL, VOLUMES_LABEL} <= set(node["metadata"].get("labels") or ()):
            return _metadata(node, labelled=True)
        time.sleep(1)
    return _metadata(api.node(), labelled=labelled)
