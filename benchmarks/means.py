"""What `auto` gains on mean vectors, and the speed of a Kashin mean.

    python -m benchmarks.means [--runs N] [TABLE ...]
    python -m benchmarks.means --kashin

The rival is round noise for a ball about the declared bounds: the Gaussian mechanism, or the local vector randomizer.
Its mean squared error is known exactly, and is divided by that of `auto`. It divides by the upload's count or buys its
own at the best split, whichever is better. The figure in brackets gives it the exact count for free.
Of a table, the float columns without NULLs are used, or else its ints. Each row counts as a person.
"""

import argparse
import time

import numpy as np

from benchmarks.tables import adult, sample
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.means.auto import auto_mean
from veilstat_core.means.kashin import Kashin
from veilstat_core.means.matching import Matching
from veilstat_core.means.regions import Support
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.local.oracle import LocalOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Currency
from veilstat_core.queries.vectors import Vectors

CURRENCY = Currency(1e-6)
COST, LOCAL_EPSILON = CURRENCY.cost(CURRENCY.for_epsilon(0.3)), 2.0
CAPS = [10_000, 10]
"""The dataset's cap, as a multiple of the request's rho. The upload's count costs 1% of the cap."""
RNG = np.random.default_rng()


def numeric(table):
    kinds = [
        {n: c for n, c in table.schema.columns.items() if c.type == kind and not c.nullable}
        for kind in ("float", "int")
    ]
    columns = kinds[0] or kinds[1]
    low, high = np.array([(column.low, column.high) for column in columns.values()], float).T
    return table.name, table.frame[list(columns)].to_numpy(float).clip(low, high), low, high


def generated():
    rng, scales = np.random.default_rng(0), np.geomspace(1, 10, 8)
    yield "log-normal", np.minimum(rng.lognormal(0, 1, (20_000, 8)), 60) * scales, 0 * scales, 60 * scales
    yield "normal, loose bounds", rng.normal(3, 1, (20_000, 8)), np.full(8, -20.0), np.full(8, 20.0)
    yield "coin flips", rng.integers(0, 2, (20_000, 8)).astype(float), np.zeros(8), np.ones(8)


def compare(points, support, cap, runs):
    """(gain, gain over a free count, share of runs whose bound held, median bound over the root-mean-square error)."""
    (count, size), truth = points.shape, points.mean(axis=0)
    table, vectors = MemoryTable(Rows({"w": np.ascontiguousarray(points)})), Vectors.of_matrix("w", size)
    own_count = (2 * float(COST.amount)) ** -0.5
    uploads_count = own_count / (cap / 100) ** 0.5 if cap else 0

    def oracle(miscount):
        population = Population(count + miscount, 2.58 * uploads_count, counted=True)
        return CentralOracle(table, population, COST) if cap else LocalOracle(table, population, LOCAL_EPSILON)

    ball = vectors.within(support.farthest(support.middle), 2)
    free, offset = np.linalg.norm(oracle(0).forecast(ball, 1).deviation), np.linalg.norm(truth - support.middle) / count
    rival = min(np.hypot(free, offset * uploads_count), free + offset * own_count)
    found = [auto_mean(Matching(oracle(RNG.normal(0, uploads_count))), vectors, support) for _ in range(runs)]
    errors = np.array([np.linalg.norm(mean.value - truth) for mean in found])
    bounds, typical = np.array([mean.error for mean in found]), np.sqrt(np.mean(errors**2))
    return (rival / typical) ** 2, (free / typical) ** 2, np.mean(errors <= bounds), np.median(bounds) / typical


def accuracy(paths, runs):
    caps = [f"Central, cap {cap:,}×" for cap in CAPS]
    print("|", " | ".join(["Table", "Rows × columns", *caps, "Local", "Bound held", "Bound / error"]), "|")
    print("|---" * 7 + "|")
    for name, points, low, high in [*map(numeric, map(sample, paths)), numeric(adult()), *generated()]:
        figures = [compare(points, Support(low, high, 2), cap, runs) for cap in [*CAPS, None]]
        (large, small, local), free, held, looseness = np.transpose(figures)
        gains = f"{large:.1f} | {small:.1f} ({free[1]:.1f}) | {local:.1f}"
        bounds = f"{held.mean():.0%} | {looseness.min():.0f} to {looseness.max():.0f}"
        print(f"| {name} | {len(points):,} × {len(low)} | {gains} | {bounds} |", flush=True)


def kashin_speed(count=100_000, size=128):
    points = RNG.normal(size=(count, size)) / size**0.5
    table, vectors = MemoryTable(Rows({"w": points})), Vectors.of_matrix("w", size)
    works = {
        "real FFT": lambda: np.fft.rfft(points),
        "Kashin mean": lambda: Kashin(size).estimate(CentralOracle(table, Population(count), COST), vectors),
    }
    for name, work in works.items():
        seconds = []
        for _ in range(3):
            start = time.process_time()
            work()
            seconds.append(time.process_time() - start)
        print(f"{name} of {count:,} × {size}: {min(seconds):.3f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--kashin", action="store_true")
    arguments = parser.parse_args()
    kashin_speed() if arguments.kashin else accuracy(arguments.tables, arguments.runs)
