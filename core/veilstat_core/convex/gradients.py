"""Approximate gradients (Definitions 4.1 and 4.3), by mean estimation in the dual norm."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.method import FAILURE
from veilstat_core.convex.problem import Problem
from veilstat_core.means.bounds import norm_bound
from veilstat_core.means.choice import choose
from veilstat_core.means.estimator import Estimator
from veilstat_core.means.rehearsal import placeholder
from veilstat_core.norms import conjugate, length, stretch
from veilstat_core.oracles.protocol import Oracle, Uncertainty
from veilstat_core.queries.base import Query

_DENSE_HANDICAP = 1.25
"""An objective's own l2 query is faster than a dense one, which must have this much less noise to be preferred."""


def approximate_gradient_error(eta: float, radius: float) -> float:
    """The dual-norm error that makes an estimate an eta-approximate gradient on a domain of this radius (4.2)."""
    return eta / (2 * radius)


@dataclass(frozen=True)
class InexactOracle:
    """The (eta, M, mu) oracle of Lemma 4.4, which any gradient estimate within `error` in l2 provides."""

    eta: float
    upper: float
    lower: float
    error: float

    @classmethod
    def of(cls, problem: Problem, eta: float) -> "InexactOracle":
        """The l2 penalty counts as part of F, with an exact gradient."""
        kappa, error = problem.strong_convexity, math.sqrt(eta * problem.strong_convexity) / 2
        upper = min(2 * problem.smoothness(2), 2 * (2 * problem.lipschitz(2) + error) ** 2 / eta)
        return cls(eta, upper + 2 * kappa, kappa / 2, error)


def stat_estimator(problem: Problem, p: float, rounds: int) -> Estimator:
    """The paper's method for a mean in the dual of l_p, confident enough for that many rounds to succeed together."""
    estimator = choose(problem.dimension, conjugate(p), "exact")
    return dataclasses.replace(estimator, confidence=1 - FAILURE / rounds, rng=problem.rng)


def is_stat(oracle: Oracle) -> bool:
    """Whether an oracle errs by a tolerance in each coordinate, which the paper's encodings are made to withstand."""
    return oracle.kind == "exact" and bool(oracle.forecast(placeholder(1).within(1, 2), 1).slack[0] > 1e-8)


class Gradients:
    """Estimates of the objective's gradient at up to `rounds` points, for the oracle's whole allowance.

    Errors are measured in the dual of l_p. An oracle that adds noise is asked for the gradient itself, clipped in
    whichever norm it forecasts the least noise for. STAT is asked through the paper's estimator for the dual norm.
    """

    def __init__(self, problem: Problem, oracle: Oracle, p: float, rounds: int) -> None:
        self._problem, self._oracle, self._p, self._rounds, self._share = problem, oracle, p, rounds, 1 / rounds
        self._dual, self._anywhere = conjugate(p), np.zeros(problem.dimension)
        self._bounds = {norm: problem.lipschitz(norm) for norm in {p, 1, 2, math.inf}}
        self._clip_dual_to = (
            min((2, 1, math.inf), key=self._handicapped_noise) if oracle.kind in ("pure", "local") else 2
        )
        worst = self._query(self._anywhere, self._clip_dual_to, self._bounds[self._clip_dual_to])
        self._uncertainty: Uncertainty = oracle.forecast(worst, self._share)
        self._estimator = stat_estimator(problem, p, rounds) if is_stat(oracle) else None

    def __call__(self, x: Floats) -> Floats:
        if self._estimator:
            vectors = self._problem.objective.gradients(x)
            return self._estimator.estimate(self._oracle, vectors, self._bounds[self._p], self._share).value
        p = self._clip_dual_to
        return self._oracle.ask(self._query(x, p, self._bound_at(x, p)), self._share).value

    @property
    def error(self) -> float:
        """A bound on the errors of all the estimates at once, which fails with probability `FAILURE`."""
        if self._estimator:
            return self._estimator.forecast(self._oracle, self._bounds[self._p], self._share)
        return norm_bound(self._uncertainty, self._dual, 1 - FAILURE / self._rounds)

    @property
    def bias(self) -> float:
        """A bound on the part of an estimate's error that does not average out."""
        return self.error if self._estimator else length(self._uncertainty.slack, self._dual)

    def noise(self, x: Floats | None = None) -> float:
        """A bound on the root mean square of the rest, at x or anywhere."""
        deviation, p = self._uncertainty.deviation, self._clip_dual_to
        through_l2 = length(deviation, 2) * stretch(len(deviation), 2, self._dual)
        by_coordinate = length(deviation, self._dual) * self._uncertainty.multiplier(1 - FAILURE / len(deviation))
        return min(through_l2, by_coordinate) * (1 if x is None else self._bound_at(x, p) / self._bounds[p])

    def _bound_at(self, x: Floats, p: float) -> float:
        return min(self._bounds[p], max(self._problem.objective.lipschitz_at(x, p), 1e-12))

    def _query(self, x: Floats, p: float, bound: float) -> Query:
        objective = self._problem.objective
        return objective.gradient_query(x, bound) if p == 2 else objective.gradients(x).within(bound, conjugate(p))

    def _handicapped_noise(self, p: float) -> float:
        forecast = self._oracle.forecast(self._query(self._anywhere, p, self._bounds[p]), self._share)
        return length(forecast.deviation, 2) * (1 if p == 2 else _DENSE_HANDICAP)
