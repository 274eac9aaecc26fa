"""Each mean method against the adversarial oracles, at its theorem's tolerance and at a much looser one."""

import math

import numpy as np
import pytest
from scipy.optimize import linprog

from benchmarks.table1 import sparse_and_dense
from veilstat_core.convex.domains import Ball as BallDomain
from veilstat_core.data.rows import Rows
from veilstat_core.errors import Invalid
from veilstat_core.means.choice import choose
from veilstat_core.means.coordinates import Ball, Coordinates
from veilstat_core.means.embedding import by_facets, by_vertices, embed, john_ellipsoid
from veilstat_core.means.hadamard import Hadamard
from veilstat_core.means.kashin import Frame, Kashin
from veilstat_core.means.linear import minimize_linear
from veilstat_core.means.rings import Rings, SparseRings, ring, ring_count
from veilstat_core.means.rotation import Rotation, median, random_rotation
from veilstat_core.norms import conjugate, length, lengths
from veilstat_core.oracles.exact import ExactOracle, StatOracle, VstatOracle, adversaries, bent, hiding, upward
from veilstat_core.queries.vectors import Vectors

ERROR, RADIUS, ROUNDING = 0.1, 3.0, 1 + 1e-9
RNG = np.random.default_rng(0)
NORMALS, VERTICES, MATRIX = (
    RNG.normal(size=(40, 10)),
    RNG.normal(size=(100, 10)) * np.arange(1, 11),
    RNG.normal(size=(9, 4)),
)


def hull_norm(vector):
    return linprog(np.ones(200), A_eq=np.hstack([VERTICES.T, -VERTICES.T]), b_eq=vector).fun


def in_lq(method, size, norm, queries, tolerance, **options):
    estimator = method(size, norm, rng=np.random.default_rng(1), **options)
    case = estimator, lambda vector: length(vector, norm), queries, tolerance
    return pytest.param(*case, id=f"{method.name}-{size}-{norm}{'-boost' * bool(options)}")


def embedded(inner, tolerance):
    case = embed(MATRIX, inner), lambda vector: length(MATRIX @ vector, inner.norm), 33, tolerance
    return pytest.param(*case, id=f"embedding-{inner.norm}")


# Each has the theorem's most queries, and its least tolerance in units of the error.
CASES = [
    in_lq(Coordinates, 50, math.inf, 50, 1),
    in_lq(Coordinates, 64, 2, 64, 1 / 8),
    in_lq(Ball, 1, 2, 1, 1),
    in_lq(Hadamard, 64, 1, 64, 1 / 8),
    in_lq(Hadamard, 37, 1, 74, 37**-0.5),
    *(in_lq(Kashin, size, 2, 2 * size + 1, 1 / 5) for size in (1, 16, 1024)),
    in_lq(Kashin, 100, 2, 400, 1 / 5),
    in_lq(Kashin, 64, 1.5, 129, 1 / 2 / 5),
    in_lq(Rotation, 3, 2, 3, 3**-0.5),
    in_lq(Rotation, 256, 2, 256, 1 / (2 * math.sqrt(2 * math.log(16 / 0.05 / ERROR**2)))),
    in_lq(Rotation, 64, 2, 11 * 64, 1 / (6 * math.sqrt(2 * math.log(16 * 8 * 9 / ERROR**2))), boost=True),
    *(in_lq(Rings, size, 3, 3 * size * math.log2(size), 1 / 6 / math.log2(size)) for size in (8, 63, 64, 512)),
    in_lq(Rings, 1024, 2.2, 3 * 1024 * 10, 1 / 70),
    pytest.param(by_facets(NORMALS), lambda vector: abs(NORMALS @ vector).max(), 40, 1 / 2, id="facets"),
    pytest.param(by_vertices(VERTICES), hull_norm, 33, 1 / 5 / math.sqrt(10.5), id="vertices"),
    embedded(Hadamard(9, 1), 1 / 6),
    embedded(Kashin(9, 2, rng=RNG), 1 / 5),
    embedded(Kashin(9, 1.5, rng=RNG), 1 / 15),
]


def worst_run(estimator, measure, make_oracle, points):
    """The greatest error, bound and number of queries over the adversaries. Errors are relative to the radius."""
    runs = []
    for adversary in [*adversaries(0).values(), hiding(Rows({"w": -points}))]:
        oracle = make_oracle(Rows({"w": points}), adversary)
        forecast = estimator.forecast(oracle, RADIUS)
        assert oracle.queries == 0
        mean = estimator.estimate(oracle, Vectors.of_matrix("w", estimator.size), RADIUS)
        error = measure(mean.value - points.mean(axis=0))
        assert error <= min(mean.error, forecast) * ROUNDING
        runs.append((error / RADIUS, mean.error / RADIUS, oracle.queries))
    return np.max(runs, axis=0)


def on_sphere(size, measure):
    return np.array([point * RADIUS / measure(point) for point in sparse_and_dense(size)])


@pytest.mark.parametrize(("estimator", "measure", "queries", "tolerance"), CASES)
def test_the_theorem_holds_and_a_loose_oracle_breaks_it(estimator, measure, queries, tolerance):
    plan, points = estimator.plan(ERROR), on_sphere(estimator.size, measure)
    assert plan.tolerance * ROUNDING >= tolerance * ERROR

    def run(looser):
        return worst_run(estimator, measure, lambda rows, foe: StatOracle(rows, looser * plan.tolerance, foe), points)

    _, bound, asked = run(1)
    assert bound <= ERROR * ROUNDING
    assert asked == plan.queries <= queries
    assert run(50)[0] > ERROR


@pytest.mark.parametrize("size", [4, 16, 256])
def test_sparse_rings_hold_under_vstat(size):
    estimator, error = SparseRings(size, 1.5), 0.2
    plan, points = estimator.plan(error), on_sphere(size, lambda vector: length(vector, 1.5))
    assert plan.complexity <= (16 * math.log2(size) / error) ** 3

    def run(samples):
        return worst_run(estimator, lambda v: length(v, 1.5), lambda rows, foe: VstatOracle(rows, samples, foe), points)

    _, bound, asked = run(plan.complexity)
    assert bound <= error * ROUNDING
    assert asked == plan.queries <= 2 * size * math.log2(size)
    assert run(4)[0] > error


def test_sparse_rings_do_not_take_stat_for_vstat():
    """Noise on empty coordinates passes a threshold that is meant for VSTAT. The bound must own up to it."""
    size, samples = 4096, 10**5
    rows, vectors, estimator = Rows({"w": np.eye(3, size)}), Vectors.of_matrix("w", size), SparseRings(size, 1.5)
    strong, weak = (
        estimator.estimate(oracle, vectors)
        for oracle in (VstatOracle(rows, samples, upward), StatOracle(rows, samples**-0.5, upward))
    )
    assert length(weak.value - rows["w"].mean(axis=0), 1.5) <= weak.error
    assert weak.error > 2 * strong.error


def test_a_bent_function_makes_hadamard_tight():
    oracle = StatOracle(Rows({"w": np.zeros((1, 64))}), ERROR / 8, bent)
    assert length(Hadamard(64, 1).estimate(oracle, Vectors.of_matrix("w", 64)).value, 1) == pytest.approx(ERROR)


def test_kashin_counts_what_it_leaves_out_of_vectors_aligned_with_its_frame():
    frame = Frame.random(256, np.random.default_rng(5))
    aligned = frame.decode(np.eye(1, 512, 300)[0])
    aligned /= length(aligned, 2)
    oracle = ExactOracle(Rows({"w": aligned[None]}), strict=True)
    mean = Kashin(256, rng=np.random.default_rng(5)).estimate(oracle, Vectors.of_matrix("w", 256))
    assert length(mean.value - aligned, 2) == pytest.approx(mean.error)
    assert 0.01 < mean.error < 0.15


@pytest.mark.parametrize("size", [5, 16, 128, 1000])
def test_kashin_encodes_each_row_alone_and_almost_exactly(size):
    frame, points = Frame.random(size, np.random.default_rng(0)), sparse_and_dense(size, 37)
    points /= lengths(points, 2)[:, None]
    encoded = frame.encode(points)
    assert np.array_equal(encoded, np.concatenate([frame.encode(point[None]) for point in points]))
    assert encoded[:, -1].max() < 0.005
    assert frame.encode(points[:0]).shape == (0, encoded.shape[1])


def test_rotation_truncates_a_vector_aligned_with_its_basis_and_the_median_outvotes_that_run():
    aligned = random_rotation(128, np.random.default_rng(3))[:, 0]
    errors = []
    for boost in (False, True):
        estimator = Rotation(128, boost=boost, rng=np.random.default_rng(3))
        mean = estimator.estimate(StatOracle(Rows({"w": aligned[None]}), 0.01), Vectors.of_matrix("w", 128))
        errors.append(length(mean.value - aligned, 2))
    assert errors[0] > 0.3
    assert errors[1] < 1e-9
    assert median(np.array([[90.0], [1], [2], [-70], [3]])) == 2


def test_rings_add_up_to_the_vector():
    points, rings = sparse_and_dense(512) / 3, ring_count(512, 2.2)
    parts = [ring(points, index, rings) for index in range(rings + 1)]
    assert all(part.any() for part in parts)
    assert np.array_equal(sum(parts), points)


def test_johns_ellipsoid_lies_between_the_hull_and_its_multiple():
    matrix, distortion = john_ellipsoid(VERTICES)
    assert lengths(VERTICES @ matrix.T, 2).max() == pytest.approx(1)
    assert all(hull_norm(point) <= distortion * length(matrix @ point, 2) for point in NORMALS[:10])
    assert distortion <= math.sqrt(10.5)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, math.inf])
def test_linear_optimization_is_within_its_gap(p):
    norm, domain = conjugate(p), BallDomain(p="inf" if p == math.inf else p, radius=1)
    estimator, points = choose(64, norm, "exact"), on_sphere(64, lambda vector: length(vector, norm)) / RADIUS
    truth = points.mean(axis=0)

    def gaps(tolerance):
        for adversary in adversaries(0).values():
            oracle = StatOracle(Rows({"w": points}), tolerance, adversary)
            found = minimize_linear(oracle, Vectors.of_matrix("w", 64), estimator, domain.minimize_linear)
            yield found.point @ truth + length(truth, norm), found.gap

    tolerance = estimator.plan(0.01).tolerance
    assert all(gap <= bound <= 0.02 * ROUNDING for gap, bound in gaps(tolerance))
    assert max(gaps(100 * tolerance))[0] > 0.02


@pytest.mark.parametrize(
    ("size", "norm", "method"),
    [
        (4, 2, Coordinates),
        (64, 2, Kashin),
        (64, 1, Hadamard),
        (4096, 1.5, Kashin),
        (2**40, 3, Rings),
        (9, 9, Coordinates),
    ],
)
def test_the_choice_asks_least_of_the_oracle(size, norm, method):
    assert type(choose(size, norm, "exact")) is method
    assert type(choose(size, norm, "local")) is Ball


def test_sparse_rings_are_chosen_only_under_vstat_and_their_plan_stays_finite():
    assert type(choose(2**200, 1.5, "exact", vstat=True)) is SparseRings
    assert type(choose(2**200, 1.5, "exact")) is Kashin
    assert np.isfinite(list(SparseRings(1000, 1.0001).plan(0.01).outline().values())).all()
    with pytest.raises(Invalid, match="above 1"):
        SparseRings(10, 2)
