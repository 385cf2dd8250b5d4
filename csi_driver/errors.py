"""Every way that a request can fail.

Kubernetes acts on the kind, and users read the message in `kubectl describe`, so a message names
the cause and what to do about it. `rpc.interceptor` turns each kind into its gRPC status.
"""


class DriverError(Exception):
    """A failure with no better kind."""

    def __init__(self, message: str, *, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason  # the cloud's own error code, when the cloud refused


class InvalidArgument(DriverError):
    """The request is wrong and will be wrong again."""


class OutOfRange(DriverError):
    """The size or offset asked for cannot be had."""


class NotFound(DriverError):
    """The volume, snapshot, instance or path does not exist."""


class AlreadyExists(DriverError):
    """The name or path is taken by something that does not match the request."""


class FailedPrecondition(DriverError):
    """Somebody has to change something before this can work."""


class PermissionDenied(DriverError):
    """AWS refused the driver's identity."""


class ResourceExhausted(DriverError):
    """A quota is used up. Kubernetes may answer by moving the pod, so this is never throttling."""


class Unfinished(DriverError):
    """The work may have taken effect: the sidecars keep track of it and call again."""


class Aborted(Unfinished):
    """Another operation is in the way."""


class Unavailable(Unfinished):
    """A passing condition stopped the work."""


def quoted(text: str, limit: int = 128) -> str:
    """Users' text as it may stand in a message: on one line and of bounded length."""
    return repr(text) if len(text) <= limit else f"{text[:limit]!r}..."
