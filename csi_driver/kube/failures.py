"""The API server's refusals as our own errors, the same whichever client met them."""

from csi_driver import errors

_KINDS: dict[int, type[errors.DriverError]] = {
    401: errors.PermissionDenied,
    403: errors.PermissionDenied,
    404: errors.NotFound,
    409: errors.Aborted,
    422: errors.Aborted,  # the answer to a JSON patch whose test fails
}


def refusal(status: int, message: str) -> errors.DriverError:
    kind = _KINDS.get(status, errors.Unavailable)
    hint = "; check the credentials and their RBAC rules" if kind is errors.PermissionDenied else ""
    return kind(f"Kubernetes answered {status}: {message[:500]}{hint}")


def unreachable(server: object, error: Exception) -> errors.Unavailable:
    return errors.Unavailable(f"cannot reach Kubernetes at {server}: {str(error) or type(error).__name__}")
