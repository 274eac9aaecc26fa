"""A request for a halfspace, and its job."""

import math
from typing import Literal

import numpy as np
from pydantic import ConfigDict, Field

from veilstat_app.minimizations.features import ModelRequest, Sql, read_factor, require_binary
from veilstat_app.releases.job import Facts, Job, Result
from veilstat_app.sql.expressions import Translator
from veilstat_core.data.design import Design
from veilstat_core.errors import Invalid
from veilstat_core.halfspaces import separable
from veilstat_core.halfspaces.averaged import learn
from veilstat_core.halfspaces.examples import Examples
from veilstat_core.halfspaces.rules import Perceptron, PNorm, Rule, Winnow
from veilstat_core.oracles.conditioned import assume, condition
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Query

DEFAULT_P = 4.0
MAX_UPDATES = 20_000
MAX_ANSWERS = 1_000_000
MAX_WORK = 1e11
"""With `accuracy`, the limits on the theorem's updates, on those times the coefficients, and on that times the rows."""
DUMMY_UPDATES = 20
"""Made-up rows have no margin, so on them the theorem would take every update that it is allowed, for free."""
_COUNT_SHARE = 0.04
_RULES: dict[str, type[Rule]] = {"perceptron": Perceptron, "pnorm": PNorm, "winnow": Winnow}


class HalfspaceRequest(ModelRequest):
    """With `accuracy`, the wanted error rate, it is assumed that some halfspace separates the rows by `margin`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"target": "high_income", "features": ["age", "sex"], "method": "perceptron", "epsilon": 1}]
        }
    )

    target: Sql
    """A bool, a condition, or anything else with two values, of which the second counts as true."""
    method: Literal["perceptron", "pnorm", "winnow"] = "perceptron"
    """The update rule. Winnow suits many features of which few matter."""
    margin: float = Field(0.05, ge=1e-6, le=1e6)
    """The score wanted of each row, in the solver's units, from weights of length 1 in the method's dual norm."""
    p: float | None = Field(None, ge=2, le=100)
    """For `pnorm`, the norm that measures a row. The default is 4."""
    min_rows: int | None = Field(None, ge=1, le=2**31)
    """With `accuracy`, how many rows you assume to satisfy `where` and have a target."""

    def plan(self, facts: Facts) -> Job:
        if not self.features:
            raise Invalid("A halfspace needs at least one feature.")
        if self.target in self.features:
            raise Invalid("The target cannot also be a feature.")
        if self.p is not None and self.method != "pnorm":
            raise Invalid('p belongs to "method": "pnorm". Choose that method, or leave p out.')
        return HalfspaceJob(self, facts)

    def rule(self, design: Design) -> Rule:
        p = {"perceptron": 2, "pnorm": self.p or DEFAULT_P, "winnow": math.inf}[self.method]
        radius = design.row_norm(p)
        if self.margin > radius:
            raise Invalid(f"No row can score more than {radius:.3g}, so the margin must be smaller than that.")
        return _RULES[self.method](self.margin, radius, design.size, p)


class HalfspaceJob(Job):
    long = True

    def __init__(self, request: HalfspaceRequest, facts: Facts) -> None:
        target = require_binary(read_factor(request.target, Translator(facts.schema))).expression
        where = request.read_where(facts.schema, target)
        self._request, self._features = request, request.read_features(facts.schema)
        self._where, self._population = where.holds if where else None, facts.population
        self._rows = facts.population.people * facts.population.max_rows
        self._examples = Examples(self._features.design, lambda rows: target.numbers(rows) > target.range.low)
        self._classes = [target.shown(target.range.low), target.shown(target.range.high)]
        self._rule = request.rule(self._features.design)
        self.columns = self._features.columns | target.columns | (where.columns if where else frozenset())
        if request.accuracy is not None:
            self._check_theorem()

    def run(self, oracle: Oracle) -> Result:
        request, oracle = self._request, condition(oracle, self._where, _COUNT_SHARE)
        if request.accuracy is None:
            found = learn(oracle, self._examples, self._rule, self._rows)
        else:
            patience = DUMMY_UPDATES if request.dummy else math.inf
            found = separable.separate(oracle, self._examples.signed, self._rule, request.accuracy, patience)
        return self._features.model(found.weights) | {
            "x": found.weights.tolist(),
            "classes": self._classes,
            "updates": found.updates,
            "error_rate": found.error_rate,
            **self.outline(oracle),
        }

    def outline(self, oracle: Oracle) -> Result:
        accuracy = self._request.accuracy
        plan = None if accuracy is None else separable.plan(self._rule, accuracy).outline()
        return {"method": self._request.method, "plan": plan}

    def expected_error(self, oracle: Oracle) -> float | None:
        if self._request.accuracy is None:
            return None
        matching = assume(oracle, self._where, _COUNT_SHARE, self._request.min_rows or self._population.people)
        return min(separable.least_error(matching, self._rule), 1.0)

    def witness(self, result: Result) -> Query:
        return self._examples.mistakes(np.array(result["x"])).restricted(self._where)

    def _check_theorem(self) -> None:
        rule = self._rule
        if self._where and self._request.min_rows is None:
            raise Invalid("An accuracy needs min_rows here: how many rows you assume to match and to have a target.")
        allowed = min(MAX_UPDATES, MAX_ANSWERS // rule.size, int(MAX_WORK / self._rows / rule.size))
        if rule.most_updates > allowed:
            raise Invalid(
                f"At this margin the theorem may need {rule.most_updates:,.0f} updates, and the limit is {allowed:,}. "
                "Assume a wider margin, use fewer features, or give a price in place of accuracy."
            )
