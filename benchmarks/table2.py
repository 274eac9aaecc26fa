"""The paper's Table 2, from measurements: python -m benchmarks.table2 [picture]

Each method meets a family of objectives in the unit l2 ball, from steep to nearly flat, and the worst excess loss
counts. One sweep varies the queries, with exact answers. The other varies the tolerance, against an adversary.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.regressions import Regression
from veilstat_core.convex.domains import Ball
from veilstat_core.convex.methods import METHODS
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.convex.problem import Problem
from veilstat_core.oracles.exact import ExactOracle, StatOracle

SIZE, BALL = 32, Ball(radius=1)
# The method, whether the loss is smooth, the penalty, the accuracies planned for, and the family's steepnesses.
ROWS = {
    "Non-smooth": ("mirror_descent", False, NO_PENALTY, np.geomspace(0.4, 0.05, 4), np.geomspace(1, 0.02, 8)),
    "Smooth": ("accelerated", True, NO_PENALTY, np.geomspace(1e-2, 1e-4, 4), np.geomspace(1, 0.01, 16)),
    "Strongly convex, non-smooth": ("dual_gradient", False, Penalty(l2=1), np.geomspace(0.2, 0.025, 4), [1, 0.5]),
    "Strongly convex, smooth": ("dual_gradient", True, Penalty(l2=0.1), np.geomspace(1e-3, 1e-6, 4), [1, 0.3, 0.1]),
}
LOOSER = {"mirror_descent": 6, "accelerated": 100, "dual_gradient": 2}
"""The tolerance's sweep starts at this multiple of the theorem's, where its error outweighs that of stopping."""


class Gentle(Regression):
    """One row, whose slope is `steepness` times what the method is told to expect."""

    def __init__(self, steepness, squared):
        direction = np.full((1, SIZE), steepness / SIZE**0.5)
        super().__init__(direction, np.array([0.9 * steepness]), squared)

    def _input_length(self, p):
        return max(1.0, SIZE ** (0.5 - 1 / p))

    def _residual(self, domain):
        return 2.0


def sweep(name, squared, penalty, accuracies, steepnesses):
    """(excess, queries for each dimension) and (excess, estimation complexity): measured, and as the theorem has it."""
    method, family = METHODS[name], [Gentle(steepness, squared) for steepness in steepnesses]
    problems = [Problem(member, BALL, penalty, rng=np.random.default_rng(0)) for member in family]
    optima = [member.optimum(BALL, penalty) for member in family]

    def worst(accuracy, oracle_for):
        points = [method.run(problem, oracle_for(problem.objective), accuracy).x for problem in problems]
        return max(member.total(x, penalty) - best for member, x, best in zip(family, points, optima, strict=True))

    plans = [method.plan(problems[0], accuracy) for accuracy in accuracies]
    queries = [plan.queries / SIZE for plan in plans]
    by_queries = [worst(accuracy, lambda member: ExactOracle(member.rows)) for accuracy in accuracies]
    tolerances = plans[-1].tolerance * LOOSER[name] * np.geomspace(1, 8, 4)
    by_tolerance = [
        worst(accuracies[-1], lambda member, tolerance=tolerance: StatOracle(member.rows, tolerance, member.decoy))
        for tolerance in tolerances
    ]
    measured = (by_queries, queries), (by_tolerance, tolerances**-2.0)
    return measured, ((accuracies, queries), (accuracies, [plan.complexity for plan in plans]))


def power(excess, cost):
    return -np.polyfit(np.log(excess), np.log(cost), 1)[0]


def main(picture="docs/images/table2.png"):
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    print("| Objective | Method | Queries: power of 1/ε | Estimation complexity: power of 1/ε |\n|---|---|---|---|")
    for label, row in ROWS.items():
        measured, planned = sweep(*row)
        print(f"| {label} | {row[0]} | {power(*measured[0]):.2f} | {power(*measured[1]):.2f} |", flush=True)
        for panel, points, theorem in zip(panels, measured, planned, strict=True):
            (line,) = panel.loglog(*points, "o-", label=label)
            panel.loglog(*theorem, ":", color=line.get_color())
    for panel, cost in zip(panels, ["queries for each dimension", "1 / tolerance²"], strict=True):
        panel.set(xlabel="excess loss (solid: measured; dotted: theorem)", ylabel=cost)
        panel.invert_xaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
