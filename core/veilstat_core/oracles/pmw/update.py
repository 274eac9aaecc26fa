"""The multiplicative update after a miss: the least change of weights, in relative entropy, that meets a measurement.

The new weights are the old ones times exp(step . query(point)). Where the textbook takes one small fixed step, this
finds the steps that close the gap, so that one mistake costs one update.
"""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from veilstat_core.arrays import Floats, Ints
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.pmw.hypothesis import Hypothesis, counts_people
from veilstat_core.oracles.protocol import Estimate, Population
from veilstat_core.queries.base import BLOCK_CELLS, Query
from veilstat_core.queries.totals import TotalsQuery

MAX_ENTRIES = 2**23
"""Points times coordinates that are corrected at once."""
LARGEST_EXPONENT = 10
_PASSES = 25


def project(hypothesis: Hypothesis, query: Query, measured: Estimate, population: Population) -> Hypothesis:
    """The hypothesis, moved to the measurement in the coordinates where their gap stands out from the noise."""
    per_row = population.people / hypothesis.rows
    gap = measured.value - hypothesis.mean(query, population)
    signal = abs(gap) / np.maximum(measured.error.deviation, 1e-300)
    signal[counts_people(query, population) | (query.reach < 1e-100)] = 0
    chance = math.sqrt(2 * math.log(2 * query.size))
    worst = np.argsort(-signal)[: np.count_nonzero(signal > chance)]
    if not len(worst):
        return hypothesis
    values, worst = point_values(query, hypothesis.points, worst)
    shares = hypothesis.shares
    target = shares @ values + per_row * gap[worst] * (1 - (chance / signal[worst]) ** 2) / query.reach[worst]
    # Steps are in units of each coordinate's size on the points, which makes the problem well scaled.
    size = np.sqrt(np.maximum(shares @ values**2, 1e-12))

    def dual(steps: Floats) -> tuple[float, Floats]:
        exponents = values @ (steps / size)
        peak = exponents.max()
        weights = shares * np.exp(exponents - peak)
        mass = weights.sum()
        return peak + math.log(mass) - (steps / size) @ target, (weights @ values / mass - target) / size

    limits = np.outer(size, [-LARGEST_EXPONENT, LARGEST_EXPONENT])
    options = {"maxfun": _PASSES, "gtol": 1e-7, "ftol": 1e-13}
    steps = minimize(dual, np.zeros(len(worst)), jac=True, method="L-BFGS-B", bounds=limits, options=options).x
    return hypothesis.tilted(values @ (steps / size))


def point_values(query: Query, points: Rows, wanted: Ints) -> tuple[Any, Ints]:
    """Each point's value, over its reach, in as many of the wanted coordinates as fit; and those coordinates."""
    most, reach = MAX_ENTRIES // len(points), np.maximum(query.reach, 1e-100)
    if isinstance(query, TotalsQuery):
        measures = np.array(list(dict.fromkeys(wanted // query.groups))[:most])
        wanted = wanted[np.isin(wanted // query.groups, measures)]
        groups, cells = dataclasses.replace(query, measures=[query.measures[i] for i in measures]).cells(points)
        places = groups[:, None] + query.groups * measures
        starts = np.arange(0, cells.size + 1, cells.shape[1])
        whole = sparse.csr_array((cells.ravel(), places.ravel(), starts), shape=(len(points), query.size))
        return whole[:, wanted] @ sparse.diags_array(1 / reach[wanted]), wanted
    wanted = wanted[:most]
    blocks = points.split(max(1, BLOCK_CELLS // query.size))
    return np.concatenate([query.dense(block)[:, wanted] for block in blocks]) / reach[wanted], wanted
