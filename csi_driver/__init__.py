"""A CSI driver for Amazon EBS. docs/architecture.md shows how the parts fit."""

__version__ = "0.1.0"

# Also the prefix of tag and topology keys, which keep it when --driver-name renames the driver.
DRIVER_NAME = "ebs.csi.aws.com"
