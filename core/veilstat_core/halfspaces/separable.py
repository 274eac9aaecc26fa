"""Learning a halfspace to a given error, when the examples are separable with a margin (Theorems 6.8 and 6.9).

Each round asks how many examples the weights violate, and stops if that is at most 3/4 of the allowed error. Otherwise
it updates on the mean of the violated examples. VSTAT gives that mean through Lemma 2.2, at a cost in samples of one
over the error. Any other oracle divides one noisy sum by another, and pays its square.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.method import FAILURE
from veilstat_core.halfspaces.rules import Rule
from veilstat_core.means.choice import choose
from veilstat_core.means.estimator import Estimator
from veilstat_core.means.plan import Plan
from veilstat_core.oracles.conditioned import condition
from veilstat_core.oracles.protocol import Kind, Oracle
from veilstat_core.oracles.rare import Vstat, on_event, samples_to_condition
from veilstat_core.queries.base import BLOCK_CELLS, Predicate
from veilstat_core.queries.rowwise import product
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.queries.vectors import Vectors

_COUNT_SHARE = 0.25


@dataclass(frozen=True)
class Halfspace:
    weights: Floats
    updates: int
    error_rate: float
    """The estimated fraction of the examples that the weights get wrong or, in `separate`, violate."""


def separate(oracle: Oracle, examples: Vectors, rule: Rule, error: float, patience: float = math.inf) -> Halfspace:
    """Weights that violate at most a fraction `error` of the signed `examples`, if `rule`'s assumption holds.

    With `patience`, it gives up after that many updates, and promises nothing.
    """
    share, estimator = 1 / _rounds(rule), _estimator(rule, oracle.kind)
    restrict = on_event if isinstance(oracle, Vstat) else condition
    total, met = np.zeros(rule.size), []
    for updates in range(_rounds(rule)):
        weights = rule.weights(total)
        violated = restrict(oracle, _violated(examples, weights, rule.demand(weights)), share * _COUNT_SHARE)
        met.append(Halfspace(weights, updates, min(violated.mass, 1)))
        if violated.mass <= 3 * error / 4 or updates >= patience:
            break
        mean = estimator.estimate(replace(violated, portion=share * (1 - _COUNT_SHARE)), examples, rule.radius)
        total = total + rule.repaired(mean.value, weights)
    return min(met, key=lambda halfspace: halfspace.error_rate)


def plan(rule: Rule, error: float) -> Plan:
    """What `separate` needs of VSTAT, or else of STAT."""
    each, error = _estimator(rule, "exact").plan(rule.tolerance / rule.radius), min(error, 1)
    samples = samples_to_condition(each.tolerance, error / 2)
    return Plan(_rounds(rule) * (each.queries + 1), 3 * error * each.tolerance / 8, samples)


def least_error(oracle: Oracle, rule: Rule) -> float:
    """The least `error` for which the oracle's forecast noise keeps every count and every update in tolerance."""
    share, estimator = 1 / _rounds(rule), _estimator(rule, oracle.kind)
    count = float(oracle.forecast(TotalsQuery([Count()]), share * _COUNT_SHARE).radius(estimator.confidence)[0])
    update = estimator.forecast(oracle, rule.radius, share * (1 - _COUNT_SHARE)) + rule.radius * count
    return max(4 * count, 4 / 3 * update / rule.tolerance)


def _violated(examples: Vectors, weights: Floats, demand: float) -> Predicate:
    length = max(1, BLOCK_CELLS // examples.size)
    return lambda rows: np.concatenate([product(examples.function(b), weights) for b in rows.split(length)]) <= demand


def _rounds(rule: Rule) -> int:
    return math.ceil(rule.most_updates) + 1


def _estimator(rule: Rule, kind: Kind) -> Estimator:
    return replace(choose(rule.size, rule.p, kind), confidence=1 - FAILURE / (2 * _rounds(rule)))
