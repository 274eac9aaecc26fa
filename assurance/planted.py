"""Faults that the audit must catch. Each is patched into the service of this process, for the length of a block."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from unittest.mock import patch

from veilstat_app.datasets import uploads
from veilstat_core.oracles.local import LocalOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.noise import Noise
from veilstat_core.queries import vectors


def half_the_noise():
    honest = Noise.draw
    return patch.object(Noise, "draw", lambda noise, count: honest(replace(noise, scale=noise.scale / 2), count))


def no_clip():
    def only_scale(values, inverse_bound, _, out):
        out[:] = values * inverse_bound

    return patch.object(vectors, "_clip", only_scale)


def an_exact_row_count():
    def exact(services, _, file):
        return Population(sum(services.storage.open(file).headcounts))

    return patch.object(uploads, "_population", exact)


def a_reused_cohort():
    honest = LocalOracle.ask

    def ask_everyone_again(oracle, query, _):
        untouched = copy.copy(oracle)
        untouched._allowance = copy.copy(oracle._allowance)
        return honest(untouched, query, 1)

    return patch.object(LocalOracle, "ask", ask_everyone_again)


@dataclass(frozen=True)
class Fault:
    plant: Callable
    probe: str
    runs: int
    """Enough for the probe to miss it less than once in a million audits, on a pure ledger."""


FAULTS = {
    "half the noise": Fault(half_the_noise, "central count", 750),
    "no clip": Fault(no_clip, "central mean vector, clipped", 120),
    "an exact row count": Fault(an_exact_row_count, "row count at upload", 75),
    "a reused cohort": Fault(a_reused_cohort, "local counts in 8 rounds", 320),
}
