"""Mean vectors over HTTP."""

import numpy as np
import pandas as pd
import pytest

from tests.support import ok, refused, sample_frame

PAIR = ["age", "won"]
DIAMOND = [[1, 1], [1, -1], [0.5, 0]]
NAMED = [
    {"method": "auto"},
    {"method": "auto", "norm": "inf"},
    {"method": "ball", "norm": 1.5},
    {"method": "coordinate", "norm": "inf"},
    {"method": "hadamard", "norm": 1},
    {"method": "kashin"},
    {"method": "kashin", "norm": 1.5},
    {"method": "rotation"},
    {"method": "rotation", "boost": True},
    {"method": "rings", "norm": 3},
    {"method": "sparse_rings", "norm": 1.5},
    {"method": "polytope", "body": {"facets": DIAMOND}},
    {"method": "ellipsoid", "body": {"vertices": DIAMOND}},
]
each_method = pytest.mark.parametrize("how", NAMED, ids=lambda how: "-".join(map(str, list(how.values())[:2]))[:20])
FRAME = sample_frame(2000)


@pytest.fixture(scope="module")
def data(steward):
    return steward.load(FRAME)


@pytest.fixture(scope="module")
def mechanisms(data):
    session = data.result("sessions", columns=PAIR, rho=1000)["session"]
    return [{"rho": 1000}, {"mechanism": "local", "epsilon": 20}, {"mechanism": "pmw", "session": session}]


@each_method
def test_each_method_finds_the_mean_through_each_mechanism(data, mechanisms, how):
    for price, allowed in zip(mechanisms, (0.1, 15, 3), strict=True):
        result = data.result("means", columns=PAIR, **how, **price)
        assert (result["method"], result["columns"]) == (how["method"], PAIR)
        assert result["mean"] == pytest.approx(FRAME[PAIR].mean().tolist(), abs=allowed)
        assert 0 < result["error_bound"] < 20 * allowed
    assert result["verified"]


@each_method
def test_nothing_depends_on_there_being_rows(steward, data, how):
    empty = steward.load(FRAME.head(0))
    for source, where in ((empty, None), (data, "team = 'blue'")):
        for price in ({"epsilon": 0.001}, {"epsilon": 1000}, {"epsilon": 1, "mechanism": "local"}):
            result = source.result("means", columns=PAIR, where=where, **how, **price)
            assert np.isfinite([*result["mean"], result["error_bound"]]).all()


@pytest.mark.parametrize("method", ["auto", "ball"])
@pytest.mark.parametrize("norm", [1, 2, "inf"])
def test_a_radius_clips_in_the_norm_and_the_result_says_so(data, method, norm):
    rows = FRAME[["x", "age"]].to_numpy()
    lengths = np.linalg.norm(rows, float(norm), axis=1, keepdims=True)
    clipped = rows.clip(None, 40) if norm == "inf" else rows * np.minimum(1, 40 / lengths)
    result = data.result("means", columns=["x", "age"], norm=norm, radius=40, method=method, rho=1000)
    assert result["mean"] == pytest.approx(clipped.mean(axis=0), abs=0.02)
    assert (result["clipped"]["to"], result["clipped"]["radius"]) == ("radius", 40)


def test_rows_that_fail_where_or_have_a_null_are_left_out(steward):
    frame = FRAME.assign(x=FRAME.x.where(FRAME.age > 50))
    result = steward.load(frame).result("means", columns=["x", "age"], where="team = 'red'", rho=1000)
    assert result["mean"] == pytest.approx(frame[frame.team == "red"][["x", "age"]].dropna().mean().tolist(), abs=0.05)
    assert result["clipped"]["to"] == "declared bounds"


def test_the_mean_is_over_rows_when_a_person_has_several(steward):
    frame = FRAME.assign(person=np.arange(len(FRAME)) // 4)
    people = steward.load(frame, privacy_unit={"column": "person", "max_rows": 4})
    assert people.result("means", columns=PAIR, rho=5000)["mean"] == pytest.approx(
        FRAME[PAIR].mean().tolist(), abs=0.05
    )


@pytest.mark.parametrize("method", ["auto", "kashin"])
def test_a_wrong_declared_count_does_not_reach_the_answer(steward, method):
    result = steward.load(FRAME, public_rows=2300).result("means", columns=["won"], method=method, rho=1000, radius=1)
    assert result["mean"][0] == pytest.approx(FRAME.won.mean(), abs=0.002)


@pytest.mark.parametrize("method", ["auto", "ball", "rotation"])
def test_constant_columns_keep_their_value(steward, method):
    columns = {name: {"type": "float", "min": 7, "max": 7} for name in "ab"}
    constant = steward.load(pd.DataFrame({"a": [7.0] * 500, "b": [7.0] * 500}), columns)
    result = constant.result("means", columns=["a", "b"], method=method, epsilon=10)
    assert (result["mean"], result["error_bound"]) == ([7, 7], 0)


@pytest.mark.parametrize("how", [{}, {"method": "ball"}, {"method": "rotation"}, {"where": "won", "min_rows": 800}])
def test_an_accuracy_is_met_and_not_overpaid(data, how):
    quote = data.result("means", columns=PAIR, accuracy=0.5, quote=True, **how)
    assert 0.49 < quote["expected_error"] <= 0.5
    assert data.result("means", columns=PAIR, accuracy=0.5, **how)["error_bound"] < 0.53


def test_a_quote_shows_the_plan(data):
    before = data.spent()
    quote = data.result("means", columns=PAIR, norm=1, radius=100, method="hadamard", accuracy=2, quote=True)
    assert quote["method"] == "hadamard"
    assert (quote["plan"]["queries"], quote["plan"]["tolerance"]) == (2, pytest.approx(0.02 / 2**0.5))
    assert 100 < quote["plan"]["people_at_rho_1"] < 1000 < quote["plan"]["people_at_local_epsilon_1"]
    assert data.result("means", columns=PAIR, where="won", epsilon=1, quote=True)["expected_error"] is None
    assert data.result("means", columns=PAIR, radius=1, accuracy=1e300, quote=True)["plan"]["error"] == 1
    assert ok(data.ask("means", columns=PAIR, epsilon=1, dummy=True))["status"] == "dummy"
    assert data.spent() == before


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"method": "hadamard"}, '"kashin"'),
        ({"method": "kashin", "norm": 3}, '"rings"'),
        ({"method": "rings", "norm": "inf"}, '"coordinate"'),
        ({"method": "sparse_rings", "norm": 1}, '"hadamard"'),
        ({"method": "polytope"}, "facets"),
        ({"body": {"facets": DIAMOND}}, "polytope"),
        ({"method": "polytope", "body": {"vertices": DIAMOND}}, "ellipsoid"),
        ({"method": "polytope", "body": {"facets": DIAMOND}, "norm": 1}, "leave out"),
        ({"method": "polytope", "body": {"facets": [[1, 2], [3]]}}, "one number for each column"),
        ({"method": "ellipsoid", "body": {"vertices": [[1, 2], [2, 4]]}}, "span"),
        ({"method": "ellipsoid", "body": {"vertices": [[1e-300, 0], [0, 1]]}}, "span"),
        ({"boost": True}, "rotation"),
        ({"columns": ["agee"]}, "'age'"),
        ({"columns": ["team"]}, "GROUP BY"),
        ({"columns": ["age", "age"]}, "once"),
        ({"columns": []}, "columns"),
        ({"norm": 0.5}, "norm"),
        ({"radius": 0}, "radius"),
        ({"where": "agee > 3"}, "'age'"),
        ({"epsilon": None, "accuracy": 1, "where": "won"}, "min_rows"),
        ({"epsilon": None, "accuracy": 1e-9}, "whole budget would give"),
    ],
)
def test_a_refusal_is_free_and_says_what_would_work(data, change, advice):
    before = data.spent()
    assert advice in refused(data.ask("means", **{"columns": PAIR, "epsilon": 1} | change))
    assert data.spent() == before


def test_too_much_work_is_refused(steward):
    huge = steward.load(FRAME, public_rows=2 * 10**9)
    assert '"ball"' in refused(huge.ask("means", columns=PAIR, method="kashin", epsilon=1))


def test_a_fitted_region_is_announced_with_a_bound_for_its_noise_alone(steward):
    loose = steward.load(
        FRAME[["x", "age"]], {name: {"type": "float", "min": -1e4, "max": 1e4} for name in ("x", "age")}
    )
    result = loose.result("means", columns=["x", "age"], rho=2000)
    assert result["clipped"]["fitted_region"]
    assert result["clipped"]["noise_bound"] <= result["error_bound"] < 10
    assert "fitted_region" not in loose.result("means", columns=["x", "age"], accuracy=5)["clipped"]
