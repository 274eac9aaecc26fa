"""Planted k-XOR and k-SAT, and a convex relaxation that tells them from random constraints (section 6.1).

A constraint on the set S of variables becomes the linear cost +e_S or -e_S, in one dimension for each set. The least
mean cost over the cube is -1 if an assignment is planted and 0 if not. So whatever solves that program decides the
problem (Theorem 6.2), and inherits its lower bound of about VSTAT(n**k).
"""

import math
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from veilstat_core.arrays import Floats, Ints
from veilstat_core.lower_bounds.hiding import HidingOracle, signed_axes
from veilstat_core.means.hadamard import Hadamard
from veilstat_core.means.linear import minimize_linear
from veilstat_core.queries import rowwise


@dataclass(frozen=True)
class Constraints:
    """Every possible constraint, and which of them the planted distribution draws."""

    variables: Ints
    """Shaped (constraints, k). Constraints on one set of variables are consecutive."""
    signs: Floats
    """For XOR, one column with the product that is demanded. For SAT, -1 for each literal that is negated."""
    planted: Floats
    sets: int


@dataclass(frozen=True)
class Decision:
    planted: bool
    value: float
    """The oracle's answer for the mean cost of the point that was found."""
    revealed: float
    """The share of the queries that told the distribution from the uniform one."""


def planted_xor(assignment: Floats, arity: int) -> Constraints:
    """The parities of `arity` variables that an assignment of 1 and -1 satisfies."""
    variables, signs, sets = _every_constraint(len(assignment), arity, 1)
    return Constraints(variables, signs, 1.0 * (assignment[variables].prod(axis=1) == signs[:, 0]), sets)


def planted_sat(assignment: Floats, arity: int) -> Constraints:
    """The clauses with an odd number of true literals. All satisfied clauses would give the assignment away at once."""
    variables, signs, sets = _every_constraint(len(assignment), arity, arity)
    return Constraints(variables, signs, (assignment[variables] == signs).sum(axis=1) % 2.0, sets)


def samples_to_decide(constraints: Constraints) -> float:
    """The n for which VSTAT(n) lets `decide` find a point within 1/2 of the optimum, and so always be right."""
    return Hadamard(constraints.sets, 1).plan(1 / 4).complexity


def decide(constraints: Constraints, samples: float, *, planted: bool) -> Decision:
    """Solve the relaxation against a hiding VSTAT(`samples`), and judge by one more query, for the value."""
    count, sets = len(constraints.signs), constraints.sets
    rows, costs = signed_axes(np.arange(count) // (count // sets), constraints.signs.prod(axis=1), sets)
    oracle = HidingOracle(rows, constraints.planted if planted else np.ones(count), samples)
    point = minimize_linear(oracle, costs, Hadamard(sets, 1), lambda cost: -np.sign(cost), share=0.5).point
    at_point = costs.map(lambda cost: rowwise.product(cost, point), 1)
    value = float(oracle.ask(at_point.within(1, math.inf), 0.5).value[0])
    return Decision(value < -1 / 4, value, oracle.revealed / oracle.queries)


def _every_constraint(variables: int, arity: int, signs: int) -> tuple[Ints, Floats, int]:
    sets = np.array(list(combinations(range(variables), arity)))
    patterns = np.array(list(product([1.0, -1.0], repeat=signs)))
    return sets.repeat(len(patterns), axis=0), np.tile(patterns, (len(sets), 1)), len(sets)
