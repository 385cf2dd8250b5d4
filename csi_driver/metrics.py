"""The Prometheus metrics of RPCs and AWS calls. Names that upstream also has mean the same here."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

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
