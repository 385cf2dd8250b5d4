"""AWS's errors become ours here, once, by code."""

from botocore import exceptions
from botocore.parsers import ResponseParserError

from csi_driver import errors

SDK_ERRORS = (exceptions.ClientError, exceptions.BotoCoreError, ResponseParserError)


class Throttled(errors.Unavailable):
    """AWS turned the call away unread."""


class NoAnswer(errors.Unavailable):
    """AWS may or may not have carried the call out."""


_THROTTLED = {"RequestLimitExceeded", "Throttling", "ThrottlingException", "RequestThrottledException"}
_DENIED = {"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"}
_BAD_CREDENTIALS = {
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
_QUOTA = "delete what is unused, or raise the EBS quota in Service Quotas"
_CLASS = "check the class's parameters"
_KINDS: dict[str, tuple[type[errors.DriverError], str]] = {
    "InvalidVolume.NotFound": (errors.NotFound, ""),
    "InvalidVolumeID.Malformed": (errors.NotFound, ""),
    "InvalidSnapshot.NotFound": (errors.NotFound, ""),
    "InvalidSnapshotID.Malformed": (errors.NotFound, ""),
    "InvalidInstanceID.NotFound": (errors.NotFound, ""),
    "InvalidInstanceID.Malformed": (errors.NotFound, ""),
    "NotFoundException": (errors.NotFound, ""),
    "ResourceNotFoundException": (errors.NotFound, ""),
    "InvalidArnException": (errors.InvalidArgument, ""),
    "ValidationException": (errors.InvalidArgument, ""),
    "InvalidCharacter": (errors.InvalidArgument, _CLASS),
    "InvalidParameter": (errors.InvalidArgument, _CLASS),
    "InvalidParameterValue": (errors.InvalidArgument, _CLASS),
    "InvalidParameterCombination": (errors.InvalidArgument, _CLASS),
    "InvalidParameterDependency": (errors.InvalidArgument, _CLASS),
    "MissingParameter": (errors.InvalidArgument, _CLASS),
    "UnknownVolumeType": (errors.InvalidArgument, _CLASS),
    "InvalidTagKey.Malformed": (errors.InvalidArgument, _CLASS),
    "TagLimitExceeded": (errors.InvalidArgument, "EC2 allows 50 tags on a resource"),
    "InvalidZone.NotFound": (errors.InvalidArgument, "check the class's allowedTopologies"),
    "VolumeTypeNotAvailableInZone": (errors.ResourceExhausted, "use another type or zone"),
    "InsufficientVolumeCapacity": (errors.ResourceExhausted, "use another type or zone, or try later"),
    "VolumeLimitExceeded": (errors.ResourceExhausted, _QUOTA),
    "MaxIOPSLimitExceeded": (errors.ResourceExhausted, _QUOTA),
    "SnapshotLimitExceeded": (errors.ResourceExhausted, _QUOTA),
    "VolumeModificationSizeLimitExceeded": (errors.ResourceExhausted, _QUOTA),
    "AttachmentLimitExceeded": (
        errors.ResourceExhausted,
        "the node has no free slot; move pods away, or raise --reserved-volume-attachments",
    ),
    "InvalidVolume.ZoneMismatch": (errors.FailedPrecondition, "give the PV a nodeAffinity for its zone"),
    "CustomerKeyHasBeenRevoked": (errors.FailedPrecondition, "enable the volume's KMS key and its grants"),
    "InvalidSnapshot.InUse": (errors.FailedPrecondition, "deregister the AMI that uses it"),
    "IncorrectState": (errors.Unavailable, ""),
    "ConcurrentTagAccess": (errors.Unavailable, ""),
    "CopyVolumesLimitExceeded": (
        errors.Unavailable,
        "it is retried, and works once earlier copies initialize",
    ),
    "ConcurrentSnapshotLimitExceeded": (errors.Unavailable, "it is retried until earlier snapshots complete"),
    "SnapshotCreationPerVolumeRateExceeded": (errors.Unavailable, "EC2 wants 15 s between snapshots"),
    "IncorrectModificationState": (errors.Unavailable, "try again when the previous change has completed"),
    "VolumeModificationRateExceeded": (
        errors.Unavailable,
        "EC2 allows four changes in 24 hours, so try again when the oldest of them is a day old",
    ),
}


def translate(action: str, error: Exception) -> errors.DriverError:
    if isinstance(error, exceptions.ClientError):
        return _from_reply(action, error)
    if isinstance(error, exceptions.ParamValidationError):
        return errors.InvalidArgument(f"{action}: {error}")
    if isinstance(error, exceptions.NoCredentialsError):
        return errors.Unavailable(
            "no AWS credentials: give the controller's service account a role (Pod Identity or IRSA), "
            "or raise the IMDS hop limit to 2 to use the node's role",
            reason="NoCredentials",
        )
    if type(error) is exceptions.HTTPClientError:  # Its text may quote a header, which holds credentials.
        return NoAnswer(
            f"{action} failed in the HTTP client ({type(error.kwargs['error']).__name__}); "
            "check the AWS credentials for stray characters, such as a line break",
            reason="HTTPClientError",
        )
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError | ResponseParserError):
        return NoAnswer(
            f"{action} got no answer ({str(error)[:200]}); check the route or VPC endpoint to that service",
            reason=type(error).__name__,
        )
    return errors.Unavailable(f"{action} could not be sent: {error}", reason=type(error).__name__)


def _from_reply(action: str, error: exceptions.ClientError) -> errors.DriverError:
    code = error.response.get("Error", {}).get("Code") or "Unknown"
    said = (error.response.get("Error", {}).get("Message") or "").rstrip(". ")[:400]
    if code in _BAD_CREDENTIALS:  # AWS's message may quote the session token, so it is left out.
        return errors.Unavailable(
            f"AWS did not accept the driver's credentials for {action} ({code}); check them and the clock",
            reason=code,
        )
    if error.operation_name != action.partition(":")[2]:  # raised while credentials were fetched
        said = "a value is malformed" if code == "ValidationError" else said  # It quotes the external ID.
        return errors.Unavailable(
            f"sts:{error.operation_name} failed ({code}: {said}); "
            "check the role's trust policy and external ID",
            reason="NoCredentials",
        )
    if code in _THROTTLED:
        return Throttled(f"AWS is throttling {action}; it will be retried", reason=code)
    if code in _DENIED:
        return errors.PermissionDenied(
            f"AWS denied {action}: allow it in the driver's IAM policy, and check that the resource has "
            "the tags that the policy's conditions ask for (`ebs-csi doctor` tries each action)",
            reason=code,
        )
    server_fault = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500
    kind, advice = _KINDS.get(code, (NoAnswer if server_fault else errors.FailedPrecondition, ""))
    return kind("; ".join(filter(None, (f"{action} failed with {code}: {said}", advice))), reason=code)
