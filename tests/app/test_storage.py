import io
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import LiveServer, ok
from veilstat_app.datasets.storage import ORPHAN_SECONDS, Storage
from veilstat_app.files import people
from veilstat_app.settings import Settings

MEGABYTE = 2**20


def test_work_left_by_a_dead_process_is_erased_and_live_work_is_not(tmp_path):
    busy, other = Storage(Settings(data_dir=tmp_path)), Storage(Settings(data_dir=tmp_path))
    orphan, long_ago = tmp_path / "tables" / "dead.part", (time.time() - ORPHAN_SECONDS - 1,) * 2
    orphan.mkdir()
    (orphan / "file").write_text("rows")
    with busy.scratch() as path:
        path.write_text("rows")
        other.tidy()
        assert orphan.exists()
        for folder in (orphan, path.parent):
            os.utime(folder, long_ago)
        busy.tidy()
        other.tidy()
        assert path.exists()
        assert not orphan.exists()
    assert not list((tmp_path / "tables").iterdir())


def test_people_are_grouped_in_a_table_larger_than_the_sort_s_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(people, "SORT_MEMORY", "64MB")
    monkeypatch.setattr(people, "SORT_THREADS", 1)
    ids = pa.array(np.random.default_rng(0).permutation(50_000)).cast(pa.string()).cast(pa.binary())
    batches = (
        pa.record_batch([np.full(len(ids), float(i))] * 16 + [ids], list("abcdefghijklmnopq")) for i in range(16)
    )
    kept = pa.Table.from_batches(people.by_person(batches, 2, 2**15, tmp_path))
    assert kept["a"].to_pylist() == [0, 1] * len(ids)
    assert np.array_equal(kept["q"], np.arange(len(ids)).repeat(2))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set through Linux's prlimit")
def test_a_table_larger_than_a_memory_cap_loads_and_answers_without_dask(tmp_path):
    cap, rows, names = 400 * MEGABYTE, 10_000_000, "abcdefgh"
    columns = {name: {"type": "float", "min": 0, "max": 1} for name in names}

    def load_and_sum(server, parts):
        sink, part = io.BytesIO(), pa.table(dict.fromkeys(names, np.full(rows // 20, 0.5)))
        pq.write_table(pa.concat_tables([part] * parts), sink)
        dataset = server.steward.declare(columns)
        ok(dataset.call("PUT", "/data", content=sink.getvalue()))
        sql = f"SELECT SUM({' + '.join(names)}) AS total FROM {{t}}"
        return dataset.result("queries", sql=sql, epsilon=1000)["rows"][0]["total"]["value"]

    # Arrow's own allocator reserves a gigabyte at a time, which the cap would count and then never see used.
    with LiveServer(tmp_path, ARROW_DEFAULT_MEMORY_POOL="system", PYTHONPROFILEIMPORTTIME="1") as server:
        load_and_sum(server, 1)
        held = int(Path(f"/proc/{server.process.pid}/status").read_text().partition("VmData:")[2].split()[0]) * 1024
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (held + cap, held + cap))
        assert load_and_sum(server, 20) == pytest.approx(4 * rows, abs=50)
        imported = {line.rpartition("|")[2].strip() for line in server.log().splitlines()}
    assert "pyarrow" in imported
    assert not {"dask", "distributed"} & imported
    largest = max((tmp_path / "data" / "tables").iterdir(), key=lambda path: path.stat().st_size)
    assert largest.stat().st_size > 1.9 * cap
    largest.unlink()
