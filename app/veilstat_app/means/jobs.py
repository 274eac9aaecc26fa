"""A validated request for a mean vector, as a job for the release path."""

import functools
import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from veilstat_app.releases.job import Job, Result
from veilstat_core.arrays import Mask
from veilstat_core.data.expressions import Expression
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Column
from veilstat_core.means.auto import auto_mean
from veilstat_core.means.coordinates import Ball
from veilstat_core.means.embedding import Embedding
from veilstat_core.means.estimator import Estimator, Mean
from veilstat_core.means.matching import Matching
from veilstat_core.means.regions import Support
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Predicate, both
from veilstat_core.queries.vectors import Vectors, clip_to_unit_ball


@dataclass(frozen=True)
class Selection:
    """The rows and columns whose mean is wanted."""

    columns: Mapping[str, Column]
    where: Expression | None
    norm: float
    radius: float | None
    assumed_rows: float | None
    """At least this many rows are left, if that is public or the analyst assumes it."""

    @property
    def bounds(self) -> Support:
        low, high = np.array([(column.low, column.high) for column in self.columns.values()], float).T
        return Support(low, high, self.norm)

    @property
    def predicate(self) -> Predicate | None:
        nullable = [item for item in self.columns.items() if item[1].nullable]

        def complete(rows: Rows) -> Mask:
            return ~functools.reduce(np.logical_or, (np.isnan(rows.numbers(*item)) for item in nullable))

        return both(None if self.where is None else self.where.holds, complete if nullable else None)


class MeansJob(Job):
    """Without a radius, `estimator` works about the middle of the declared bounds, in a ball that holds them."""

    def __init__(self, selection: Selection, method: str, estimator: Estimator, accuracy: float | None) -> None:
        self._selection, self._method, self._estimator, self._accuracy = selection, method, estimator, accuracy
        self._where, bounds = selection.predicate, selection.bounds
        self._centre = bounds.middle * (selection.radius is None)
        self._radius = selection.radius or max(estimator.enclosing(bounds.high - self._centre), 1e-30)
        self._vectors = Vectors.of_columns(selection.columns)
        self._support = bounds.clipped(selection.radius or math.inf)
        self.columns = frozenset(selection.columns) | (selection.where.columns if selection.where else frozenset())

    def expected_error(self, oracle: Oracle) -> float | None:
        rows = self._selection.assumed_rows
        return None if rows is None else self._forecast(Matching(oracle, self._where, rows))

    def outline(self, oracle: Oracle) -> Result:
        rows = self._selection.assumed_rows or oracle.population.people
        error = self._accuracy or self._forecast(Matching(oracle, self._where, rows))
        # Answering the centre is never off by more than the radius, so no plan is for more than that.
        relative = min(max(error / self._radius, 1e-12), self._estimator.reach)
        plan = {"error": relative * self._radius} | self._estimator.plan(relative).outline()
        return {"method": self._method, "plan": plan}

    @property
    def work(self) -> float:
        """About how many operations each row costs."""
        return self._estimator.work

    @abstractmethod
    def _forecast(self, matching: Matching) -> float: ...

    def _result(self, mean: Mean, clipped: Result | None = None) -> Result:
        radius = self._selection.radius
        rule = {"to": "declared bounds"} if radius is None else {"to": "radius", "radius": radius}
        return {
            "columns": list(self._selection.columns),
            "mean": mean.value.tolist(),
            "error_bound": float(mean.error),
            "method": self._method,
            "clipped": rule | (clipped or {}),
        }

    def _in_bounds(self, mean: Mean) -> Mean:
        value = self._support.clamp(mean.value)
        return Mean(value, min(mean.error, self._support.farthest(value)))


class AutoJob(MeansJob):
    """Its plan is that of `Ball`. An accuracy must be promised from public facts, so with one it fits no region."""

    def __init__(self, selection: Selection, accuracy: float | None) -> None:
        super().__init__(selection, "auto", Ball(len(selection.columns), selection.norm), accuracy)
        radius, norm = self._support.radius, selection.norm
        if radius < math.inf:
            self._vectors = self._vectors.map(lambda values: clip_to_unit_ball(values, radius, norm) * radius)

    @property
    def work(self) -> float:
        return 8 * super().work

    def run(self, oracle: Oracle) -> Result:
        mean = auto_mean(Matching(oracle, self._where), self._vectors, self._support, adapt=self._accuracy is None)
        shown = self._in_bounds(mean)
        fitted = {"fitted_region": True, "noise_bound": min(mean.error - mean.clipping, shown.error)}
        return self._result(shown, fitted if mean.clipping else None)

    def _forecast(self, matching: Matching) -> float:
        return auto_mean(matching, self._vectors, self._support, adapt=False).error


class NamedJob(MeansJob):
    def run(self, oracle: Oracle) -> Result:
        matching, centre = Matching(oracle, self._where), self._centre
        miscount, offsets = self._count(matching), self._vectors.map(lambda values: values - centre)
        offset = self._estimator.estimate(matching.oracle, offsets, self._radius, matching.spend(matching.left))
        mean = Mean(centre + offset.value, offset.error + miscount)
        # In a body's norm, the nearest point within the bounds can be further from the truth.
        return self._result(mean if isinstance(self._estimator, Embedding) else self._in_bounds(mean))

    def _forecast(self, matching: Matching) -> float:
        return self._count(matching) + self._estimator.forecast(matching.oracle, self._radius, matching.left)

    def _count(self, matching: Matching) -> float:
        """Count the rows if that is needed, and return the most that a miscount can move the mean."""
        farthest = self._radius * self._estimator.reach
        matching.balance(self._estimator.forecast(matching.oracle, self._radius) / 2, farthest)
        return farthest * matching.doubt
