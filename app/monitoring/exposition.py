"""Renders the metrics in Prometheus's text format."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from app.maintenance.key_export import KeyState
from app.maintenance.outcomes import Outcomes
from app.monitoring.collector import BUCKETS, LATENCY_BOUNDS, MICROSECONDS, RECEIVED, SENT, Totals
from app.monitoring.figures import Disk, Figures, Unknown, max_backup_age, max_scrub_age
from app.runtime.clock import SECOND
from app.runtime.settings import Settings

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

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


def render(totals: Totals, figures: Figures, settings: Settings) -> bytes:
    return generate_latest(
        _Snapshot(
            [*_requests(totals), *_counters_and_gauges(totals), *_installation(figures, settings)]
        )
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


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"strongroom_{name}", about, value)


def _time(name: str, what: str, moment: int | None) -> Metric:
    return _gauge(f"{name}_timestamp_seconds", f"{what}, or 0.", (moment or 0) / SECOND)


def _jobs(outcomes: Outcomes, settings: Settings) -> Iterator[Metric]:
    for job, run in (("scrub", outcomes.scrub), ("snapshot", outcomes.snapshot)):
        yield _time(f"{job}_finished", f"The last {job}'s end", run.finished_at if run else None)
    for job, good_at, max_age in (
        ("backup", outcomes.good_backup_at, max_backup_age(settings)),
        ("scrub", outcomes.good_scrub_at, max_scrub_age(settings)),
    ):
        yield _time(f"{job}_success", f"The end of the last {job} that met no damage", good_at)
        yield _gauge(f"{job}_max_age_seconds", f"The age at which a {job} is overdue.", max_age)
    about = "1 if the last backup failed, met damage, could not prune or followed another copy's."
    yield _gauge("backup_failed", about, outcomes.backup_problem is not None)
    if scrub := outcomes.scrub:
        for field, about in _SCRUB.items():
            if field in scrub.result:
                yield _gauge(f"scrub_{field}", about, scrub.result[field])


def _installation(figures: Figures, settings: Settings) -> Iterator[Metric]:
    """A figure that can't be read is left out."""
    if isinstance(figures.outcomes, Outcomes):
        yield from _jobs(figures.outcomes, settings)
    if isinstance(figures.stored, int):
        yield _gauge("stored_bytes", "Bytes of files, old versions and the trash.", figures.stored)
    if isinstance(figures.key, KeyState):
        about = "1 if the present master key has been exported."
        yield _gauge("master_key_exported", about, figures.key.exported_at is not None)
    free = GaugeMetricFamily("strongroom_disk_free_bytes", "Room left.", labels=["place"])
    size = GaugeMetricFamily("strongroom_disk_size_bytes", "Room in all.", labels=["place"])
    for place, disk in figures.disks.items():
        if isinstance(disk, Disk):
            free.add_metric([place], disk.free)
            size.add_metric([place], disk.size)
    yield from (free, size)
    unknown = sum(isinstance(figure, Unknown) for figure in figures)
    yield _gauge("unreadable_figures", "Figures of the installation that are left out.", unknown)
