"""The Prometheus metrics of RPCs and AWS calls. Names that upstream also has mean the same here."""

from collections.abc import Iterable

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Metric, disable_created_metrics
from prometheus_client.registry import Collector

PREFIX = "aws_ebs_csi"

disable_created_metrics()  # type: ignore[no-untyped-call]

_GO_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

RPC_DURATION = Histogram(
    f"{PREFIX}_rpc_duration_seconds",
    "Time to answer a CSI call",
    ["method", "code"],
    buckets=(*_GO_BUCKETS, 30, 60, 120, 300),
)
DETACH_PENDING = Counter(
    f"{PREFIX}_ec2_detach_pending_seconds_total",
    "Time that a detach has been waited for, once that is over a minute",
    ["volume_id", "instance_id", "attachment_state"],
    registry=None,
)
VOLUME_UNHEALTHY = Gauge(
    f"{PREFIX}_volume_unhealthy",
    "1 for each problem that the latest health check of a volume found",
    ["volume_id", "reason"],
)
API_DURATION = Histogram(
    f"{PREFIX}_api_request_duration_seconds",
    "Time of an AWS call that succeeded",
    ["request"],
    buckets=_GO_BUCKETS,
)
API_ERRORS = Counter(f"{PREFIX}_api_request_errors_total", "AWS calls that failed", ["request", "code"])
API_THROTTLES = Counter(
    f"{PREFIX}_api_request_throttles_total", "AWS calls that were throttled", ["operation_name"]
)

_COMMON_ACTIONS = (
    *(f"{verb}Volume" for verb in ("Create", "Delete", "Attach", "Detach", "Modify")),
    *(f"{verb}{noun}" for verb in ("Create", "Delete") for noun in ("Snapshot", "Tags")),
    *(
        f"Describe{noun}"
        for noun in ("Volumes", "VolumesModifications", "Snapshots", "Instances", "AvailabilityZones")
    ),
    "EnableFastSnapshotRestores",
)


class _PendingDetaches(Collector):
    """Upstream counts and times the scrapes of this one metric, and dashboards show both."""

    def __init__(self) -> None:
        name = f"{PREFIX}_ec2_collector"
        self._scrapes = Counter(f"{name}_scrapes_total", "Scrapes of the pending detaches")
        self._duration = Histogram(
            f"{name}_duration_seconds", "Time of such a scrape", buckets=(0.01, 0.1, 0.5, 1, 2.5, 5, 10)
        )

    def describe(self) -> Iterable[Metric]:
        return DETACH_PENDING.describe()

    def collect(self) -> Iterable[Metric]:
        self._scrapes.inc()
        with self._duration.time():
            return DETACH_PENDING.collect()


def register_controller() -> None:
    """Series start at zero, so that `increase()` sees an action's first call."""
    REGISTRY.register(_PendingDetaches())
    for action in _COMMON_ACTIONS:
        API_DURATION.labels(action)
