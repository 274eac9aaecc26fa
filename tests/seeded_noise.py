"""Import the fixture into a test file to make its central noise repeatable. The service itself has no seed."""

import math

import numpy as np
import pytest

from veilstat_core.oracles import central
from veilstat_core.privacy.noise import Noise


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    rng = np.random.default_rng(0)

    def draw(noise, count):
        values = (rng.laplace if noise.laplace else rng.normal)(0, noise.scale, count)
        return np.rint(values.clip(-(2**62), 2**62)).astype(np.int64)

    monkeypatch.setattr(Noise, "draw", draw)
    monkeypatch.setattr(central, "_DRAWS_FOR_A_THREAD", math.inf)  # threads would take the draws in any order
