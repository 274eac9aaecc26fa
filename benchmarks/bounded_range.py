"""Centre of gravity and annealing against an adversary, by dimension: python -m benchmarks.bounded_range"""

import math
import time

from benchmarks.regressions import Regression
from veilstat_core.convex.domains import Box
from veilstat_core.convex.methods import METHODS
from veilstat_core.convex.penalty import NO_PENALTY
from veilstat_core.convex.problem import Problem
from veilstat_core.oracles.exact import StatOracle

ACCURACY, CUBE = 0.05, Box(low=-1, high=1)


def main():
    print("| Method | d | Queries | Tolerance | Excess loss | CPU seconds |\n|---|---|---|---|---|---|")
    for name, dimensions in {"center_of_gravity": (5, 10, 20, 30), "annealing": (2, 5, 12)}.items():
        for dimension in dimensions:
            objective = Regression.random(dimension, math.inf, count=200)
            problem, method = Problem(objective, CUBE), METHODS[name]
            oracle = StatOracle(objective.rows, method.plan(problem, ACCURACY).tolerance, objective.decoy)
            start = time.process_time()
            x = method.run(problem, oracle, ACCURACY).x
            seconds = time.process_time() - start
            excess = objective.total(x, NO_PENALTY) - objective.optimum(CUBE, NO_PENALTY)
            print(
                f"| {name} | {dimension} | {oracle.queries:,} | {oracle.tolerance:.1e} | {excess:.1e} | {seconds:.1f} |"
            )


if __name__ == "__main__":
    main()
