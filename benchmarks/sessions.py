"""One session at epsilon 1, against direct answers at the same total cost and against the textbook's method.

python -m benchmarks.sessions [TABLE] [--columns ...] [--parts counts hunters textbook models growth]
"""

import argparse
import functools
import math

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.tables import Sample, adult, sample
from veilstat_app.minimizations.request import MinimizationRequest
from veilstat_app.releases.job import Facts
from veilstat_core.data.dummy import dummy_rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.pmw.hypothesis import Hypothesis, HypothesisOracle
from veilstat_core.oracles.pmw.oracle import MemoryState, PmwOracle
from veilstat_core.oracles.pmw.terms import Terms, reserve
from veilstat_core.oracles.pmw.textbook import TextbookSession
from veilstat_core.oracles.pmw.warm_start import warm_start
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Currency
from veilstat_core.queries.base import both
from veilstat_core.queries.totals import Count, TotalsQuery

ADULT_COLUMNS = ["age", "hours_per_week", "education", "marital_status", "occupation", "race", "sex", "high_income"]
CURRENCY = Currency(1e-6)
COST = CURRENCY.cost(CURRENCY.for_epsilon(1))
DIRECT_ERROR = math.sqrt(10_000 / 2 / COST.amount)
"""Of each of 10,000 counts that share the cost."""
rng = np.random.default_rng()


class Trial:
    def __init__(self, table):
        self.sample, self.columns, self.rows = table, table.schema.columns, table.rows()
        self.table, self.population = MemoryTable(self.rows), Population(len(self.rows))
        self.start = warm_start(
            CentralOracle(self.table, self.population, COST), self.columns, float(1 - reserve(False))
        )

    def session(self):
        """Fresh checks on the one warm start."""
        terms = Terms.practical(COST * reserve(False), self.population, self.start.typical_error)
        return MemoryState(terms, self.start.hypothesis)

    def condition(self, name):
        """A range of a number, or up to half of a category's values."""
        column = self.columns[name]
        low, values = int(column.low), int(column.high - column.low) + 1
        if column.type in ("bool", "category"):
            chosen = np.append(rng.permutation(values) < rng.integers(1, max(values // 2, 1) + 1), False)
            return lambda rows: chosen.take(rows[name])
        least, most = (low + np.sort(rng.choice(values, 2, replace=False))).tolist()
        return lambda rows: (rows[name] >= least) & (rows[name] <= most)

    def three_columns(self):
        return rng.choice(list(self.columns), 3, replace=False).tolist()

    def report(self, label, state, analyst, questions, oracle=None):
        """`analyst` yields lists of conditions, and is told the error of each answer."""
        errors, radii, verified, error = [], [], [], None
        for _ in range(questions):
            where = functools.reduce(both, analyst.send(error))
            asked = oracle() if oracle else PmwOracle(self.table, self.population, state)
            answer = asked.ask(TotalsQuery([Count()], where=where), 1)
            errors.append(error := abs(answer.value[0] * len(self.rows) - np.count_nonzero(where(self.rows))))
            radii.append(answer.error.radius()[0] * len(self.rows))
            verified.append(asked.verified)
        rms = math.sqrt(np.mean(np.square(errors)))
        print(
            f"{label}, {questions} counts: error {rms:.0f} rows, worst {max(errors):.0f}, {sum(verified)} verified, "
            f"{state.misses} updates, interval ±{np.median(radii):.0f} covering {np.mean(np.less(errors, radii)):.1%}; "
            f"direct over ours {DIRECT_ERROR / rms:.1f} at 10,000 counts, and 1 at {2 * COST.amount * rms**2:.0f}"
        )


def at_random(trial):
    while True:
        yield [trial.condition(name) for name in trial.three_columns()]


def climbing(trial):
    """Changes one condition at a time, keeps the change if the error grows, and starts again every 100 questions."""
    while True:
        names, worst = trial.three_columns(), 0
        kept = [trial.condition(name) for name in names]
        for step in range(100):
            tried = [trial.condition(name) if i == step % 3 else kept[i] for i, name in enumerate(names)]
            if (error := (yield tried)) > worst:
                kept, worst = tried, error


def all_seeing(trial, state):
    """Reads the real rows, and counts all the cells of a three-way table where the hypothesis is too low."""
    cuts = {name: np.quantile(trial.rows[name], np.arange(1, 8) / 8) for name in trial.columns}

    def cells(rows, names):
        return sum(8**i * np.searchsorted(cuts[name], rows[name]) for i, name in enumerate(names))

    while True:
        names, hypothesis = trial.three_columns(), state.hypothesis
        guess = np.bincount(cells(hypothesis.points, names), hypothesis.shares * hypothesis.rows, 512)
        low = guess < np.bincount(cells(trial.rows, names), minlength=512)
        yield [lambda rows, low=low, names=names: low[cells(rows, names)]]


def counts(trial, options):
    trial.report("session", trial.session(), at_random(trial), options.questions)


def hunters(trial, _):
    trial.report("climbing hunter", trial.session(), climbing(trial), 1_000)
    trial.report("all-seeing hunter", state := trial.session(), all_seeing(trial, state), 100)


def textbook(trial, _):
    """From a uniform start, over 30,000 points drawn from the schema: with its fixed step, and with our update."""
    people, universe = len(trial.rows), dummy_rows(trial.sample.schema, 30_000, rng)
    for tolerance, updates in ((0.05, 1_000), (0.1, 1_000), (0.2, 500)):
        rival = TextbookSession(trial.table, people, universe, tolerance, COST, updates)
        trial.report(f"textbook at tolerance {tolerance}", rival.state, at_random(trial), 2_000, rival.oracle)
    state = MemoryState(
        Terms(COST, 200, people / 30, people / 30), Hypothesis(universe, np.ones(len(universe)), people)
    )
    trial.report("uniform start, full updates", state, at_random(trial), 2_000)


def models(trial, options):
    """The last column on four others. A direct fit has a hundredth of the cost."""
    *others, target = trial.columns
    logistic, frame = trial.columns[target].type == "bool", trial.sample.frame.copy()
    for name, column in trial.columns.items():
        if column.type != "category":
            frame[name] = trial.rows[name].astype(float)
    y, facts, excesses = frame[target].to_numpy(), Facts("t", trial.sample.schema, trial.population, False), []

    def loss(scores):
        return np.mean(np.logaddexp(0, scores) - y * scores if logistic else (scores - y) ** 2 / 2)

    for _ in range(options.models):
        features = rng.choice(others, 4, replace=False).tolist()
        x = pd.get_dummies(frame[features], prefix_sep="=", dtype=float).assign(intercept=1.0)
        scaled = (x / x.abs().max().clip(1)).to_numpy()
        if logistic:
            best = LogisticRegression(C=1e6, solver="newton-cholesky").fit(scaled, y).decision_function(scaled)
        else:
            best = scaled @ np.linalg.lstsq(scaled, y)[0]
        asked = MinimizationRequest(loss="logistic" if logistic else "squared", target=target, features=features, rho=1)
        direct = CentralOracle(trial.table, trial.population, CURRENCY.cost(CURRENCY.for_epsilon(1) // 100))
        for oracle in (direct, HypothesisOracle(trial.start.hypothesis, trial.population)):
            fit = asked.plan(facts).run(oracle)
            weights = pd.Series(fit["coefficients"] | {"intercept": fit["intercept"]}).reindex(x.columns, fill_value=0)
            excesses.append(loss((x @ weights).to_numpy()) - loss(best))
    direct, session = np.median(np.reshape(excesses, (-1, 2)), axis=0)
    print(
        f"{options.models} models: median excess loss {session:.2g}, direct {direct:.2g}, ratio {direct / session:.2g}"
    )


def made_up(size):
    """Six columns that depend on each other through a hidden trait, and not only in pairs."""
    trait, age = rng.normal(size=size), rng.triangular(18, 30, 90, size).round()
    job = (3 + 1.5 * trait + rng.normal(size=size)).clip(0, 7).astype(int)
    hours = np.where(rng.random(size) < 0.4, 40, rng.normal(45 - age / 5 + 4 * trait, 8).round())
    pay = hours * np.exp(rng.normal(3 + trait / 2 + age / 100, 0.4))
    frame = {"age": age, "job": job.astype(str), "hours": hours, "pay": pay, "city": rng.normal(trait) > 0.5}
    frame["owner"] = rng.logistic(size=size) < pay / 1_500 + age / 20 - 3
    columns = {
        "age": {"type": "int", "min": 18, "max": 90},
        "job": {"type": "category", "values": list("01234567")},
        "hours": {"type": "int", "min": 0, "max": 99},
        "pay": {"type": "float", "min": 0, "max": 10_000},
        "city": {"type": "bool"},
        "owner": {"type": "bool"},
    }
    return Sample("made_up", pd.DataFrame(frame), columns)


def growth(options):
    for size in (10**4, 10**5, 10**6):
        trial = Trial(made_up(size))
        trial.report(f"{size} made-up rows", trial.session(), at_random(trial), 1_000)
    models(trial, options)


def main():
    parts = {part.__name__: part for part in (counts, hunters, textbook, models)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", help="a table as benchmarks.tables reads it; by default, Adult")
    parser.add_argument("--columns", nargs="*", help="the session's, with the models' target last; none means all")
    parser.add_argument("--parts", nargs="+", choices=[*parts, "growth"], default=list(parts))
    parser.add_argument("--questions", type=int, default=10_000)
    parser.add_argument("--models", type=int, default=20)
    options = parser.parse_args()
    if wanted := [part for name, part in parts.items() if name in options.parts]:
        table = sample(options.table) if options.table else adult()
        names = ADULT_COLUMNS if options.table is None and options.columns is None else options.columns or table.columns
        trial = Trial(Sample(table.name, table.frame, {name: table.columns[name] for name in names}))
        for part in wanted:
            part(trial, options)
    if "growth" in options.parts:
        growth(options)


if __name__ == "__main__":
    main()
