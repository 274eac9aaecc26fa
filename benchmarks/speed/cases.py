"""What is timed, and beside whom. Every private answer, ours or a peer's, is at epsilon 1."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import diffprivlib
import numpy as np
import opendp.prelude as dp
from sklearn.linear_model import LogisticRegression

from benchmarks.local import peers as frequency_oracles

dp.enable_features("contrib")

DENSE_CELLS = 2e8
"""Peers that need a one-hot matrix are left out past this size."""
QUERIES = {
    "filtered count": "SELECT COUNT(*) AS v FROM {t} WHERE x0 > 20 + {k} AND c0 = 'v1'",
    "filtered count, odd constant": "SELECT COUNT(*) AS v FROM {t} WHERE x0 > 20.123456 + {k} AND c0 = 'v1'",
    "count by two columns": "SELECT c0, c1, COUNT(*) AS v FROM {t} WHERE age < 60 + {k} GROUP BY c0, c1",
    "sum of an expression": "SELECT SUM(CASE WHEN y THEN x0 * x1 ELSE x2 + {k} END) AS v FROM {t}",
    "grouped mean": "SELECT c2, AVG(x1) AS v FROM {t} WHERE x0 > 10 + {k} AND c1 IN ('v0', 'v3', 'v7') GROUP BY c2",
    "mean": "SELECT AVG(x0) AS v FROM {t}",
    "standard deviation": "SELECT STDDEV_POP(x0) AS v FROM {t}",
    "correlation": "SELECT CORR(x0, x1) AS v FROM {t}",
    "median": "SELECT MEDIAN(x0) AS v FROM {t}",
    "histogram": "SELECT c2, COUNT(*) AS v FROM {t} GROUP BY c2",
}
MEANS = {"auto": 2, "coordinate": "inf", "hadamard": 1, "kashin": 2, "rotation": 2, "rings": 3, "sparse_rings": 1.5}
LOSSES = {
    "multinomial": "c0",
    "hinge": "y",
    "poisson": "visits",
    **dict.fromkeys(("squared", "huber", "absolute", "quantile"), "age"),
}
METHODS = ("mirror_descent", "accelerated", "dual_gradient", "center_of_gravity", "annealing")


@dataclass
class Case:
    kind: str
    request: dict
    """In SQL, {k} changes from run to run, so that no earlier scan or plan can be reused."""
    peers: dict = field(default_factory=dict)
    """Each takes k and returns an answer."""
    read: Callable | None = None
    """From our result to an answer."""
    error: Callable | None = None
    """Of an answer, given k."""


def cases(table):
    local = {"mechanism": "local"}
    found = {name: query(table, sql) for name, sql in QUERIES.items()}
    add_private_peers(table, found)
    found["local histogram"] = query(table, QUERIES["histogram"], **local)
    codes = table.frame["c2"].cat.codes.to_numpy()
    found["local histogram"].peers = {"pure-LDP": lambda _: frequency_oracles()["direct"](codes, 16, 1) * len(codes)}
    found |= {f"mean vector, {method}": mean(table, method=method, norm=norm) for method, norm in MEANS.items()}
    found["mean vector, auto"].peers = {"diffprivlib": lambda _: diffprivlib.tools.mean(table.matrix, 1, (0, 100), 0)}
    for method, side in {"polytope": "facets", "ellipsoid": "vertices"}.items():
        found[f"mean vector, {method}"] = mean(table, method=method, body={side: np.eye(len(table.floats)).tolist()})
    found["mean vector, local"] = mean(table, **local)
    found["logistic"] = logistic(table)
    found["logistic, local"] = model(table.features, "logistic", "y", **local)
    for loss, target in LOSSES.items():
        found[loss] = model([name for name in table.features if name != target], loss, target)
    ball = {"domain": {"type": "ball", "p": 2, "radius": 5}}
    found |= {loss: model(table.floats, loss, None, **ball) for loss in ("geometric_median", "linear")}
    for method in ("perceptron", "pnorm", "winnow"):
        found[method] = Case("halfspaces", {"target": "y", "features": table.features, "method": method})
    if len(table.floats) > 3:
        return found  # the rest read the same columns of either shape
    for method in METHODS:
        found[method] = model(table.floats[:3], "logistic", "y", method=method, penalty={"l2": 0.001}, **ball)
    if len(table.frame) > 100_000:
        del found["annealing"]  # it takes minutes
    found["open a session"] = Case("sessions", {"columns": ["x0", "x1", "x2", "c0", "c1", "c2", "age", "y"]})
    found["count in a session"] = query(table, QUERIES["filtered count"], mechanism="pmw")
    found["logistic in a session"] = model(["x0", "x1", "x2", "c0", "c1", "c2"], "logistic", "y", mechanism="pmw")
    return found


def query(table, sql, **how):
    def exact(k, order=""):
        return [row[-1] for row in table.engine.execute(sql.format(t="t", k=k) + order).fetchall()]

    return Case(
        "queries",
        {"sql": sql, **how},
        {"DuckDB": exact},
        lambda result: [row["v"]["value"] for row in result["rows"]],
        lambda answer, k: np.mean(np.abs(np.subtract(answer, exact(k, " ORDER BY ALL")))),
    )


def add_private_peers(table, found):
    x, codes = table.frame["x0"].to_numpy(copy=True), table.frame["c2"].cat.codes.to_numpy(np.int32)
    space = dp.vector_domain(dp.atom_domain(bounds=(0.0, 100.0)), size=len(x)), dp.symmetric_distance()
    their_mean = space >> dp.t.then_mean() >> dp.m.then_laplace(100 / len(x))
    space = dp.vector_domain(dp.atom_domain(T="i32")), dp.symmetric_distance()
    their_counts = space >> dp.t.then_count_by_categories(list(range(16)), False) >> dp.m.then_laplace(1.0)
    tools = diffprivlib.tools
    found["mean"].peers |= {"OpenDP": lambda _: their_mean(x), "diffprivlib": lambda _: tools.mean(x, 1, (0, 100))}
    found["standard deviation"].peers["diffprivlib"] = lambda _: tools.std(x, 1, (0, 100))
    found["median"].peers["diffprivlib"] = lambda _: tools.median(x, 1, (0, 100))
    found["histogram"].peers["OpenDP"] = lambda _: their_counts(codes)
    found["histogram"].peers["diffprivlib"] = lambda _: tools.histogram(codes, 1, 16, (0, 16))[0]


def mean(table, **how):
    return Case(
        "means",
        {"columns": table.floats, **how},
        read=lambda result: result["mean"],
        error=lambda answer, _: np.linalg.norm(answer - table.matrix.mean(axis=0)),
    )


def model(features, loss, target, **how):
    return Case("minimizations", {"loss": loss, "target": target, "features": features, **how})


def logistic(table):
    case = model(table.features, "logistic", "y")
    if len(table.frame) * sum(len(table.columns[name].get("values", "1")) for name in table.features) > DENSE_CELLS:
        return case

    def fitted(peer):
        return peer.fit(table.design, table.frame["y"]).coef_[0]

    norm = np.sqrt(len(table.features) + 1)
    private = diffprivlib.models.LogisticRegression(epsilon=1, data_norm=norm, C=0.01, fit_intercept=False)
    best = cache(lambda: fitted(LogisticRegression(C=1e4, solver="newton-cholesky", fit_intercept=False)))
    case.peers = {"diffprivlib": lambda _: fitted(private), "scikit-learn": lambda _: best.__wrapped__()}
    case.read, case.error = table.weights, lambda weights, _: table.logistic_loss(weights) - table.logistic_loss(best())
    return case
