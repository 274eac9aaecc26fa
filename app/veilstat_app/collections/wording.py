"""A model's queries, put as tasks that a device can compute from its own record."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from veilstat_app.minimizations.models import LinearModel
from veilstat_core.data.schema import CategoryColumn, Column
from veilstat_core.devices.functions import Factor, Feature, Scoring, Vector
from veilstat_core.devices.task import Shape, Task
from veilstat_core.oracles.local.channels import VectorChannel
from veilstat_core.queries.base import Query
from veilstat_core.queries.linear import GradientQuery
from veilstat_core.queries.model_rows import Gradients, Scored, Slopes, Values
from veilstat_core.queries.vectors import BallQuery, Vectors


class Wording:
    def __init__(self, model: LinearModel, target: str, columns: Mapping[str, Column], epsilon: float) -> None:
        self._columns, self._epsilon = dict(columns), epsilon
        self._features = [self._feature(each.factors, each.origin, each.unit) for each in model.features.coefficients]
        self._features += [Feature()] * model.objective.design.intercept
        if (classes := model.objective.loss.outputs) > 1:
            self._targets = [Feature(factors=[Factor(column=target, test=place)]) for place in range(classes)]
        else:
            origin = columns[target].low if model.classes else model.origin
            self._targets = [Feature(factors=[Factor(column=target)], origin=origin, unit=model.unit)]

    def task(self, channel: VectorChannel) -> Task:
        norm, bound = channel.query.ball
        clip = {"norm": f"{norm:g}", "bound": max(bound, 1e-100), "scale": float(channel.scale[0])}
        function = Vector.model_validate({"features": self._features, **self._function(channel.query), **clip})
        shape = Shape.of(channel.estimator.randomizer, channel.query.size)
        return Task(epsilon=self._epsilon, columns=self._columns, function=function, shape=shape)

    def _function(self, query: Query) -> dict[str, Any]:
        match query:
            case GradientQuery(where=None, factors=Slopes(scored=scored, gain=gain, limit=None)):
                matrix = query.whitening.matrix * gain
                plain = matrix.shape == (len(self._features),) * 2 and np.allclose(matrix, np.eye(len(matrix)))
                return {"matrix": None if plain else matrix.tolist(), "scoring": self._scoring(scored, "slopes")}
            case BallQuery(where=None, vectors=Vectors(function=Gradients(scored=scored))):
                return {"scoring": self._scoring(scored, "slopes")}
            case BallQuery(where=None, vectors=Vectors(function=Values(each=[scored]))):
                return {"scoring": self._scoring(scored, "values")}
        raise TypeError("no task says this query")

    def _scoring(self, scored: Scored, wanted: Literal["slopes", "values"]) -> Scoring:
        loss: Any = scored.loss
        return Scoring(
            loss=type(loss).__name__.lower(),
            parameters=dataclasses.asdict(loss),
            x=scored.x.tolist(),
            targets=self._targets,
            width=scored.width,
            wanted=wanted,
        )

    def _feature(self, described: list[dict[str, Any]], origin: float, unit: float) -> Feature:
        """As in a dataset's design, a NULL makes a lone number its least value, and anything else 0."""
        factors, columns = [], [self._columns[factor["column"]] for factor in described]
        for factor, column in zip(described, columns, strict=True):
            test = "null" if "null" in factor else None
            level = column.values.index(factor["level"]) if isinstance(column, CategoryColumn) and not test else None
            factors.append(Factor.model_validate({"column": factor["column"], "test": test or level}))
        fill = described[0].get("min", 0.0) if len(described) == 1 else 0.0
        return Feature(
            factors=factors, origin=origin, unit=unit, fill=fill if any(c.nullable for c in columns) else None
        )
