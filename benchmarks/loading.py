"""The time and memory of uploading a long CSV file over HTTP, beside DuckDB reading it into a table.

python -m benchmarks.loading [--rows 10000000] [--table PATH]
"""

import argparse
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from benchmarks.tables import adult, sample
from tests.support import LiveServer, ok

STEP = 250_000
ROWS_PER_PERSON = 4


def write_csv(table, rows, path):
    """Rows drawn from the table, with floats jittered so that they do not repeat, and a person for each."""
    rng, source = np.random.default_rng(0), pa.table(table.frame)
    with pa.OSFile(str(path), "wb") as sink:
        for start in range(0, rows, STEP):
            part = source.take(rng.integers(len(source), size=min(STEP, rows - start)))
            cells = {name: part[name] for name in table.columns}
            for name, column in table.columns.items():
                if column["type"] == "float":
                    cells[name] = (cells[name].to_numpy() + rng.uniform(0, 1, len(part))).round(2)
            cells["person"] = rng.integers(rows // ROWS_PER_PERSON, size=len(part))
            pa.csv.write_csv(pa.table(cells), sink, pa.csv.WriteOptions(include_header=not start))


def timed(work, process):
    """Seconds on the clock, and seconds of the process's CPU."""
    clock, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    work()
    return time.perf_counter() - clock, sum(process.cpu_times()[:2]) - cpu


def upload(folder, table, path, **declared):
    with LiveServer(folder) as server, path.open("rb") as file:
        dataset = server.steward.declare(table.columns, **declared)
        pieces = iter(lambda: file.read(2**20), b"")
        seconds = timed(lambda: ok(dataset.call("PUT", "/data", content=pieces)), psutil.Process(server.process.pid))
        peak = Path(f"/proc/{server.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return *seconds, int(peak) / 2**20


def report(table=None, rows=10_000_000):
    table = table or adult()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_csv(table, rows, path := folder / "rows.csv")
        print(f"{table.name}: {rows:,} rows, {path.stat().st_size / 2**20:,.0f} MB")
        with duckdb.connect() as engine:
            theirs, cpu = timed(lambda: engine.read_csv(str(path)).create("rows"), psutil.Process())
        print("| | seconds | CPU seconds | times DuckDB | peak GB |\n|---|---|---|---|---|")
        print(f"| DuckDB | {theirs:.1f} | {cpu:.1f} | 1 | |")
        units = {"a row is a person": None, "grouped by person": {"column": "person", "max_rows": ROWS_PER_PERSON}}
        for label, unit in units.items():
            ours, cpu, peak = upload(folder / label, table, path, privacy_unit=unit)
            print(f"| Upload, {label} | {ours:.1f} | {cpu:.1f} | {ours / theirs:.2f} | {peak:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--table", type=sample)
    report(**vars(parser.parse_args()))
