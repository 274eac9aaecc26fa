"""Generated tables, narrow and wide, with what the peers need to answer the same questions."""

from functools import cached_property

import duckdb
import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.tables import Sample

SHAPES = {"narrow": (3, (3, 12, 16)), "wide": (24, (3, 12, 16, 2, 5, 7, 9, 20, 40))}
"""The number of float columns, and the sizes of the categories. Each table also has an int, a bool and a count."""


class Workload(Sample):
    def __init__(self, shape, rows):
        floats, sizes = SHAPES[shape]
        rng = np.random.default_rng(rows)
        self.floats, self.categories = [f"x{i}" for i in range(floats)], [f"c{i}" for i in range(len(sizes))]
        common = rng.standard_gamma(2, rows)
        cells = {name: np.minimum(8 * common + rng.uniform(0, 30, rows), 100) for name in self.floats}
        columns = {name: {"type": "float", "min": 0, "max": 100} for name in self.floats}
        for name, size in zip(self.categories, sizes, strict=True):
            columns[name] = {"type": "category", "values": [f"v{level}" for level in range(size)]}
            cells[name] = pd.Categorical.from_codes((size * rng.random(rows) ** 2).astype(int), columns[name]["values"])
        score = (cells["x1"] - cells["x2"]) / 10 + cells["c0"].codes - 1
        cells |= {"age": rng.integers(18, 91, rows), "y": rng.logistic(size=rows) < score}
        cells["visits"] = np.minimum(rng.poisson(np.exp(score / 4)), 20)
        columns |= {"age": {"type": "int", "min": 18, "max": 90}, "y": {"type": "bool"}}
        columns["visits"] = {"type": "int", "min": 0, "max": 20}
        super().__init__(f"{shape} {rows:,}", pd.DataFrame(cells, copy=False), columns)
        self.features = self.floats + self.categories

    @cached_property
    def engine(self):
        engine = duckdb.connect()
        engine.from_df(self.frame).create("t")
        return engine

    @cached_property
    def matrix(self):
        return self.frame[self.floats].to_numpy()

    @cached_property
    def design(self):
        """The features in [0, 1] with categories one-hot, and a column of ones."""
        count, blocks = len(self.frame), [sparse.csr_array(self.matrix / 100)]
        for name in self.categories:
            codes = self.frame[name].cat.codes.to_numpy()
            shape = count, len(self.columns[name]["values"])
            blocks.append(sparse.csr_array((np.ones(count), codes, np.arange(count + 1)), shape))
        return sparse.hstack([*blocks, sparse.csr_array(np.ones((count, 1)))], format="csr").toarray()

    def weights(self, model):
        """A released model, as weights for `design`."""
        given = model["coefficients"]
        levels = [f"{name}={label}" for name in self.categories for label in self.columns[name]["values"]]
        floats = [100 * given[name] for name in self.floats]
        return np.array([*floats, *(given.get(level, 0) for level in levels), model["intercept"]])

    def logistic_loss(self, weights):
        scores = self.design @ weights
        return np.mean(np.logaddexp(0, scores) - self.frame["y"].to_numpy() * scores)
