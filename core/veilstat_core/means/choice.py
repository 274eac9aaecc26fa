"""Which method suits a norm and an oracle."""

from veilstat_core.means.coordinates import Ball, Coordinates
from veilstat_core.means.estimator import Estimator
from veilstat_core.means.hadamard import Hadamard
from veilstat_core.means.kashin import Kashin
from veilstat_core.means.rings import Rings, SparseRings
from veilstat_core.means.rotation import Rotation
from veilstat_core.oracles.protocol import Kind

METHODS: dict[str, type[Estimator]] = {
    method.name: method for method in (Hadamard, Kashin, Rotation, Rings, SparseRings, Coordinates, Ball)
}
"""The methods for l_q norms, with the more specialized first."""


def choose(size: int, norm: float, kind: Kind, *, error: float = 0.1, vstat: bool = False) -> Estimator:
    """`Ball` for an oracle that adds noise. For STAT or VSTAT, the method whose theorem asks least of it.

    `error`, relative to the radius, matters only under VSTAT, where sparse rings can win if it is large.
    """
    if kind != "exact":
        return Ball(size, norm)
    methods = (Coordinates, Hadamard, Kashin, Rings, *([SparseRings] if vstat else []))
    fitting = [method(size, norm) for method in methods if method.serves(norm)]
    return min(fitting, key=lambda estimator: estimator.plan(error).complexity)
