"""A span for each RPC, sent over OTLP as the OTEL_* variables say. Needs the `tracing` extra."""

import os
from typing import cast

import grpc
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.grpc import aio_server_interceptor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def interceptor() -> grpc.aio.ServerInterceptor:
    os.environ.setdefault("OTEL_SERVICE_NAME", "ebs-csi")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return cast(grpc.aio.ServerInterceptor, aio_server_interceptor(provider))  # type: ignore[no-untyped-call]
