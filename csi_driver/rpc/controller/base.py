"""What the controller's RPCs work with."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from csi_driver.ebs.cloud import Cloud
from csi_driver.errors import InvalidArgument, quoted
from csi_driver.operations import Operations
from csi_driver.rpc.health import HealthReports
from csi_driver.tags import TagPolicy

MAX_NAME_CHARACTERS = 512


@dataclass(frozen=True)
class Shared:
    cloud: Cloud
    policy: TagPolicy
    node_local_volumes: bool
    operations: Operations = field(default_factory=lambda: Operations(outlive_callers=False))
    health: HealthReports = field(default_factory=HealthReports)


class Rpcs:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._cloud = shared.cloud
        self._run = shared.operations.run


def checked_name(text: str) -> str:
    name = text.strip()
    if len(name) > MAX_NAME_CHARACTERS:
        raise InvalidArgument(f"the name has {len(name)} characters; the limit is {MAX_NAME_CHARACTERS}")
    if not name.isprintable():
        raise InvalidArgument(f"the name {quoted(name)} holds a control character")
    return name


def check_tags(tags: Mapping[str, str]) -> None:
    """EC2 answers in XML, which cannot carry these. Its own refusal would come after other changes."""
    for key, value in tags.items():
        if re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", key + value):
            raise InvalidArgument(f"tag {quoted(key)} holds a control character")
