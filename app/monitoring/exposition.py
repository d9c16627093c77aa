"""Renders the metrics in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from app.monitoring.collector import BUCKETS, LATENCY_BOUNDS, MICROSECONDS, RECEIVED, SENT, Totals
from app.runtime.clock import SECOND
from app.store.jobs import Run

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
JOBS = ("scrub", "snapshot")

_REQUEST = ("method", "route", "status")
_DEVICE = ("device", "kind")
_COUNTERS = {
    "device_bytes": ("device_bytes", _DEVICE, "Bytes sealed or opened."),
    "audit_written": ("audit_events", (), "Events written to the audit log."),
    "audit_dropped": ("audit_dropped_events", ("reason",), "Events left out of the audit log."),
    "log_dropped": ("log_dropped_lines", (), "Lines left out of the log."),
}
_GAUGES = {
    "workers": ("workers", (), "Serving processes."),
    "device_state": ("device_state", (*_DEVICE, "state"), "Workers that have it in this state."),
    "device_queue": ("device_queued_batches", _DEVICE, "Batches that wait for the device."),
    "catalogue_queue": ("catalogue_queued_transactions", ("queue",), "Transactions that wait."),
    "audit_waiting": ("audit_queued_events", (), "Events not yet in the audit log."),
}
_SCRUB = {
    "versions": "Versions that the last scrub checked.",
    "bytes": "Bytes that the last scrub checked.",
    "damaged": "Damaged or missing versions that the last scrub found.",
    "unknown": "Objects that the last scrub found and the catalogue doesn't know.",
}


def render(totals: Totals, runs: Mapping[str, Run | None]) -> bytes:
    return generate_latest(
        _Snapshot([*_requests(totals), *_counters_and_gauges(totals), *_jobs(runs)])
    )


class _Snapshot(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


def _requests(totals: Totals) -> list[Metric]:
    def counter(name: str, about: str) -> CounterMetricFamily:
        return CounterMetricFamily(f"strongroom_http_{name}", about, labels=_REQUEST)

    count = counter("requests", "Requests that have ended.")
    received = counter("received_bytes", "Bytes of their bodies.")
    sent = counter("sent_bytes", "Bytes of their replies' bodies.")
    latency = HistogramMetricFamily(
        "strongroom_http_request_duration_seconds", "To a reply's last byte.", labels=_REQUEST
    )
    bounds = [*(str(float(bound)) for bound in LATENCY_BOUNDS), "+Inf"]
    for (kind, *labels), cells in sorted(totals.counters.items()):
        if kind == "request":
            buckets = list(zip(bounds, accumulate(cells[BUCKETS:]), strict=False))
            count.add_metric(labels, buckets[-1][1])
            received.add_metric(labels, cells[RECEIVED])
            sent.add_metric(labels, cells[SENT])
            latency.add_metric(labels, buckets, cells[MICROSECONDS] / SECOND)
    return [count, latency, received, sent]


def _counters_and_gauges(totals: Totals) -> Iterator[Metric]:
    counts = {key: cells[0] for key, cells in totals.counters.items()}
    for make, kinds, values in (
        (CounterMetricFamily, _COUNTERS, counts),
        (GaugeMetricFamily, _GAUGES, totals.gauges),
    ):
        for kind, (name, labels, about) in kinds.items():
            family = make(f"strongroom_{name}", about, labels=labels)
            for key, value in sorted(values.items()):
                if key[0] == kind:
                    family.add_metric(key[1:], value)
            yield family


def _jobs(runs: Mapping[str, Run | None]) -> Iterator[Metric]:
    for job, run in runs.items():
        name, about = f"strongroom_{job}_finished_timestamp_seconds", f"The last {job}'s end, or 0."
        yield GaugeMetricFamily(name, about, run.finished_at / SECOND if run else 0)
    if scrub := runs.get("scrub"):
        for field, about in _SCRUB.items():
            if field in scrub.result:
                yield GaugeMetricFamily(f"strongroom_scrub_{field}", about, scrub.result[field])
