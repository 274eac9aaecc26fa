"""The losses that a request can declare."""

from typing import Annotated, Literal

from pydantic import Field

from veilstat_app.minimizations.features import Sql
from veilstat_core.model import Model

PlainName = Literal["logistic", "multinomial", "squared", "hinge", "absolute", "poisson", "geometric_median", "linear"]


class PlainLoss(Model):
    """A loss that has no parameter."""

    name: PlainName


class HuberLoss(Model):
    name: Literal["huber"]
    delta: float | None = Field(None, ge=1e-30, le=1e30)
    """The residual, in the target's own units, beyond which the loss is linear. By default, 1/20 of its range."""


class QuantileLoss(Model):
    name: Literal["quantile"]
    quantile: float = Field(0.5, ge=0.001, le=0.999)
    """The share of the targets that should lie below their predictions."""


class CustomLoss(Model):
    name: Literal["custom"]
    expression: Sql
    """A row's loss in SQL, over the columns in their own units and the variables x[0], x[1], ..."""


DeclaredLoss = Annotated[PlainLoss | HuberLoss | QuantileLoss | CustomLoss, Field(discriminator="name")]
