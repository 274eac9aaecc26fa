"""From a declared loss, target and features to an objective, and from its solution to a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from veilstat_app.minimizations.custom import read_custom
from veilstat_app.minimizations.features import ModelRequest, read_factor, require_binary
from veilstat_app.minimizations.losses import CustomLoss, DeclaredLoss, HuberLoss, QuantileLoss
from veilstat_app.releases.job import Result
from veilstat_app.sql.expressions import Translator
from veilstat_core.arrays import Floats
from veilstat_core.convex import losses
from veilstat_core.convex.auto.intervals import Errors
from veilstat_core.convex.mean_loss import MeanLoss
from veilstat_core.data.design import INTERCEPT, MAX_SIZE, Design, Levels, Number
from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.types import expect
from veilstat_core.data.features import Factor, Features, scaled
from veilstat_core.data.schema import Schema
from veilstat_core.errors import Invalid

MAX_CLASSES = 32


@dataclass(frozen=True)
class Model:
    """An objective whose result is x alone."""

    declared: DeclaredLoss
    objective: MeanLoss
    where: Expression | None
    columns: frozenset[str]
    """Those that the objective reads."""

    @property
    def loss_unit(self) -> float:
        """What a loss of 1 to the solver is in the target's own units."""
        return 1.0

    def describe(self, x: Floats, errors: Errors | None) -> Result:
        return {"loss": self.declared.name, "x": x.tolist()}


@dataclass(frozen=True)
class Location(Model):
    """x is a point among the rows."""

    features: Features

    def describe(self, x: Floats, errors: Errors | None) -> Result:
        pairs = zip(self.features.coefficients, x.tolist(), strict=True)
        return super().describe(x, errors) | {"point": {c.name: c.origin + c.unit * value for c, value in pairs}}


@dataclass(frozen=True)
class LinearModel(Model):
    """A score s stands for `origin` + `unit` * s in the target's own units."""

    features: Features
    target: Factor | None = None
    classes: Sequence[Any] = ()
    origin: float = 0.0
    unit: float = 1.0

    @property
    def loss_unit(self) -> float:
        return self.unit ** (2 if isinstance(self.objective.loss, losses.Squared | losses.Huber) else 1)

    def describe(self, x: Floats, errors: Errors | None) -> Result:
        outputs, names = self.objective.loss.outputs, self.features.names
        own = np.kron(np.eye(outputs), self.unit * self.features.conversion()).astype(np.float64)
        origins = np.tile([0] * len(names) + [self.origin], outputs)

        def named(flat: Sequence[Any]) -> Result:
            rows = [flat[start : start + len(names) + 1] for start in range(0, len(flat), len(names) + 1)]
            parts = {"intercept": [row[-1] for row in rows]}
            parts["coefficients"] = [dict(zip(names, row, strict=False)) for row in rows]
            return {
                key: each[0] if outputs == 1 else dict(zip(self.classes, each, strict=True))
                for key, each in parts.items()
            }

        intervals = None
        if errors is not None:
            pairs = zip(errors.intervals(own, x), origins.tolist(), strict=True)
            intervals = named([ends and {"low": ends[0] + shift, "high": ends[1] + shift} for ends, shift in pairs])
        return {
            **named((own @ x + origins).tolist()),
            "intervals": intervals,
            "classes": list(self.classes) or None,
            "terms": self.features.terms,
            **super().describe(x, errors),
        }


def read_model(request: ModelRequest, declared: DeclaredLoss, target: str | None, schema: Schema) -> Model:
    if (target is None) != (declared.name in ("custom", "geometric_median", "linear")):
        raise Invalid(f"The {declared.name} loss {'has no target: leave it out' if target else 'needs a target'}.")
    if isinstance(declared, CustomLoss):
        return _custom(request, declared, schema)
    if not request.features and (target is None or not request.intercept):
        raise Invalid("Give at least one feature.")
    if declared.name == "geometric_median":
        return _location(request, declared, schema)
    features = request.read_features(schema)
    if target is None:
        objective = MeanLoss(losses.Linear(), features.design, Design([INTERCEPT]))
        return LinearModel(declared, objective, request.read_where(schema), features.columns, features)
    factor = read_factor(target, Translator(schema))
    if [factor.name] in request.features or factor.name in request.features:
        raise Invalid(f"The target {target[:80]!r} is also a feature. Take it out of the features.")
    loss, term, meaning = _supervised(declared, factor, request.scale)
    if loss.outputs * features.design.size > MAX_SIZE:
        raise Invalid(f"With {loss.outputs} classes, the features may make {MAX_SIZE // loss.outputs} coefficients.")
    objective, where = MeanLoss(loss, features.design, Design([term])), request.read_where(schema, factor.expression)
    return LinearModel(
        declared, objective, where, features.columns | factor.expression.columns, features, factor, **meaning
    )


def _supervised(
    declared: DeclaredLoss, target: Factor, scale: bool
) -> tuple[losses.Loss, Number | Levels, dict[str, Any]]:
    """The loss, the target as the solver sees it, and the fields of `LinearModel` that undo that."""
    value = target.expression
    if declared.name == "multinomial":
        if not 2 <= len(value.labels) <= MAX_CLASSES:
            raise Invalid(
                f"A multinomial target is a category with 2 to {MAX_CLASSES} levels. "
                "Make one with CASE, or use the logistic loss for a bool."
            )
        count = len(value.labels)
        return losses.Multinomial(count), Levels(target.codes, count), {"classes": value.labels}
    low, high = target.bounds
    if declared.name in ("logistic", "hinge"):
        term = scaled(require_binary(target).expression.numbers, low, high, binary=True, scale=True)[0]
        loss = losses.Logistic() if declared.name == "logistic" else losses.Hinge()
        return loss, term, {"classes": [value.shown(low), value.shown(high)]}
    if value.type != "date":
        expect("number", value)
    if low == high:
        raise Invalid(f"The target {target.name[:80]!r} can take only one value, so there is nothing to predict.")
    if declared.name == "poisson":
        if low < 0:
            raise Invalid("A Poisson target cannot be negative. Use GREATEST(target, 0), or the squared loss.")
        return losses.Poisson(), Number(value.numbers, low, high), {}
    term, origin, unit = scaled(value.numbers, low, high, binary=False, scale=scale)
    meaning = {"origin": origin, "unit": unit}
    if isinstance(declared, HuberLoss):
        return losses.Huber((declared.delta or (high - low) / 20) / unit), term, meaning
    if isinstance(declared, QuantileLoss):
        return losses.Quantile(declared.quantile), term, meaning
    return losses.Squared() if declared.name == "squared" else losses.ABSOLUTE, term, meaning


def _location(request: ModelRequest, declared: DeclaredLoss, schema: Schema) -> Model:
    factors = [factor for feature in request.read_factors(schema) for factor in feature]
    if len(factors) != len(request.features) or any(factor.levels for factor in factors):
        raise Invalid("The features of a geometric median are numbers: leave out categories and interactions.")
    features = Features([[factor] for factor in factors], scale=request.scale, intercept=False, mark_nulls=False)
    objective = MeanLoss(losses.Distance(len(factors)), Design([INTERCEPT]), features.design)
    where = request.read_where(schema, *(factor.expression for factor in factors))
    return Location(declared, objective, where, features.columns, features)


def _custom(request: ModelRequest, declared: CustomLoss, schema: Schema) -> Model:
    if request.features:
        raise Invalid("A custom loss names its columns in its expression. Leave out the features.")
    loss, data = read_custom(declared.expression, schema)
    values = [factor.expression for factor in data]
    targets = Design([Number(factor.expression.numbers, *factor.bounds) for factor in data] or [INTERCEPT])
    columns = frozenset().union(*(value.columns for value in values))
    return Model(declared, MeanLoss(loss, Design([INTERCEPT]), targets), request.read_where(schema, *values), columns)
