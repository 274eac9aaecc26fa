"""`auto` beside rivals that are tuned by peeking at the true loss.

python -m benchmarks.models [--local] [--intervals] [--runs N] [TABLE.parquet ...]

The tasks are Adult, the generated shapes, and any table whose JSON file also names a "target" and a "loss".
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.shapes import SHAPES
from benchmarks.tables import adult, sample
from veilstat_core.convex.auto import minimize
from veilstat_core.convex.domains import Everywhere
from veilstat_core.convex.losses import Logistic, Squared
from veilstat_core.convex.mean_loss import MeanLoss
from veilstat_core.data.design import Design
from veilstat_core.data.expressions.nodes import Field
from veilstat_core.data.features import Factor, Features, scaled
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.conditioned import condition
from veilstat_core.oracles.local import LocalOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Currency
from veilstat_core.queries.vectors import Vectors

CURRENCY = Currency(1e-6)


class Task:
    def __init__(self, table, loss, target="y"):
        factors = {name: Factor(name, Field(name, column)) for name, column in table.schema.columns.items()}
        label, self.name, self.logistic, self.rows = factors.pop(target), table.name, loss == "logistic", table.rows()
        features = Features([[factor] for factor in factors.values()])
        design, self.own = features.design, features.conversion()
        targets = Design([scaled(label.expression.numbers, *label.bounds, self.logistic, scale=True)[0]])
        self.objective = MeanLoss(Logistic() if self.logistic else Squared(), design, targets)
        self.inputs, self.targets = np.ascontiguousarray(design.dense(self.rows)), targets.dense(self.rows)
        self.table, self.population = MemoryTable(self.rows), Population(len(self.rows))
        best = np.zeros((design.size, 1))
        for _ in range(15 if self.logistic else 2):
            slopes = self.slopes(self.inputs @ best, self.targets)
            weights = abs(slopes) * (1 - abs(slopes)) if self.logistic else 1
            best -= np.linalg.lstsq(self.inputs.T @ (weights * self.inputs), self.inputs.T @ slopes, rcond=1e-13)[0]
        self.best, self.least = best[:, 0], self.losses(best)

    def slopes(self, scores, targets):
        return (expit(scores) if self.logistic else scores) - targets

    def losses(self, columns):
        scores, y = self.inputs @ columns, self.targets
        return (np.logaddexp(0, scores) - y * scores if self.logistic else (scores - y) ** 2 / 2).mean(axis=0)

    def oracle(self, epsilon, local):
        if local:
            return LocalOracle(self.table, self.population, epsilon)
        return CentralOracle(self.table, self.population, CURRENCY.cost(CURRENCY.for_epsilon(epsilon)))

    def fit(self, epsilon, local):
        """With the shares that the service gives to the count and the score left unused."""
        return minimize(self.objective, condition(self.oracle(epsilon, local), None, 0.04), Everywhere())

    def ours(self, epsilon, local):
        return (self.losses(self.fit(epsilon, local).x[:, None]) - self.least)[0]

    def coverage(self, epsilon, local, runs):
        """How many intervals a fit shows, and the share that hold the exact fit. Reference levels are not counted."""
        hits = []
        for fit in (self.fit(epsilon, local) for _ in range(runs)):
            pairs = zip(fit.errors.intervals(self.own, fit.x), self.own @ fit.errors.coding @ self.best, strict=True)
            hits += [ends[0] <= exact <= ends[1] for ends, exact in pairs if ends and ends[0] < ends[1]]
        return len(hits) / runs, np.mean(hits) if hits else np.nan

    def rival(self, epsilon, local, runs):
        """The least median excess loss of clipped gradient descent over 48 settings, each with and without averaging.

        Locally it is one pass over fresh cohorts. Its noise is Gaussian, of the size that the oracle's would have.
        """
        rng, size = np.random.default_rng(0), self.inputs.shape[1]
        noise = self.oracle(epsilon, local).forecast(Vectors.of_matrix("", size).within(1, 2), 1).deviation.mean()
        inputs, targets = self.inputs.astype(np.float32), self.targets.astype(np.float32)
        lengths = np.linalg.norm(inputs, axis=1, keepdims=True)
        unit = float(lengths.mean())
        clips = unit * np.array([1, 0.5, 0.2, 0.05] if self.logistic else [0.3, 0.1, 0.03, 0.01])
        settings = itertools.product(clips, np.array([0.3, 1, 3, 10]) * (4 if self.logistic else 0.5) / unit**2)
        clip, rate = np.repeat(np.array(list(settings), np.float32), runs, axis=0).T
        limits, medians = clip / lengths, []
        for steps in (100, 1000, 3000) if local else (10, 40, 160):
            x, velocity, mean = np.zeros((3, size, len(clip)), np.float32)
            for step in range(steps):
                batch = slice(step, None, steps) if local else slice(None)
                slopes = np.clip(self.slopes(inputs[batch] @ x, targets[batch]), -limits[batch], limits[batch])
                gradient = inputs[batch].T @ slopes / len(slopes) + rng.normal(size=x.shape) * clip * noise * steps**0.5
                velocity = (0 if local else 0.9) * velocity + gradient
                x -= rate * velocity / (steps**0.5 if local else 1)
                mean += x / (steps - steps // 2) * (step >= steps // 2)
            medians += [np.median((self.losses(end) - self.least).reshape(-1, runs), axis=1) for end in (x, mean)]
        return np.min(medians)


def tasks(paths):
    yield Task(adult(), "logistic", "high_income")
    for path in paths:
        about = json.loads(Path(path).with_suffix(".json").read_text())
        yield Task(sample(path), about["loss"], about["target"])
    for shape in SHAPES.values():
        yield Task(*shape(np.random.default_rng(0)))


def report_intervals(options):
    budgets = (1, 4, 10) if options.local else (0.1, 1, 10)
    print("| table | coefficients |", *(f"epsilon {epsilon} |" for epsilon in budgets))
    print("|---" * (2 + len(budgets)) + "|")
    for task in tasks(options.tables):
        cells = (task.coverage(epsilon, options.local, options.runs) for epsilon in budgets)
        print(
            f"| {task.name} | {len(task.own)} |",
            *(f"{shown:.1f}, {held:.0%} |" if shown else "none |" for shown, held in cells),
            flush=True,
        )


def report_losses(options):
    ratios = []
    print("| table | epsilon | auto | tuned rival | ratio |\n|---|---|---|---|---|")
    for task in tasks(options.tables):
        for epsilon in (1, 4) if options.local else (0.1, 1):
            ours = np.median([task.ours(epsilon, options.local) for _ in range(2 * options.runs + 1)])
            theirs = task.rival(epsilon, options.local, options.runs)
            ratios.append(theirs / ours)
            print(f"| {task.name} | {epsilon} | {ours:.1e} | {theirs:.1e} | {ratios[-1]:.2f} |", flush=True)
    print(f"Geometric mean {np.exp(np.mean(np.log(ratios))):.2f}, least {min(ratios):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--local", action="store_true")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--intervals", action="store_true", help="how many are shown, and how many hold the exact fit")
    options = parser.parse_args()
    (report_intervals if options.intervals else report_losses)(options)


if __name__ == "__main__":
    main()
