"""Which method suits a norm and an oracle."""

from veilstat_core.means.coordinates import Ball, Coordinates
from veilstat_core.means.estimator import Estimator
from veilstat_core.means.hadamard import Hadamard
from veilstat_core.means.kashin import Kashin
from veilstat_core.oracles.protocol import Kind


def choose(size: int, norm: float, kind: Kind) -> Estimator:
    """`Ball` for an oracle that adds noise. For STAT, the method whose theorem allows the loosest tolerance."""
    if kind != "exact":
        return Ball(size, norm)
    fitting = [method(size, norm) for method in (Coordinates, Hadamard, Kashin) if method.serves(norm)]
    return max(fitting, key=lambda estimator: estimator.plan(1).tolerance)
