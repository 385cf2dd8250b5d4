"""Reading a driver's /metrics."""

import socket
import urllib.request
from contextlib import ExitStack

from prometheus_client.parser import text_string_to_metric_families


def free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def free_port():
    return free_ports(1)[0]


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
