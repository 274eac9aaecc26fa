import numpy as np
import pytest

from assurance.audit import PURE, ZCDP, audit
from assurance.bounds import chances, epsilon_at_least, rho_at_least
from assurance.planted import FAULTS
from assurance.probes import PROBES


@pytest.mark.parametrize("name", FAULTS)
def test_the_audit_catches_a_planted_fault(steward, name):
    fault = FAULTS[name]
    with fault.plant():
        assert audit(steward, PROBES[fault.probe], PURE, fault.runs).over_price


@pytest.mark.parametrize("name", ["central mean vector, clipped", "local count"])
def test_the_service_passes(steward, name):
    assert not audit(steward, PROBES[name], ZCDP, 100).over_price


def test_the_bounds_come_near_the_truth_from_below():
    rng = np.random.default_rng(0)
    laplace, normal = rng.laplace(size=(3, 200_000)), rng.normal(size=(3, 200_000))
    assert 0.9 < epsilon_at_least(*chances(laplace[0], laplace[1] + 1, laplace[2]), delta=0) <= 1
    assert 0.3 < rho_at_least(*chances(normal[0], normal[1] - 1, normal[2])) <= 0.5
