import multiprocessing
from fractions import Fraction

import numpy as np
import pytest

from veilstat_core.privacy.costs import Cost
from veilstat_core.privacy.noise import LIMIT, Noise, add_noise


def has_scale(draws, scale, laplace):
    """With 4,000 draws the mean magnitude has a standard error under 1.6%, so 12% is over seven of them."""
    return abs(np.abs(draws).mean() / (scale if laplace else scale * np.sqrt(2 / np.pi)) - 1) < 0.12


@pytest.mark.parametrize(("pure", "scale"), [(True, 2400), (False, 600)])
def test_calibrated_noise_has_its_scale_and_no_other(pure, scale):
    draws = Noise.calibrated(Cost(Fraction(1, 8), pure), l1=300, l2=300).draw(4000)
    assert has_scale(draws, scale, pure)
    assert not has_scale(draws, 0.7 * scale, pure)
    assert not has_scale(draws, 1.3 * scale, pure)


def test_seeding_numpy_does_not_repeat_noise():
    def seeded():
        np.random.seed(0)
        return Noise(1e6, False).draw(4).tolist()

    assert seeded() != seeded()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_draws_other_noise():
    noise, context = Noise(1e6, False), multiprocessing.get_context("fork")
    noise.draw(4)
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(noise.draw(4).tolist()))
    child.start()
    assert noise.draw(4).tolist() != ours.recv()
    child.join()


def test_huge_noise_saturates_without_wrapping():
    sums, ends = np.array([LIMIT, -LIMIT, LIMIT, 5]), np.iinfo(np.int64)
    assert add_noise(sums, np.array([ends.max, ends.max, ends.min, -7])).tolist() == [LIMIT, LIMIT, -LIMIT, -2]
    assert np.all(np.abs(add_noise(sums, Noise(1e30, True).draw(4))) == LIMIT)
