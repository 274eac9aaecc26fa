"""Every kind of release, at each size and shape."""

import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.cases import cases
from benchmarks.speed.interfaces import Interfaces, in_session
from benchmarks.speed.workload import SHAPES, Workload
from tests.support import LiveServer, ok

SECONDS_EACH = 0.2
NOT_PRIVATE = ("DuckDB", "scikit-learn")


def timed(work):
    """The median time and each run's answer. A quick piece of work is repeated, and its first run is not counted."""
    seconds, answers = [], []
    while sum(seconds) < SECONDS_EACH and len(seconds) < 12:
        start = time.perf_counter()
        answers.append(work(len(seconds)))
        seconds.append(time.perf_counter() - start)
    return np.median(seconds[1:] or seconds), answers


class Figures:
    """By feature, then by who answered or what was measured, then by table."""

    def __init__(self, patience):
        self.seconds, self.errors, self.memory = (defaultdict(lambda: defaultdict(dict)) for _ in range(3))
        self._patience, self._last = patience, {}

    def measure(self, table, feature, who, work, error=None):
        """Leaves out what would outlast the patience, going by its growth so far on tables of this shape."""
        rows, key = len(table.frame), (feature, who, len(table.columns))
        if (last := self._last.get(key)) and last[0] >= 1e6 and last[1] * rows / last[0] > self._patience:
            return
        try:
            seconds, answers = timed(work)
        except AssertionError as refusal:
            print(f"{table.name}: {feature} was refused: {refusal}", file=sys.stderr)
            return
        print(f"{table.name}: {feature}, {who}: {seconds * 1e3:,.1f} ms", file=sys.stderr)
        self._last[key] = rows, seconds
        self.seconds[feature][who][table.name] = seconds
        if error and who not in NOT_PRIVATE:
            self.errors[feature][who][table.name] = np.mean([error(answer, k) for k, answer in enumerate(answers[:4])])


def run_table(table, figures, only):
    with tempfile.TemporaryDirectory() as folder, LiveServer(folder) as server:
        ways, path = Interfaces(server, table), Path(folder) / "rows.parquet"
        table.frame.to_parquet(path)
        measure = partial(figures.measure, table)

        def note_memory(feature):
            peak = ways.peak_megabytes()
            if table.name in figures.seconds[feature]["REST"]:
                figures.memory[feature]["REST"][table.name] = peak

        def upload(_):
            with path.open("rb") as file:
                ok(ways.api.call("PUT", "/data", content=iter(lambda: file.read(2**20), b"")))

        seconds, _ = timed(upload)
        figures.seconds["upload Parquet"]["REST"][table.name] = seconds
        note_memory("upload Parquet")
        measure("upload Parquet", "client", lambda _: ways.dataset.upload(path))
        measure(
            "upload Parquet", "DuckDB", lambda _: table.engine.execute(f"CREATE OR REPLACE TABLE u AS FROM '{path}'")
        )
        table.engine.execute("DROP TABLE IF EXISTS u")
        for feature, case in cases(table).items():
            if only not in feature or (in_session(case) and not ways.session):
                continue
            ways.peak_megabytes()
            error = case.error and (lambda result, k, case=case: case.error(case.read(result), k))
            measure(feature, "REST", partial(ways.rest, case), error)
            note_memory(feature)
            if figures.seconds[feature]["REST"].get(table.name, np.inf) < 0.5:
                measure(feature, "client", partial(ways.client, case))
                if not in_session(case):
                    measure(feature, "library", partial(ways.library, case))
            for peer, work in case.peers.items():
                measure(feature, peer, work, case.error)


def report(sizes, patience, only):
    figures, names = Figures(patience), []
    for rows in sizes:
        for shape in SHAPES:
            run_table(table := Workload(shape, rows), figures, only)
            names.append(table.name)

    def lines(title, rows):
        print(f"\n{title}\n\n| | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
        for label, cell in rows:
            print(f"| {label} | {' | '.join(cell(name) or '–' for name in names)} |")

    def times(feature, name):
        found = [figures.seconds[feature][way].get(name) for way in ("REST", "client", "library")]
        return " / ".join(f"{float(f'{seconds * 1e3:.2g}'):,g}" for seconds in found if seconds)

    def against(feature, peer, name):
        ours, theirs = (figures.seconds[feature][who].get(name) for who in ("REST", peer))
        if not (ours and theirs):
            return None
        ours_off, theirs_off = (figures.errors[feature][who].get(name) for who in ("REST", peer))
        accuracy = f" ({theirs_off / ours_off:.2g})" if ours_off and theirs_off else ""
        return f"{float(f'{theirs / ours:.2g}'):,g}{accuracy}"

    def cost(feature, name):
        megabytes, error = (kept[feature]["REST"].get(name) for kept in (figures.memory, figures.errors))
        return megabytes and f"{megabytes:,.0f}" + ("" if error is None else f" ({error:.2g})")

    features = list(figures.seconds)
    peers = [(f, who) for f in features for who in figures.seconds[f] if who not in ("REST", "client", "library")]
    lines("The peer's time over ours (its error over ours)", [(f"{f}: {p}", partial(against, f, p)) for f, p in peers])
    lines("Milliseconds: REST / client / library", [(f, partial(times, f)) for f in features])
    lines("The server's peak megabytes (our error)", [(f, partial(cost, f)) for f in features])
