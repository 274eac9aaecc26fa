"""Prometheus metrics. None depends on a row, except as response times do."""

import os
from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from veilstat_app.database import Database
from veilstat_app.tables import datasets, releases

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that names the folder through which several workers pool their counts."""

_REQUESTS = Histogram("veilstat_request_seconds", "Time to answer a request.", ["route", "status"], registry=None)


def observe_request(route: str, status: int, seconds: float) -> None:
    _REQUESTS.labels(route, status).observe(seconds)


class _Ledger(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        spent = GaugeMetricFamily(
            "veilstat_budget_spent_ratio", "The share of a cap that is spent.", labels=["dataset"]
        )
        made = GaugeMetricFamily("veilstat_releases", "Releases in the ledger.", labels=["dataset", "kind", "status"])
        labels = releases.c.dataset, releases.c.kind, releases.c.status
        with self._database.reading() as connection:
            for row in connection.execute(sa.select(datasets.c.name, datasets.c.spent, datasets.c.cap)):
                spent.add_metric([row.name], row.spent / row.cap)
            for dataset, kind, status, count in connection.execute(
                sa.select(*labels, sa.func.count()).group_by(*labels)
            ):
                made.add_metric([dataset, kind, status], count)
        yield from (spent, made)


def exposition(database: Database) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Ledger(database))
    registry.register(MultiProcessCollector(None) if SHARED_FOLDER in os.environ else _REQUESTS)
    return generate_latest(registry)
