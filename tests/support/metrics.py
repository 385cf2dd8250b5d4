"""Reading a driver's /metrics."""

import socket
import urllib.request

from prometheus_client.parser import text_string_to_metric_families


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def scrape(port, tls=None):
    """Samples by name. `tls` is the SSL context for a driver that serves HTTPS."""
    with urllib.request.urlopen(
        f"{'https' if tls else 'http'}://127.0.0.1:{port}/metrics", context=tls
    ) as reply:
        text = reply.read().decode()
    samples = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            samples.setdefault(sample.name, []).append(sample)
    return samples
