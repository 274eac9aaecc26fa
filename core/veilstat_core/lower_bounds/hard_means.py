"""The distributions of section 3.2, whose mean no algorithm can find with few queries to VSTAT(d / alpha**2) or less.

For hidden signs v, the vector +e_i or -e_i has probability (1 + alpha * v_i) / 2d or (1 - alpha * v_i) / 2d. The mean
is alpha * v / d, of length alpha * d**(1/q - 1) in l_q, and any one query sees only about 1/sqrt(d) of the tilt.
"""

from dataclasses import dataclass

import numpy as np

from veilstat_core.lower_bounds.hiding import HidingOracle, signed_axes
from veilstat_core.means.estimator import Estimator
from veilstat_core.norms import length


@dataclass(frozen=True)
class Search:
    revealed: float
    """The share of the queries that told the distribution from the uniform one."""
    signs_found: float
    """The share of the hidden signs that the estimate has."""
    relative_error: float
    """The error over the length of the mean. Answering 0 scores 1."""


def search_for_signs(estimator: Estimator, alpha: float, samples: float, rng: np.random.Generator) -> Search:
    """Run `estimator` on a random hard distribution, against a hiding VSTAT(`samples`) (Lemma 3.21)."""
    size = estimator.size
    hidden = rng.choice([-1.0, 1.0], size)
    axes, signs = np.tile(np.arange(size), 2), np.repeat([1.0, -1.0], size)
    rows, vectors = signed_axes(axes, signs, size)
    oracle = HidingOracle(rows, 1 + alpha * hidden[axes] * signs, samples)
    estimate, truth = estimator.estimate(oracle, vectors).value, alpha * hidden / size
    error = length(estimate - truth, estimator.norm) / length(truth, estimator.norm)
    return Search(oracle.revealed / oracle.queries, float(np.mean(estimate * hidden > 1e-12)), error)
