"""Checks a KMS key before it is used: EC2 accepts a bad one, and drops the volume afterwards."""

from csi_driver.ebs.aws import Aws
from csi_driver.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, quoted

USE_ACTIONS = "kms:CreateGrant, kms:GenerateDataKeyWithoutPlaintext and kms:Decrypt"


async def check_key(aws: Aws, key: str) -> str | None:
    """The usable key's ARN, or None if we may not look, as under AWS's managed policy."""
    try:
        found = (await aws.call("kms:DescribeKey", KeyId=key))["KeyMetadata"]
    except PermissionDenied:
        return None
    except (NotFound, InvalidArgument) as error:
        raise InvalidArgument(
            f"KMS key {quoted(key)} does not exist in this region: set kmsKeyId to a key ID, "
            "alias/NAME, or the ARN of either (another account's key needs its ARN)"
        ) from error
    if found["KeySpec"] != "SYMMETRIC_DEFAULT":  # Such a key can only be for encryption.
        raise InvalidArgument(
            f"KMS key {quoted(key)} is {found['KeySpec']}: EBS needs a symmetric encryption key"
        )
    if found["KeyState"] != "Enabled":
        raise FailedPrecondition(
            f"KMS key {quoted(key)} is {found['KeyState']}: enable it, or set kmsKeyId to another key"
        )
    return str(found["Arn"])


async def is_other_key(aws: Aws, key: str, arn: str | None) -> bool:
    """Whether `key`, in any of its four forms, is known not to be the one with this ARN."""
    if arn is None:
        return True
    if key == arn or arn.endswith(f"/{key}"):
        return False
    return "alias/" not in key or await check_key(aws, key) not in (arn, None)
