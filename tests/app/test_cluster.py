import os
from pathlib import Path

import distributed
import numpy as np
import pytest

from tests.support import ok, refused, sample_frame
from veilstat_app.datasets import cluster as cluster_module
from veilstat_app.datasets.storage import Storage
from veilstat_app.settings import Settings
from veilstat_core.data.expressions import positions
from veilstat_core.data.rows import Rows
from veilstat_core.queries.totals import Count, Sum, TotalsQuery

RNG = np.random.default_rng(0)
BATCHES = [Rows({"x": RNG.normal(size=900), "g": RNG.integers(3, size=900)}, np.arange(900) // 3) for _ in range(11)]
QUERY = TotalsQuery([Count(distinct=True), Sum(lambda rows: rows["x"] ** 3, -2, 2)], lambda rows: rows["g"], 3)


def local_cluster(workers):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    return distributed.LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=0, **loopback)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as started:
        yield started


@pytest.fixture
def tables(cluster, tmp_path):
    """The same file, as one machine and as the cluster scans it."""
    alone = Storage(Settings(data_dir=tmp_path))
    file = alone.write(BATCHES)
    shared = Storage(Settings(data_dir=tmp_path, dask_scheduler=cluster.scheduler_address))
    return alone.open(file), shared.open(file), lambda: alone.remove(file)


@pytest.fixture(scope="module")
def dataset(cluster, start_app, tmp_path_factory):
    with start_app(tmp_path_factory.mktemp("cluster"), dask_scheduler=cluster.scheduler_address) as steward:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("veilstat_app.files.load.STRIDE_ROWS", 2000)
            loaded = steward.load(sample_frame(4000))
        yield loaded


def test_sums_before_noise_equal_one_machine_s(tables):
    alone, shared, _ = tables
    weights = [RNG.random(900) for _ in BATCHES]
    assert shared.headcounts == alone.headcounts
    assert shared.total(QUERY.sums).tolist() == alone.total(QUERY.sums).tolist()
    assert shared.total(QUERY.sums, weights).tolist() == alone.total(QUERY.sums, weights).tolist()


def test_workers_do_the_scan_with_no_warning_about_a_cell(tables):
    here = os.getpid()

    def elsewhere_and_silent(_):
        return int(os.getpid() != here and set(np.geterr().values()) == {"ignore"})

    assert tables[1].total(elsewhere_and_silent) == len(BATCHES)


def test_a_worker_uses_its_own_compiled_kernels(tables):
    kernel = positions._advance

    def is_the_imported_one(_):
        return int(kernel is positions._advance)

    assert tables[1].total(is_the_imported_one) == len(BATCHES)


def test_a_worker_s_exception_does_not_quote_a_cell(tables):
    def fail(rows):
        raise ValueError(f"secret {rows['x'][0]}")

    with pytest.raises(RuntimeError, match=r"^a worker's scan failed with ValueError$"):
        tables[1].total(fail)


def test_a_paid_job_outlives_its_file(tables):
    alone, shared, remove = tables
    remove()
    assert shared.total(QUERY.sums).tolist() == alone.total(QUERY.sums).tolist()


def test_every_mechanism_and_a_fit_work(dataset):
    frame, sql = sample_frame(4000), "SELECT COUNT(*) AS n FROM {t} WHERE won"
    session = dataset.result("sessions", columns=["won", "x"], epsilon=20)["session"]
    prices = [{"epsilon": 20}, {"epsilon": 8, "mechanism": "local"}, {"mechanism": "pmw", "session": session}]
    for price in prices:
        [row] = dataset.result("queries", sql=sql, **price)["rows"]
        assert row["n"]["value"] == pytest.approx(frame.won.sum(), rel=0.1)
    model = dataset.result("minimizations", loss="logistic", target="won", features=["x", "team"], epsilon=100)
    assert 0.3 < model["coefficients"]["x"] < 0.7


def test_a_worker_lost_in_mid_scan_changes_nothing_and_charges_once(dataset, tmp_path, monkeypatch):
    marker, total, compared = str(tmp_path / "lost"), cluster_module.ClusterTable.total, []

    def total_with_a_loss(table, work, **_):
        def dies_once(rows):
            try:
                os.mkdir(marker)
            except FileExistsError:
                return work(rows)
            os._exit(1)

        sums = total(table, dies_once)
        compared.append(np.array_equal(sums, table._local.total(work)))
        return sums

    monkeypatch.setattr(cluster_module.ClusterTable, "total", total_with_a_loss)
    before = dataset.budget()
    release = ok(dataset.ask("queries", sql="SELECT COUNT(*) AS n FROM {t}", rho=1000))
    assert Path(marker).exists()
    assert compared == [True]
    assert release["result"]["rows"][0]["n"]["value"] == 4000
    assert dataset.budget()["spent"]["rho"] == pytest.approx(before["spent"]["rho"] + 1000)


def test_a_cluster_with_no_worker_refuses_before_the_charge(start_app, tmp_path):
    with local_cluster(0) as idle, start_app(tmp_path, dask_scheduler=idle.scheduler_address) as steward:
        dataset = steward.load(public_rows=500)
        refused(dataset.ask("queries", sql="SELECT COUNT(*) FROM {t}", epsilon=1), 503)
        assert dataset.spent() == 0
