"""A model's queries, put as tasks that a device can compute from its own record."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from veilstat_app.collections.requests import bins_of
from veilstat_app.minimizations.models import LinearModel
from veilstat_core.data.design import Levels
from veilstat_core.data.schema import CategoryColumn, Column
from veilstat_core.devices.functions import Cell, Factor, Feature, Formula, Magnitude, Scoring, Vector
from veilstat_core.devices.task import Shape, Task
from veilstat_core.oracles.local.channels import Channel
from veilstat_core.queries.base import RowFunction
from veilstat_core.queries.linear import CurvatureQuery, GradientQuery, Whitening
from veilstat_core.queries.model_rows import (
    Evaluated,
    Gradients,
    HalfOctaves,
    Ones,
    Sizes,
    Slopes,
    Standardized,
    Values,
)
from veilstat_core.queries.totals import TotalsQuery
from veilstat_core.queries.vectors import BallQuery, Vectors


class Wording:
    def __init__(self, model: LinearModel, target: str, columns: Mapping[str, Column], epsilon: float) -> None:
        self._columns, self._epsilon, self._design = dict(columns), epsilon, model.objective.design
        coefficients = model.features.coefficients
        self._features = [self._feature(each.factors, each.origin, each.unit) for each in coefficients]
        self._features += [Feature()] * self._design.intercept
        self._crossed: dict[RowFunction, list[str]] = {
            term.function: [factor["column"] for factor in coefficients[start].factors]
            for term, start in zip(self._design.terms, self._design.starts, strict=True)
            if isinstance(term, Levels)
        }
        """For the function that gives a term's level, the columns that it crosses."""
        (term,) = model.objective.targets.terms
        if isinstance(term, Levels):
            self._targets = [Feature(factors=[Factor(column=target, test=level)]) for level in range(term.size)]
            self._crossed[term.function] = [target]
        else:
            origin = columns[target].low if model.classes else model.origin
            self._targets = [Feature(factors=[Factor(column=target)], origin=origin, unit=model.unit)]

    def task(self, channel: Channel) -> Task:
        shape = Shape.of(channel.estimator.randomizer, channel.query.size)
        return Task(epsilon=self._epsilon, columns=self._columns, function=self._function(channel), shape=shape)

    def _function(self, channel: Channel) -> Cell | Vector | Magnitude:
        match query := channel.query:
            case TotalsQuery(where=None, groups=1):
                formula = Formula(features=[Feature()])
            case TotalsQuery(where=None, group=HalfOctaves(Sizes(factors, whitening), least, count)):
                return Magnitude(formula=self._formula(factors, whitening), least=least, count=count)
            case TotalsQuery(where=None, group=levels) if levels in self._crossed:
                return Cell(bins=[bins_of(name, self._columns[name], 1) for name in self._crossed[levels]])
            case GradientQuery(where=None) | CurvatureQuery(where=None):
                formula = self._formula(query.factors, query.whitening)
            case BallQuery(where=None, vectors=Vectors(function)):
                formula = self._formula(function, None)
            case _:
                raise TypeError("no task says this query")
        norm: Any = f"{query.ball[0]:g}"
        return Vector(formula=formula, norm=norm, bound=max(query.ball[1], 1e-100), scale=float(channel.scale[0]))

    def _formula(self, function: RowFunction, whitening: Whitening | None) -> Formula:
        matrix = None if whitening is None else whitening.matrix
        wanted: Any
        match function:
            case Standardized():
                return Formula(features=self._standardized(function))
            case Ones() if matrix is not None:
                return Formula(features=self._features, matrix=matrix.tolist())
            case Slopes(scored, float() | int() as gain) if matrix is not None:
                wanted, matrix = "slopes", matrix * gain
            case Gradients(scored):
                wanted = "slopes"
            case Values([scored]):
                wanted = "values"
            case Evaluated(scored, what):
                wanted = what
            case _:
                raise TypeError("no task says this function")
        loss: Any = scored.loss
        named = {"loss": type(loss).__name__.lower(), "parameters": dataclasses.asdict(loss)}
        scoring = Scoring(**named, x=scored.x.tolist(), targets=self._targets, width=scored.width, wanted=wanted)
        plain = matrix is None or (len(matrix) == self._design.size and np.allclose(matrix, np.eye(len(matrix))))
        return Formula(features=self._features, matrix=None if plain else np.asarray(matrix).tolist(), scoring=scoring)

    def _standardized(self, function: Standardized) -> list[Feature]:
        known = [
            each for one in function.designs for each in (self._features if one is self._design else self._targets)
        ]
        chosen = [
            known[at].model_copy(
                update={"origin": known[at].origin + centre * known[at].unit, "unit": known[at].unit * scale}
            )
            for at, centre, scale in zip(
                function.places, function.centre.tolist(), function.scale.tolist(), strict=True
            )
        ]
        return chosen + [feature.model_copy(update={"absolute": True}) for feature in chosen if function.folded]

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
