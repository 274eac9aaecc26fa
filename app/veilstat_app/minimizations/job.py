"""A minimization's run: count the rows, solve, and score the solution."""

import dataclasses
import math

from pydantic import BaseModel

from veilstat_app.minimizations.models import Model
from veilstat_app.releases.job import Job, Result
from veilstat_core.convex.auto import Fit, minimize
from veilstat_core.convex.auto.purse import Purse
from veilstat_core.convex.auto.score import score
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.methods import METHODS
from veilstat_core.convex.problem import Problem
from veilstat_core.oracles.conditioned import Conditioned, assume, condition
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Query

_COUNT_SHARE = 0.01
_SCORE_SHARE = 0.03
_HOPELESS = 0.3
"""The length of the noise in one gradient that takes the whole budget, over the clip, past which it is all noise."""

_NOTHING_LEARNED = (
    "The budget was too small to learn anything: noise alone could explain this model. "
    "Spend more, fit more rows, or use fewer features."
)


class Minimization(Job):
    long = True

    def __init__(self, model: Model, problem: Problem, method: str, accuracy: float | None, rows: float | None) -> None:
        """`rows` is the number of rows that a forecast may take to be fitted."""
        self.model, self._problem, self._method, self._accuracy, self._rows = model, problem, method, accuracy, rows
        self.columns = model.columns | (model.where.columns if model.where else frozenset())
        self._where = model.where.holds if model.where else None
        self._witness: Query | None = None

    def run(self, oracle: Oracle) -> Result:
        matching, objective = condition(oracle, self._where, _COUNT_SHARE), self.model.objective
        fit = self._solve(_for_solving(matching))
        self._witness = fit.witness.restricted(self._where)
        purse = Purse(matching, _SCORE_SHARE)
        learned = fit.learned and purse.noise(len(fit.x), 1) * math.sqrt(len(fit.x)) < _HOPELESS
        found = dataclasses.asdict(score(objective, fit.x, purse))
        unknown = ("low", "high") if oracle.kind == "exact" else ()
        result = self.model.describe(fit.x, fit.errors) | {
            "score": {key: None if key in unknown else value * self.model.loss_unit for key, value in found.items()},
            "rows": round(matching.population.people),
            "method": self._method,
            "rounds": fit.rounds,
            "warning": None if learned else _NOTHING_LEARNED,
        }
        if isinstance(domain := self._problem.domain, BaseModel):
            result["domain"] = domain.model_dump(mode="json")
        return result | self.outline(oracle)

    def outline(self, oracle: Oracle) -> Result:
        if self._accuracy is None:
            return {}
        return {"plan": dataclasses.asdict(METHODS[self._method].plan(self._problem, self._accuracy))}

    def expected_error(self, oracle: Oracle) -> float | None:
        if self._method == "auto" or self._rows is None:
            return None
        matching = assume(oracle, self._where, _COUNT_SHARE, self._rows)
        return METHODS[self._method].forecast(self._problem, _for_solving(matching), self._accuracy)

    def witness(self, result: Result) -> Query | None:
        """The clipped gradient at the last run's solution."""
        return self._witness

    def _solve(self, oracle: Oracle) -> Fit:
        problem, objective = self._problem, self.model.objective
        if self._method == "auto" and isinstance(problem.domain, Domain):
            return minimize(objective, oracle, problem.domain, problem.penalty)
        solution = METHODS[self._method].run(problem, oracle, self._accuracy)
        bound = min(objective.lipschitz_at(solution.x, 2), 1e50)
        return Fit(solution.x, solution.rounds, objective.gradient_query(solution.x, bound))


def _for_solving(matching: Conditioned) -> Oracle:
    return dataclasses.replace(matching, portion=matching.portion * (1 - _SCORE_SHARE))
