"""Makes the Kubernetes client, and translates its errors."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import httpx2
import yaml
from lightkube import AsyncClient, ConfigError, KubeConfig, SingleConfig

from csi_driver.errors import FailedPrecondition
from csi_driver.kube import failures

_UNUSABLE = (
    ConfigError,
    OSError,
    yaml.YAMLError,
    KeyError,
    TypeError,
    ValueError,
    AttributeError,
    AssertionError,
)


@contextmanager
def configuring() -> Iterator[None]:
    try:
        yield
    except _UNUSABLE as error:
        # A YAML error quotes the file, which holds credentials.
        reason = error if isinstance(error, ConfigError | OSError) else "the kubeconfig is not valid"
        raise FailedPrecondition(
            f"no way into Kubernetes ({reason}); give --kubeconfig, set KUBECONFIG, or run in a pod"
        ) from None


def configuration(kubeconfig: str | None, context: str | None = None) -> SingleConfig:
    """The file given, else the pod's service account, else KUBECONFIG, else ~/.kube/config."""
    with configuring():
        if kubeconfig:
            found = KubeConfig.from_file(kubeconfig)
        elif os.environ.get("KUBERNETES_SERVICE_HOST"):
            found = KubeConfig.from_service_account()
        else:
            found = KubeConfig.from_file(os.environ.get("KUBECONFIG") or "~/.kube/config")
        chosen = found.get(context)
        assert chosen is not None
        return chosen


@contextmanager
def translated(server: object) -> Iterator[None]:
    """For a caller that handles a failure inside `connect`'s block."""
    try:
        yield
    except httpx2.HTTPStatusError as error:
        status = getattr(error, "status", None)  # lightkube's own errors carry the server's words
        code = status.code if status and status.code else error.response.status_code
        raise failures.refusal(code, str(error)) from error
    except (httpx2.HTTPError, ConfigError) as error:
        raise failures.unreachable(server, error) from error


@asynccontextmanager
async def connect(kubeconfig: str | None, context: str | None = None) -> AsyncIterator[AsyncClient]:
    """A lightkube client. Whatever it raises leaves the block as one of our errors."""
    config = configuration(kubeconfig, context)
    with configuring():
        # A proxy cannot reach the in-cluster address, and httpx does not know the ranges in NO_PROXY.
        client = AsyncClient(config, trust_env=config.fname is not None)
    with translated(config.cluster.server):
        async with client:
            yield client
