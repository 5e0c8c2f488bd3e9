"""Prometheus metrics. Several workers share them through files in a temporary folder."""

import os
import secrets

import prometheus_client as prometheus
from prometheus_client import multiprocess
from starlette.requests import Request
from starlette.responses import Response

from thoughtline.errors import NotFound, Unauthorized
from thoughtline.transport import error_responses

REQUESTS = prometheus.Counter(
    "thoughtline_http_requests", "HTTP requests answered.", ["route", "status"]
)
CALLS = prometheus.Counter(
    "thoughtline_tool_calls", "Tool calls, by `ok` or error code.", ["tool", "outcome"]
)
CALL_SECONDS = prometheus.Histogram(
    "thoughtline_tool_call_duration_seconds",
    "Time spent in a tool.",
    ["tool"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)
STREAMS = prometheus.Gauge(
    "thoughtline_open_streams", "MCP streams now open.", ["kind"], multiprocess_mode="livesum"
)


def page(request: Request) -> Response:
    expected = request.app.state.settings.metrics_token
    if not expected:
        return error_responses.build(
            NotFound("metrics are off. Set THOUGHTLINE_METRICS_TOKEN to have them.")
        )
    given = request.headers.get("authorization", "").encode("latin-1")
    if not secrets.compare_digest(given, f"Bearer {expected}".encode()):
        return error_responses.build(
            Unauthorized("send THOUGHTLINE_METRICS_TOKEN as a bearer token.")
        )
    registry = prometheus.REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = prometheus.CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST)
