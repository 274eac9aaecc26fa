"""The paper's Table 1, redrawn: the weakest oracle at which each mean method still has error 0.1.

    python -m benchmarks.table1 [PICTURE]

Each point is found by bisection, against the worst of five adversaries. The fifth pushes every answer towards that for
the opposite vectors, and so is aligned with whatever decoder the method has.
"""

import math
import sys

import numpy as np

from veilstat_core.data.rows import Rows
from veilstat_core.means.choice import METHODS
from veilstat_core.norms import length, lengths
from veilstat_core.oracles.exact import StatOracle, VstatOracle, adversaries, hiding
from veilstat_core.queries.vectors import Vectors

ERROR = 0.1
SIZES = [16, 64, 256, 1024, 4096]
MOST_ROTATED = 1024
LINES = [
    (2, "coordinate"),
    (2, "kashin"),
    (2, "rotation"),
    (1, "hadamard"),
    (1.5, "kashin"),
    (1.5, "sparse_rings"),
    (3, "rings"),
    (math.inf, "coordinate"),
]


def sparse_and_dense(size, count=24):
    """Vectors with from one to all coordinates in use, so that every ring is filled."""
    rng = np.random.default_rng(size)
    kept = rng.permuted(np.arange(size) < np.geomspace(1, size, count)[:, None], axis=1)
    return (rng.normal(size=(count, size)) + 0.5) * kept


def loosest_tolerance(estimator):
    """For VSTAT(n), the tolerance stands for 1/sqrt(n)."""
    points = sparse_and_dense(estimator.size, 6)
    points /= lengths(points, estimator.norm)[:, None]
    rows, vectors = Rows({"w": points}), Vectors.of_matrix("w", estimator.size)

    def holds(tolerance, adversary):
        vstat = estimator.name == "sparse_rings"
        oracle = VstatOracle(rows, tolerance**-2, adversary) if vstat else StatOracle(rows, tolerance, adversary)
        return length(estimator.estimate(oracle, vectors).value - points.mean(axis=0), estimator.norm) <= ERROR * 1.001

    enough, too_loose = estimator.plan(ERROR).complexity ** -0.5, 0.5
    while too_loose > 1.03 * enough:
        middle = math.sqrt(enough * too_loose)
        passed = all(holds(middle, foe) for foe in [hiding(Rows({"w": -points})), *adversaries(0).values()])
        enough, too_loose = (middle, too_loose) if passed else (enough, middle)
    return enough


def main(picture="docs/images/table1.png"):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    print("| q | Method |", *(f"d = {size:,} |" for size in SIZES), "Power of d |")
    print("|---" * (len(SIZES) + 3) + "|")
    for norm, name in LINES:
        sizes = [size for size in SIZES if name != "rotation" or size <= MOST_ROTATED]
        estimators = [METHODS[name](size, norm, rng=np.random.default_rng(0)) for size in sizes]
        measured = np.array([loosest_tolerance(estimator) for estimator in estimators])
        power = np.polyfit(np.log(sizes), np.log(measured**-2), 1)[0]
        cells = [f"{tolerance**-2:,.0f} |" for tolerance in measured] + ["|"] * (len(SIZES) - len(sizes))
        print(f"| {norm:g} | {name} |", *cells, f"{power:z.2f} |", flush=True)
        panel = panels[int(norm != 2)]
        (line,) = panel.loglog(sizes, measured, "o-", label=f"{name}, q = {norm:g}")
        if name != "sparse_rings":
            panel.loglog(sizes, [each.plan(ERROR).tolerance for each in estimators], ":", color=line.get_color())
    for panel in panels:
        panel.set(xlabel="dimension (solid: measured; dotted: planned)", ylabel=f"loosest tolerance for error {ERROR}")
        panel.set_xticks(SIZES, map(str, SIZES))
        panel.tick_params(axis="x", which="minor", bottom=False)
        panel.set_ylim(2e-4, 0.15)
        panel.legend(frameon=False, fontsize="small", loc="lower left", ncols=2)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
