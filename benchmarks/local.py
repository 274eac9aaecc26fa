"""Local randomizers against the known optima, and against pure-LDP where that is installed.

python -m benchmarks.local [histograms | vectors | speed]

The `benchmark` extra installs the peer.
"""

import importlib.util
import math
import sys
import time

import numpy as np
from scipy.special import betainc, betaln

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.means.kashin import Kashin
from veilstat_core.oracles.local import LocalOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.queries.partition import PartitionQuery
from veilstat_core.queries.totals import Count
from veilstat_core.queries.vectors import Vectors

HISTOGRAMS = [(8, 1), (8, 4), (100, 1), (100, 4), (2000, 1), (2000, 4)]


def privunit_variance(size, epsilon):
    """The squared error of one report of a unit vector, when a cap of the best height is favoured by e^epsilon."""
    heights = np.linspace(0, 0.999, 20_000)
    area = betainc((size - 1) / 2, 0.5, 1 - heights**2) / 2
    moment = (1 - heights**2) ** ((size - 1) / 2) / (size - 1) / math.exp(betaln(0.5, (size - 1) / 2))
    return np.max(moment / (area + 1 / math.expm1(epsilon))) ** -2 - 1


def subset_selection_variance(categories, epsilon):
    """The least variance of one report, averaged over the categories, at any size of subset (Ye and Barg)."""
    width = np.arange(1, categories)
    hit = width * math.exp(epsilon) / (width * math.exp(epsilon) + categories - width)
    miss = (width - hit) / (categories - 1)
    return np.min((hit * (1 - hit) + (categories - 1) * miss * (1 - miss)) / (hit - miss) ** 2) / categories


def zipf(categories, people):
    chances = 1 / np.arange(1, categories + 1)
    return np.random.default_rng(0).choice(categories, people, p=chances / chances.sum())


def on_a_table(values, categories, epsilon):
    oracle = LocalOracle(MemoryTable(Rows({"c": values})), Population(len(values)), epsilon)
    return oracle.ask(PartitionQuery([Count()], lambda rows: rows["c"], categories), 1).value


def peers():
    """pure-LDP's oracles that need no tuning, each as a function like `on_a_table`."""
    if not importlib.util.find_spec("pure_ldp"):
        return {}
    from pure_ldp import frequency_oracles as peer

    def hadamard(epsilon, categories):
        server = peer.HadamardResponseServer(epsilon, categories)
        return peer.HadamardResponseClient(epsilon, categories, server.get_hash_funcs()), server

    def pair(client, server, **options):
        return lambda *sizes: (client(*sizes, **options), server(*sizes, **options))

    def through(make):
        def estimate(values, categories, epsilon):
            client, server = make(epsilon, categories)
            for value in (values + 1).tolist():
                server.aggregate(client.privatise(value))
            return np.array(server.estimate_all(range(1, categories + 1), suppress_warnings=True)) / len(values)

        return estimate

    makers = {
        "direct": pair(peer.DEClient, peer.DEServer),
        "unary": pair(peer.UEClient, peer.UEServer, use_oue=True),
        "hadamard": hadamard,
    }
    return {name: through(make) for name, make in makers.items()}


def measured(estimate, categories, epsilon, people, runs):
    """People times the mean squared error of a share, and CPU seconds for each report."""
    values = zipf(categories, people)
    truth, start = np.bincount(values, minlength=categories) / people, time.process_time()
    errors = [estimate(values, categories, epsilon) - truth for _ in range(runs)]
    return people * np.mean(np.square(errors)), (time.process_time() - start) / runs / people


def histograms():
    """The error of a linear estimate for each person does not depend on their number, so the peers get few."""
    print("categories, epsilon, optimum, then people x mean squared error")
    for categories, epsilon in HISTOGRAMS:
        errors = {"ours": measured(on_a_table, categories, epsilon, 2000, 20_000 // categories)[0]}
        errors |= {
            name: measured(way, categories, epsilon, 400, max(4000 // categories, 10))[0]
            for name, way in peers().items()
        }
        optimum = subset_selection_variance(categories, epsilon)
        print(categories, epsilon, f"{optimum:.3g}", *(f"{name} {error:.3g}" for name, error in errors.items()))


def vectors(people=2000):
    print("size, epsilon, then people x squared error of unit vectors")
    for size, epsilon in [(size, epsilon) for size in (4, 16, 64, 256) for epsilon in (1, 4, 8)]:
        points = np.random.default_rng(0).normal(0.3, 1, (people, size))
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        table, asked = MemoryTable(Rows({"v": points})), Vectors.of_matrix("v", size)
        oracles = [LocalOracle(table, Population(people), epsilon) for _ in range(2 * (3000 // size))]
        answers = (
            [oracle.ask(asked.within(1, 2), 1).value for oracle in oracles[::2]],
            [Kashin(size, 2).estimate(oracle, asked, 1, 1).value for oracle in oracles[1::16]],
        )
        ours, kashin = (people * size * np.mean((each - points.mean(axis=0)) ** 2) for each in answers)
        best = privunit_variance(size, epsilon)
        print(size, epsilon, f"PrivUnit {best:.3g} ours {ours:.3g} ratio {best / ours:.2f} Kashin {kashin:.3g}")


def speed():
    print("categories, epsilon, then CPU nanoseconds to make and tally one report")
    for categories, epsilon in HISTOGRAMS:
        on_a_table(zipf(categories, 10), categories, epsilon)
        times = {"ours": measured(on_a_table, categories, epsilon, 500_000, 2)[1]}
        times |= {name: measured(way, categories, epsilon, 10_000, 1)[1] for name, way in peers().items()}
        print(categories, epsilon, *(f"{name} {seconds * 1e9:.0f}" for name, seconds in times.items()))
    for size in (16, 100):
        table = MemoryTable(Rows({"v": np.random.default_rng(0).normal(size=(200_000, size))}))
        start = time.process_time()
        LocalOracle(table, Population(200_000), 2).ask(Vectors.of_matrix("v", size).within(1, 2), 1)
        print(f"vectors of {size}: {(time.process_time() - start) / 200_000 * 1e9:.0f}")


if __name__ == "__main__":
    for part in (histograms, vectors, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
