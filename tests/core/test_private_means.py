"""Means through private oracles: error bounds, plans, and what fitting the noise gains and risks."""

import math
from fractions import Fraction

import numpy as np
import pytest

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.means.auto import auto_mean, split
from veilstat_core.means.bounds import norm_bound
from veilstat_core.means.choice import METHODS
from veilstat_core.means.matching import Matching
from veilstat_core.means.plan import Plan
from veilstat_core.means.regions import Region, Support, shaped_axes
from veilstat_core.norms import length, lengths
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.local.oracle import LocalOracle
from veilstat_core.oracles.protocol import Estimate, Population, Uncertainty
from veilstat_core.privacy.costs import Cost
from veilstat_core.queries.vectors import Vectors

RNG = np.random.default_rng(0)
KINDS = ["zcdp", "pure", "local"]


def private(points, kind, price):
    table, population = MemoryTable(Rows({"w": points})), Population(len(points))
    if kind == "local":
        return LocalOracle(table, population, price)
    return CentralOracle(table, population, Cost(Fraction(price), kind == "pure"))


class Seeded:
    """Exact clipped sums plus seeded noise of the size that a private oracle forecasts, so that figures repeat."""

    def __init__(self, points, kind, price, rng):
        self.rows, self.real, self.rng, self.used = Rows({"w": points}), private(points, kind, price), rng, 0
        self.kind, self.population, self.forecast = kind, self.real.population, self.real.forecast

    def ask(self, query, share):
        self.used += share
        error = self.forecast(query, share)
        noise = self.rng.laplace(0, 0.5**0.5, query.size) if error.laplace else self.rng.normal(size=query.size)
        return Estimate(
            query.finish(query.sums(self.rows)) * query.units() / len(self.rows) + noise * error.deviation, error
        )


def trials(points, high, kind, price, runs, norm=2, where=None, **options):
    """Each run's error and bound, for rows between 0 and `high`."""
    size, rng, results = points.shape[1], np.random.default_rng(1), []
    truth = (points if where is None else points[where({"w": points})]).mean(axis=0)
    for _ in range(runs):
        oracle, support = Seeded(points, kind, price, rng), Support(np.zeros(size), np.ones(size) * high, norm)
        mean = auto_mean(Matching(oracle, where), Vectors.of_matrix("w", size), support, **options)
        assert oracle.used == pytest.approx(1)
        results.append((length(mean.value - truth, norm), mean.error))
    return np.array(results).T


@pytest.mark.parametrize("laplace", [False, True])
@pytest.mark.parametrize("norm", [1, 1.5, 2, 5, 1000, math.inf])
@pytest.mark.parametrize(
    "deviation", [np.ones(1), np.ones(40), np.geomspace(0.01, 1, 12)], ids=["one", "even", "uneven"]
)
def test_the_bound_on_a_norm_of_noise_is_valid_and_not_far_off(deviation, norm, laplace):
    rng, shape = np.random.default_rng(0), (5000, len(deviation))
    noise = deviation * (rng.laplace(0, 0.5**0.5, shape) if laplace else rng.normal(size=shape))
    bound = norm_bound(Uncertainty(deviation, 0 * deviation, laplace), norm, 0.95)
    assert 0.96 < bound / np.quantile(lengths(noise, norm), 0.95) < 1.8


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("method", "norm"),
    [
        ("ball", 2),
        ("coordinate", math.inf),
        ("hadamard", 1),
        ("kashin", 2),
        ("rotation", 2),
        ("rings", 2.2),
        ("sparse_rings", 1.5),
    ],
)
def test_a_named_methods_bound_covers_real_noise(method, norm, kind):
    """At this confidence a miss would be a fault."""
    points = RNG.normal(0.3, 1, (400, 24))
    points /= lengths(points, norm)[:, None]
    estimator, oracle = METHODS[method](24, norm, confidence=1 - 1e-9), private(points, kind, 8.0)
    mean = estimator.estimate(oracle, Vectors.of_matrix("w", 24))
    assert 0 < length(mean.value - points.mean(axis=0), norm) <= mean.error


@pytest.mark.parametrize("kind", ["zcdp", "local"])
def test_a_plan_names_enough_people_and_not_far_too_many(kind):
    plan, query = Plan(16, 0.05), Vectors.of_matrix("w", 16).within(1, math.inf)
    people = plan.local_people(1) if kind == "local" else plan.central_people(1)
    error = private(np.zeros((math.ceil(people), 1)), kind, 1.0).forecast(query, 1)
    assert 0.6 < error.radius(0.95 ** (1 / 16)).max() / plan.tolerance <= 1
    assert plan.local_people(1) == pytest.approx(16 * 24_200, rel=0.01)
    assert plan.rho(plan.central_people(0.3)) == pytest.approx(0.3)
    assert Plan(1000, 0.1).pmw_people(0.0175, math.log(64)) == pytest.approx(2.3e6, rel=0.02)


@pytest.mark.parametrize("ball", [1, 2, math.inf])
@pytest.mark.parametrize("norm", [1, 2, 3, math.inf])
def test_shaped_axes_hold_the_box_with_the_least_noise(ball, norm):
    halves = np.geomspace(1, 50, 4)
    axes = shaped_axes(halves, ball, norm)
    assert length(halves / axes, ball) == pytest.approx(1)
    others = axes * np.random.default_rng(0).lognormal(0, 0.2, (200, 4))
    assert np.all(lengths(others, norm) * lengths(halves / others, ball) >= length(axes, norm) * (1 - 1e-9))


@pytest.mark.parametrize("ball", [1, 2])
def test_a_split_row_loses_nothing_and_stays_in_the_ball(ball):
    rng, support = np.random.default_rng(0), Support(np.zeros(3), np.array([1, 10, 100.0]), 2)
    points = np.vstack([rng.random((300, 3)) ** 3, np.ones(3)]) * support.high
    inner = Region(support.high / 10, np.array([20, 9, 8.0]), ball, np.linalg.qr(rng.normal(size=(3, 3)))[0])
    outer = support.around(inner.centre, ball)
    parts = split(points, inner, outer)
    assert lengths(parts, ball).max() == pytest.approx(1)
    assert np.allclose([inner.centre + inner.offset(row[:3]) + outer.offset(row[3:]) for row in parts], points)
    assert abs(parts[lengths(inner.inward(points), ball) < 0.99, 3:]).max() < 1e-6


@pytest.mark.parametrize(("kind", "price"), [("zcdp", 0.05), ("pure", 1.0), ("local", 6.0)])
@pytest.mark.parametrize("norm", [1, 2, math.inf])
def test_loose_bounds_cost_little(kind, price, norm):
    points = np.random.default_rng(0).normal(30, 2, (4000, 5)).clip(0)
    (fitted, bounds), (plain, _) = (trials(points, 100, kind, price, 5, norm, adapt=adapt) for adapt in (True, False))
    assert np.median(fitted) < np.median(plain) / 2
    assert np.all(fitted <= bounds)


@pytest.mark.parametrize(("kind", "price"), [("zcdp", 0.05), ("local", 6.0)])
def test_rows_that_fill_their_bounds_lose_little_to_the_looks(kind, price):
    points = np.random.default_rng(0).integers(0, 2, (3000, 12)).astype(float)
    (fitted, bounds), (plain, _) = (trials(points, 1, kind, price, 12, adapt=adapt) for adapt in (True, False))
    assert np.mean(fitted) < 1.25 * np.mean(plain)
    assert np.mean(fitted <= bounds) > 0.9


@pytest.mark.parametrize("outliers", [3, 15, 60, 250])
def test_a_lump_at_the_bound_is_never_lost_unannounced(outliers):
    points = np.random.default_rng(0).normal(30, 2, (4000, 3))
    points[:outliers] = 1000
    (fitted, bounds), (_, plain_bounds) = (
        trials(points, 1000, "zcdp", 0.05, 6, adapt=adapt) for adapt in (True, False)
    )
    assert np.all(fitted <= bounds)
    assert fitted.max() < 4 * plain_bounds.mean()


@pytest.mark.parametrize("kind", KINDS)
def test_the_bound_covers_a_filtered_mean_whose_count_is_noisy(kind):
    points = np.random.default_rng(0).random((1500, 2))
    errors, bounds = trials(points, 1, kind, 1.0, 40, where=lambda rows: rows["w"][:, 0] > 0.7)
    assert np.mean(errors <= bounds) >= 0.95
    assert np.median(bounds) < 12 * np.median(errors)
