"""A request for a minimization."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from veilstat_app.minimizations.features import ModelRequest, Sql
from veilstat_app.minimizations.job import Minimization
from veilstat_app.minimizations.losses import DeclaredLoss, PlainName
from veilstat_app.minimizations.models import read_model
from veilstat_app.releases.job import Facts
from veilstat_core.convex import methods
from veilstat_core.convex.domains import DeclaredDomain, Everywhere
from veilstat_core.convex.losses import Linear
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.convex.problem import Problem
from veilstat_core.errors import Invalid

MAX_WORK = 10**12
"""The most multiplications that one scan for the curvature may take."""


def _named(loss: Any) -> Any:
    return {"name": loss} if isinstance(loss, str) else loss


class MinimizationRequest(ModelRequest):
    """Minimize the mean of a convex loss over the rows, plus a penalty, on a domain."""

    model_config = ModelRequest.model_config | {
        "json_schema_extra": {
            "examples": [
                {"loss": "logistic", "target": "high_income", "features": ["age", "sex", ["age", "sex"]], "epsilon": 1}
            ]
        }
    }

    loss: Annotated[
        DeclaredLoss,
        BeforeValidator(_named, json_schema_input_type=PlainName | Literal["huber", "quantile"] | DeclaredLoss),
    ]
    """A name, or an object with a name and parameters."""
    target: Sql | None = None
    """The column or SQL expression to predict. Rows in which it is NULL are left out."""
    domain: DeclaredDomain = Everywhere()
    """The set in which x must lie."""
    penalty: Penalty = NO_PENALTY
    """It applies to all of x, the intercept included."""
    method: Literal["auto", "mirror_descent", "accelerated", "dual_gradient", "center_of_gravity", "annealing"] = "auto"
    """`auto` needs no tuning and gives the best models. The others come with theorems, and so accept `accuracy`."""
    min_rows: int | None = Field(None, ge=1, le=2**31)
    """For `accuracy`, the least number of rows that you assume to be fitted, if some are left out."""

    def plan(self, facts: Facts) -> Minimization:
        model = read_model(self, self.loss, self.target, facts.schema)
        objective, population = model.objective, facts.population
        problem = Problem(objective, self.domain, self.penalty, population.people * population.max_rows)
        if problem.rows * objective.width**2 > MAX_WORK:
            raise Invalid("There are too many features for a table this long. Drop some.")
        if self.method != "auto":
            problem = methods.prepare(self.method, problem)
        elif self.accuracy is not None:
            raise Invalid(
                'Public facts do not bound the error of "auto". Give epsilon or rho, '
                'or keep accuracy and name a method, such as "mirror_descent".'
            )
        else:
            self.domain.check(objective.dimension)
        if isinstance(objective.loss, Linear) and isinstance(self.domain, Everywhere) and not self.penalty.l2:
            raise Invalid(
                'A linear loss needs an l2 penalty or a bounded domain, such as {"type": "ball", "radius": 1}.'
            )
        rows = self.min_rows or (population.people if model.where is None else None)
        if rows is None and self.accuracy is not None:
            raise Invalid(
                "The error depends on how many rows are fitted. State the least that you expect, as min_rows."
            )
        return Minimization(model, problem, self.method, self.accuracy, rows)
