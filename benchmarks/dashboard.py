"""How long the dashboard's reads take on a dataset with 100,000 releases."""

import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing

from tests.support import LiveServer

RELEASES = 100_000
READS = ["budget", "spending", "exposure", "releases?limit=51", "releases?running=true", "audit"]


def fill_history(server, dataset, callers, count=RELEASES):
    """Write a year of made-up releases straight into a scratch server's SQLite file."""
    rng, now = random.Random(0), time.time()
    rows = [
        (f"{dataset}-{n}", dataset, rng.choice(callers), rng.choice(["central", "local", "pmw"]), rng.randint(1, 99))
        for n in range(count)
    ]
    insert = """
        INSERT INTO releases
            (id, dataset, caller, mechanism, units, created_at, version, kind, status, progress, request)
        VALUES (?, ?, ?, ?, 1000 * ?, ?, 1, 'queries', 'done', 1, '{"sql": "SELECT COUNT(*) FROM people"}')
    """
    with closing(sqlite3.connect(server.folder / "data" / "veilstat.db", timeout=30)) as database, database:
        database.executemany(insert, [(*row, now - 3e7 * (1 - n / count)) for n, row in enumerate(rows)])


def main():
    with tempfile.TemporaryDirectory() as folder, LiveServer(folder) as server:
        dataset = server.steward.load(budget={"epsilon": 3, "delta": 1e-6})
        fill_history(server, dataset.name, [dataset.analyst(share=1).caller for _ in range(10)])
        print("| read | median ms | kB |\n|---|---|---|")
        for read in READS:
            replies = [dataset.call("GET", f"/{read}").raise_for_status() for _ in range(5)]
            seconds = statistics.median(reply.elapsed.total_seconds() for reply in replies)
            print(f"| {read} | {1000 * seconds:,.0f} | {len(replies[0].content) / 1000:,.0f} |")


if __name__ == "__main__":
    main()
