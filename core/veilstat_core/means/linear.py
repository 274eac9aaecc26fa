"""Stochastic linear optimization, by estimating a mean (Observation 3.1)."""

from collections.abc import Callable
from dataclasses import dataclass

from veilstat_core.arrays import Floats
from veilstat_core.means.estimator import Estimator
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.vectors import Vectors


@dataclass(frozen=True)
class LinearSolution:
    point: Floats
    gap: float
    """A bound on how far the point's mean cost is above the least, at the estimator's confidence."""


def minimize_linear(
    oracle: Oracle,
    costs: Vectors,
    estimator: Estimator,
    solve: Callable[[Floats], Floats],
    *,
    radius: float = 1.0,
    share: float = 1.0,
) -> LinearSolution:
    """The x that nearly minimizes the mean of x . cost, for costs within `radius` in the estimator's norm.

    `solve` minimizes a known linear function over a set in the unit ball of the dual norm, as a domain's
    `minimize_linear` does. For a gap of g, the oracle needs `estimator.plan(g / 2 / radius)`.
    """
    mean = estimator.estimate(oracle, costs, radius, share)
    return LinearSolution(solve(mean.value), 2 * mean.error)
