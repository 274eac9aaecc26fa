"""A minimization in rounds: a dataset's own job, run on an oracle that devices answer."""

from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field

from veilstat_app.collections.records import Terms
from veilstat_app.collections.requests import Inquiry
from veilstat_app.collections.wording import Wording
from veilstat_app.minimizations.features import MAX_FACTORS
from veilstat_app.minimizations.job import Minimization
from veilstat_app.minimizations.losses import HuberLoss, QuantileLoss
from veilstat_app.minimizations.models import LinearModel
from veilstat_app.minimizations.request import MinimizationRequest
from veilstat_app.releases.job import Facts, Result
from veilstat_core.convex.domains import DeclaredDomain, Everywhere
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.data.schema import ColumnName, Schema
from veilstat_core.errors import Invalid
from veilstat_core.oracles.local.remote import RemoteOracle, Replay
from veilstat_core.oracles.protocol import Population

MAX_COEFFICIENTS = 200
"""A task may hold a square matrix of this side."""
_PLANNED_ROWS = 10**7
"""The paper's methods take at most 100 rounds on a table this long, and a round with devices is dearer still."""

LossName = Literal["logistic", "multinomial", "squared", "hinge", "absolute", "poisson", "huber", "quantile"]
Interaction = Annotated[list[ColumnName], Field(min_length=1, max_length=MAX_FACTORS)]


class MinimizationInquiry(Inquiry):
    """As for a dataset, but the target and the features are columns, and there is no `where`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"loss": "logistic", "target": "late", "features": ["minutes", "commute"], "people": 30_000}]
        }
    )
    kind: ClassVar[str] = "minimization"
    provisional: ClassVar[bool] = False

    loss: LossName | HuberLoss | QuantileLoss
    target: ColumnName
    """A person who has no value for it adds nothing to the model."""
    features: list[ColumnName | Interaction] = Field([], max_length=MAX_COEFFICIENTS)
    """Each is a column, or a list of them, which stands for their interaction."""
    domain: DeclaredDomain = Everywhere()
    penalty: Penalty = NO_PENALTY
    scale: bool = True
    intercept: bool = True
    method: Literal["auto", "mirror_descent", "accelerated", "dual_gradient"] = "auto"

    def run(self, terms: Terms, replay: Replay) -> Result:
        job, wording = self.plan(terms)
        return job.run(RemoteOracle(replay, wording.task, self.people, terms.epsilon))

    def plan(self, terms: Terms) -> tuple[Minimization, Wording]:
        named = [name for feature in self.features for name in ([feature] if isinstance(feature, str) else feature)]
        columns = {name: terms.column(name) for name in named}
        columns[self.target] = terms.column(self.target).model_copy(update={"nullable": False})
        fields = self.model_dump(exclude={"people"}) | {"mechanism": "local", "epsilon": terms.epsilon}
        planned = Population(self.people if self.method == "auto" else _PLANNED_ROWS)
        job = MinimizationRequest.model_validate(fields).plan(Facts("", Schema(columns=columns), planned, pure=True))
        assert isinstance(job.model, LinearModel)
        if job.model.objective.dimension > MAX_COEFFICIENTS:
            raise Invalid(f"A model that devices fit may have {MAX_COEFFICIENTS} coefficients. Drop some features.")
        return job, Wording(job.model, self.target, columns, terms.epsilon)
