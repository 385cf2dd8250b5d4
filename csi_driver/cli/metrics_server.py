"""Serves /metrics where the flags say."""

import argparse
from collections.abc import Iterator

from prometheus_client import REGISTRY, Metric, start_http_server
from prometheus_client.registry import Collector

from csi_driver import metrics
from csi_driver.errors import FailedPrecondition

_DEPRECATED_NAMES = {
    metrics.API_DURATION: "cloudprovider_aws_api_request_duration_seconds",
    metrics.API_ERRORS: "cloudprovider_aws_api_request_errors",
    metrics.API_THROTTLES: "cloudprovider_aws_api_throttled_requests_total",
}


class _DeprecatedTwins(Collector):
    def collect(self) -> Iterator[Metric]:
        for original, name in _DEPRECATED_NAMES.items():
            for family in original.collect():
                # Untyped, because the client would add `_total` to a counter's name.
                counter = family.type == "counter"
                twin = Metric(name, family.documentation, "unknown" if counter else family.type)
                twin.samples = [
                    sample._replace(name=name if counter else name + sample.name.removeprefix(family.name))
                    for sample in family.samples
                ]
                yield twin


def serve_metrics(flags: argparse.Namespace, *, controller: bool = False) -> None:
    if not flags.http_endpoint:
        return
    if controller:
        metrics.register_controller()
        if flags.deprecated_metrics:
            REGISTRY.register(_DeprecatedTwins())
    host, port = flags.http_endpoint
    try:
        start_http_server(port, host, certfile=flags.metrics_cert_file, keyfile=flags.metrics_key_file)
    except OSError as error:
        raise FailedPrecondition(f"cannot serve metrics on {host}:{port}: {error}") from error
