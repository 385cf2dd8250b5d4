"""The instance metadata service, version 2. It is spoken directly: the SDK would double our memory."""

import http.client
import json
import os
import time
import urllib.request

from csi_driver.errors import FailedPrecondition, Unavailable
from csi_driver.ids import parse_node_id
from csi_driver.instance_metadata import InstanceMetadata

_TIMEOUTS = (1.0, 2.0, 3.0)
_PAUSE_SHARE = 0.25
_MAX_REPLY_BYTES = 64 * 1024


def _endpoint() -> str:
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").strip().lower() == "true":
        raise FailedPrecondition("it is turned off by AWS_EC2_METADATA_DISABLED")
    ipv6 = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "").strip().lower() == "ipv6"
    default = "http://[fd00:ec2::254]" if ipv6 else "http://169.254.169.254"
    return os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT", "").strip().rstrip("/") or default


class _Session:
    def __init__(self, endpoint: str, timeout: float) -> None:
        self._endpoint, self._timeout = endpoint, timeout
        # No proxy, which would describe its own instance; and no TLS, whose trust store is megabytes.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        try:
            self._token = self._send("PUT", "api/token", {"X-aws-ec2-metadata-token-ttl-seconds": "60"})
        except (TimeoutError, ConnectionResetError) as error:
            raise Unavailable(
                "no reply to the token request; a pod needs a metadata hop limit of 2 or more "
                "(aws ec2 modify-instance-metadata-options --http-put-response-hop-limit 2), or hostNetwork"
            ) from error

    def get(self, path: str) -> str:
        """Empty if the instance has no such item."""
        return self._send("GET", path, {"X-aws-ec2-metadata-token": self._token})

    def _send(self, method: str, path: str, headers: dict[str, str]) -> str:
        request = urllib.request.Request(f"{self._endpoint}/latest/{path}", headers=headers, method=method)
        with self._opener.open(request, timeout=self._timeout) as reply:
            if reply.status == 404 and method == "GET":
                return ""
            if reply.status != 200:
                raise Unavailable(f"it answered {path} with HTTP {reply.status}")
            return str(reply.read(_MAX_REPLY_BYTES).decode().strip())


def _read_once(endpoint: str, timeout: float) -> InstanceMetadata:
    try:
        session = _Session(endpoint, timeout)
        identity = json.loads(session.get("dynamic/instance-identity/document"))
        mappings = session.get("meta-data/block-device-mapping").split()
        return InstanceMetadata(
            instance_id=parse_node_id(identity["instanceId"]),
            instance_type=identity["instanceType"],
            region=identity["region"],
            zone=identity["availabilityZone"],
            outpost_arn=session.get("meta-data/outpost-arn") or None,
            eni_count=max(1, len(session.get("meta-data/network/interfaces/macs").split())),
            other_volumes=sum(name.startswith("ebs") for name in mappings),
        )
    except (OSError, http.client.HTTPException) as error:
        raise Unavailable(f"cannot reach {endpoint}: {error}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise Unavailable(f"{endpoint} gave no instance identity ({type(error).__name__})") from error


def read(*, patient: bool) -> InstanceMetadata:
    """The service can be slow just after boot, so a patient read tries three times."""
    endpoint = _endpoint()
    *earlier, last = _TIMEOUTS if patient else _TIMEOUTS[:1]
    for timeout in earlier:
        try:
            return _read_once(endpoint, timeout)
        except Unavailable:
            time.sleep(timeout * _PAUSE_SHARE)
    return _read_once(endpoint, last)
