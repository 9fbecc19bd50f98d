"""Serves the supervisor's status as Prometheus metrics."""

import math
import time
from collections.abc import Iterator

from clearecho.nodes.loop import WAKE_S, Node
from clearecho.nodes.settings import Metrics
from clearecho.stream.bus.requests import NoAnswerError, request
from clearecho.stream.control import GetStatus
from clearecho.stream.errors import UserError, needs_extra

with needs_extra("monitor"):
    from prometheus_client import CollectorRegistry, Metric, start_http_server
    from prometheus_client.registry import Collector


def _metric(
    name: str, kind: str, meaning: str, samples: list[tuple[dict[str, str], float]]
) -> Metric:
    metric = Metric(f"clearecho_{name}", meaning, kind)
    for labels, value in samples:
        metric.add_sample(metric.name + "_total" * (kind == "counter"), labels, float(value))
    return metric


class _StatusCollector(Collector):
    def __init__(self, bus: str) -> None:
        self._bus = bus

    def collect(self) -> Iterator[Metric]:
        try:
            status = request(GetStatus(), bus=self._bus)
        except NoAnswerError:
            status = None
        healthy = bool(status and status.healthy)
        yield _metric(
            "healthy", "gauge", "1 if all nodes run and no sensor is stale", [({}, healthy)]
        )
        if status is None:
            return
        sensors = [({"sensor": s.name, "source": s.source or "none"}, s) for s in status.sensors]
        yield _metric(
            "sensor_stale",
            "gauge",
            "1 if frames have stopped",
            [(labels, s.stale) for labels, s in sensors],
        )
        yield _metric(
            "sensor_frame_age_seconds",
            "gauge",
            "Time since the last frame",
            [(labels, math.nan if s.age_s is None else s.age_s) for labels, s in sensors],
        )
        nodes = [({"node": node.name, "type": node.type}, node) for node in status.nodes]
        yield _metric(
            "node_up",
            "gauge",
            "1 if running",
            [(labels, n.state == "running") for labels, n in nodes],
        )
        yield _metric(
            "node_state",
            "gauge",
            "1 for the state that it is in",
            [(labels | {"state": n.state}, 1) for labels, n in nodes],
        )
        for name, kind, meaning in (
            ("rate_hz", "gauge", "Frames a second"),
            ("memory_bytes", "gauge", "Resident memory"),
            ("frames", "counter", "Frames handled"),
            ("drops", "counter", "Frames that never reached the node"),
            ("malformed", "counter", "Messages dropped as malformed"),
            ("restarts", "counter", "Restarts"),
        ):
            yield _metric(
                f"node_{name}", kind, meaning, [(labels, getattr(n, name)) for labels, n in nodes]
            )
        latencies = [
            (labels | {"percentile": percentile}, ms / 1e3)
            for labels, node in nodes
            for percentile, ms in (("50", node.latency_p50_ms), ("99", node.latency_p99_ms))
            if ms is not None
        ]
        yield _metric("node_latency_seconds", "gauge", "Time since the source, of late", latencies)


def run(settings: Metrics, node: Node) -> None:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(node.wiring.bus))
    try:
        start_http_server(settings.port, settings.listen, registry)
    except OSError as error:
        raise UserError(
            f"Can't serve metrics on {settings.listen}:{settings.port}: {error.strerror}. "
            "Choose another `port`, or as `listen` an address of this host."
        ) from error
    node.ready()
    while not node.should_stop():
        time.sleep(WAKE_S)
