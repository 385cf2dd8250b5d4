"""Rewrites csi_driver/host/attach_limits.txt from the DescribeInstanceTypes data that moto ships.

To learn of new instance types, upgrade moto and run this.
"""

import textwrap
from collections import defaultdict
from typing import Any

from moto.ec2.models.instance_types import INSTANCE_TYPES

from csi_driver.host.attach_limits import DATA

XEN_SLOTS = 39  # AWS supports up to 40 volumes on Xen, and network interfaces take none of them


def slots(name: str, facts: dict[str, Any]) -> tuple[int, str]:
    if facts.get("Hypervisor") == "xen":
        return XEN_SLOTS, "dedicated"
    ebs = facts["EbsInfo"]
    # EC2 has called some sized metal types shared, though each has a limit for volumes alone.
    return ebs["MaximumEbsAttachments"], "dedicated" if ".metal-" in name else ebs["AttachmentLimitType"]


def render() -> str:
    groups = defaultdict(list)
    for name, facts in sorted(INSTANCE_TYPES.items()):
        groups[slots(name, facts)].append(name)
    rows = [
        f"{count} {kind} {names}\n"
        for (count, kind), group in sorted(groups.items())
        for names in textwrap.wrap(" ".join(group), 200, break_on_hyphens=False)
    ]
    return (
        "# Written by hack/generate_attach_limits.py: attachments, kind of limit, instance types\n"
        + "".join(rows)
    )


if __name__ == "__main__":
    DATA.write_text(render())
