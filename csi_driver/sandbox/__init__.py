"""A local EC2, KMS, STS, EBS direct API and IMDS for the demo, the tests and the benchmarks.

The driver never imports it. docs/sandbox.md is its manual.
"""

from csi_driver.sandbox.controls import Controls
from csi_driver.sandbox.errors import AwsError
from csi_driver.sandbox.records import ACCOUNT
from csi_driver.sandbox.remote import connect
from csi_driver.sandbox.server import Sandbox

__all__ = ["ACCOUNT", "AwsError", "Controls", "Sandbox", "connect"]
