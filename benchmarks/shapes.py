"""Generated regression tasks, each hard in its own way. The target is the column y."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.tables import Sample


def task(name, numbers, bounds, categories, y):
    """`numbers` has a column for each feature, within `bounds`. Each of `categories` is (codes, number of levels)."""
    frame = {f"n{j}": values for j, values in enumerate(numbers.T)}
    columns = {f"n{j}": {"type": "float", "min": low, "max": high} for j, (low, high) in enumerate(bounds)}
    for j, (codes, count) in enumerate(categories):
        labels = [f"v{level}" for level in range(count)]
        frame[f"c{j}"], columns[f"c{j}"] = np.array(labels)[codes], {"type": "category", "values": labels}
    if y.dtype == bool:
        return Sample(name, pd.DataFrame(frame | {"y": y}), columns | {"y": {"type": "bool"}}), "logistic"
    reach = float(3 * np.quantile(abs(y), 0.999))
    target = {"type": "float", "min": -reach, "max": reach}
    return Sample(name, pd.DataFrame(frame | {"y": y}), columns | {"y": target}), "squared"


def correlated(rng, rows, count, factors):
    mixed = rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, count)) + rng.normal(size=(rows, count))
    return mixed / mixed.std(axis=0)


def zipf(rng, rows, count):
    chances = 1 / np.arange(1, count + 1) ** 1.5
    return rng.choice(count, rows, p=chances / chances.sum()), count


def coin(rng, scores):
    return rng.random(len(scores)) < expit(scores)


def tall(rng):
    """Many rows, four features, and a truth that is not linear."""
    numbers = correlated(rng, 200_000, 4, 1)
    scores = numbers @ [1, -0.5, 0.3, 0] + 0.3 * numbers[:, 0] ** 2 - 1
    return task("tall", numbers, [(-6, 6)] * 4, [], coin(rng, scores))


def wide(rng):
    """Eighty correlated numbers, of which a few matter."""
    numbers = correlated(rng, 30_000, 80, 4)
    return task("wide", numbers, [(-5, 5)] * 80, [], coin(rng, numbers @ (rng.normal(size=80) ** 3 / 15)))


def skewed(rng):
    """Log-normal features on scales from 1 to 100,000, and skewed errors that grow with one of them."""
    scales = 10.0 ** np.linspace(0, 5, 10)
    numbers = np.exp(correlated(rng, 40_000, 10, 2))
    y = numbers @ rng.normal(size=10) / 3 + np.sqrt(numbers[:, 0]) * rng.exponential(2, 40_000)
    return task("skewed", numbers * scales, [(0, 60 * scale) for scale in scales], [], y)


def rare(rng):
    """Three categories with long tails of rare levels, and an outcome that is rare too."""
    numbers, categories = correlated(rng, 50_000, 2, 1), [zipf(rng, 50_000, count) for count in (8, 30, 60)]
    effects = sum(rng.normal(0, 0.6, count)[codes] for codes, count in categories)
    scores = numbers @ [0.8, -0.4] + effects - effects.mean() - 3
    return task("rare", numbers, [(-5, 5)] * 2, categories, coin(rng, scores))


def loose(rng):
    """Bounds from 10 to 1,000 times as wide as the values, and off centre."""
    numbers, (codes, count) = correlated(rng, 25_000, 8, 2), zipf(rng, 25_000, 6)
    y = numbers @ rng.normal(size=8) + rng.normal(size=count)[codes] + rng.standard_t(4, 25_000)
    return task("loose", numbers, [(-wide, 4 * wide) for wide in np.geomspace(10, 1000, 8)], [(codes, count)], y)


def small(rng):
    """Few rows, with tight bounds and weak effects."""
    numbers, (codes, count) = rng.uniform(0, 1, (5_000, 6)), zipf(rng, 5_000, 5)
    scores = (numbers - 0.5) @ [2, -1, 1, 0.5, 0, 0] + rng.normal(0, 0.4, count)[codes]
    return task("small", numbers, [(0, 1)] * 6, [(codes, count)], coin(rng, scores))


SHAPES = {shape.__name__: shape for shape in (tall, wide, skewed, rare, loose, small)}
