"""`auto` at realistic budgets. Central noise is seeded. Local tests leave over five deviations of room."""

import numpy as np
import pytest

from benchmarks.models import Task
from benchmarks.shapes import SHAPES, coin, correlated, task
from benchmarks.tables import adult
from tests.seeded_noise import seeded_noise  # noqa: F401
from veilstat_core.convex.auto import minimize, purse
from veilstat_core.convex.auto.survey import survey
from veilstat_core.convex.domains import Everywhere
from veilstat_core.convex.losses import Hinge
from veilstat_core.convex.mean_loss import MeanLoss
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.conditioned import condition
from veilstat_core.oracles.protocol import Estimate, Uncertainty
from veilstat_core.oracles.watched import Watched

ROWS = 6000
EFFECTS = np.array([0.8, -0.5, 0, 0.6, -0.4])


def drawn(rng, loss, bound=6):
    numbers, codes = correlated(rng, ROWS, 3, 1), rng.choice(3, ROWS, p=[0.6, 0.35, 0.05])
    scores = numbers @ EFFECTS[:3] + np.append(0, EFFECTS[3:])[codes] - 1
    y = coin(rng, scores) if loss == "logistic" else scores + rng.normal(size=ROWS)
    return task("drawn", numbers, [(-bound, 2 * bound)] * 3, [(codes, 3)], y)


@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize("epsilon", [0.6, 5])
def test_intervals_cover_the_true_coefficients(loss, epsilon):
    rng, hits, misses = np.random.default_rng(1), [], []
    for _ in range(36):
        table, name = drawn(rng, loss)
        problem = Task(table, name)
        fit = minimize(problem.objective, condition(problem.oracle(epsilon, False), None, 0.01), Everywhere())
        unit = 2 * table.columns["y"]["max"] if loss == "squared" else 1
        own = unit * np.diag([1 / 18] * 3 + [1] * 4)[[0, 1, 2, 4, 5]]
        for ends, estimate, truth in zip(fit.errors.intervals(own, fit.x), own @ fit.x, EFFECTS, strict=True):
            if ends:
                hits.append(ends[0] <= truth <= ends[1])
                misses.append((estimate - truth) / (ends[1] - ends[0]) * 3.92)
    assert len(hits) >= 130
    assert np.mean(hits) >= 0.92
    assert np.std(misses) > 0.45, "the intervals are needlessly wide"


def long_tailed(rng):
    """A log-normal target, whose spread grows with a log-normal feature."""
    numbers = np.column_stack([np.exp(rng.normal(size=20_000)), rng.normal(size=(20_000, 2))])
    y = (1 + numbers[:, 0] + (numbers[:, 1] > 0)) * np.exp(1.2 * rng.normal(size=20_000))
    table, loss = task("tailed", numbers, [(0, 100), (-5, 5), (-5, 5)], [], y)
    table.columns["y"]["min"] = 0
    return table, loss


@pytest.mark.parametrize(
    ("shape", "least_shown"),
    [
        (lambda rng: (adult(), "logistic", "high_income"), {0.1: 0, 1: 25, 10: 40}),
        (SHAPES["rare"], {1: 20}),
        (SHAPES["skewed"], {0.1: 8, 1: 10}),
        (long_tailed, {0.3: 2, 1: 3.5, 10: 3.5}),
    ],
    ids=["adult", "rare", "skewed", "tailed"],
)
def test_intervals_cover_the_exact_fit_despite_long_tails_rare_levels_and_collinearity(shape, least_shown):
    problem = Task(*shape(np.random.default_rng(0)))
    for epsilon, least in least_shown.items():
        shown, held = problem.coverage(epsilon, False, runs=10)
        assert shown >= least
        assert shown < 1 or held >= 0.94


def test_only_collinear_features_lose_their_intervals():
    rng = np.random.default_rng(5)
    a, b = rng.normal(size=(2, 20_000))
    problem = Task(*task("twins", np.column_stack([a, a, b]), [(-5, 5)] * 3, [], coin(rng, a + b)))
    for fit in (problem.fit(1, False) for _ in range(5)):
        assert [ends is None for ends in fit.errors.intervals(problem.own[:3], fit.x)] == [True, True, False]


def test_a_hinge_fit_leaves_a_start_at_which_no_row_is_near_the_kink():
    rng = np.random.default_rng(6)
    numbers = correlated(rng, 1500, 3, 1)
    problem = Task(*task("even", numbers, [(-5, 5)] * 3, [], coin(rng, numbers @ [2, -1, 0] + 0.2)))
    hinge, signs = MeanLoss(Hinge(), problem.objective.design, problem.objective.targets), 2 * problem.targets[:, 0] - 1
    fits = [minimize(hinge, problem.oracle(100, False), Everywhere()).x for _ in range(15)]
    *ours, logistic = (np.maximum(1 - signs * (problem.inputs @ x), 0).mean() for x in [*fits, problem.best])
    assert max(ours) < logistic


@pytest.mark.parametrize(("loss", "bound"), [("logistic", 6), ("squared", 6), ("squared", 300)])
def test_it_beats_tuned_gradient_descent(loss, bound):
    problem = Task(*drawn(np.random.default_rng(2), loss, bound))
    assert np.median([problem.ours(1, False) for _ in range(5)]) < problem.rival(1, False, runs=2)


def test_it_spends_its_whole_allowance_and_pays_for_every_scan(monkeypatch):
    problem, shares, scans, total = Task(*drawn(np.random.default_rng(3), "logistic")), [], [], MemoryTable.total
    monkeypatch.setattr(MemoryTable, "total", lambda *call, **how: scans.append(1) or total(*call, **how))
    minimize(problem.objective, Watched(problem.oracle(1, False), shares.append), Everywhere())
    assert sum(shares) == pytest.approx(1)
    assert len(scans) == len(shares)


def test_local_clipping_does_not_inflate_a_small_model():
    rng = np.random.default_rng(4)
    numbers = rng.normal(size=(30_000, 2))
    problem = Task(*task("pair", numbers, [(-4, 4)] * 2, [], coin(rng, numbers @ [1, -0.5] - 0.5)))
    fits = [minimize(problem.objective, problem.oracle(3, True), Everywhere()) for _ in range(30)]
    assert np.mean([fit.x[0] / 8 for fit in fits]) == pytest.approx(1, abs=0.15)


def test_local_clipping_does_not_inflate_a_strong_model():
    table = adult()
    table.columns = {name: table.columns[name] for name in ("age", "education_num", "sex", "high_income")}
    problem = Task(table, "logistic", "high_income")
    exact = problem.inputs @ problem.best
    slopes = [np.polyfit(exact, problem.inputs @ problem.fit(2, True).x, 1)[0] for _ in range(80)]
    assert np.median(slopes) == pytest.approx(1, abs=0.14)


def test_the_survey_does_not_zoom_in_on_a_column_that_is_mostly_zero():
    problem = Task(adult(), "logistic", "high_income")
    designs, spreads = [problem.objective.design, problem.objective.targets], problem.inputs.std(axis=0)
    for _ in range(400):
        profile, _ = survey(purse.Purse(problem.oracle(0.1, False)), designs)
        assert (profile.spread > spreads / 50).all()


def test_chance_counts_far_out_do_not_set_the_clip():
    counts = np.zeros(48)
    counts[[20, 21, 23, 44, 46]] = 500, 40, 3.5, 3.5, 3.5
    believed = purse._believable(Estimate(counts, Uncertainty(np.ones(48), np.zeros(48))))
    assert np.flatnonzero(believed).tolist() == [20, 21, 23]
