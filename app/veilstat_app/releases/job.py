"""What a kind of release provides: a request that validates into a job, and a job that talks to an oracle."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import Connection

from veilstat_core.data.schema import Schema
from veilstat_core.model import Model
from veilstat_core.oracles.protocol import Oracle, Population
from veilstat_core.privacy.costs import MAX_EPSILON, Cost
from veilstat_core.queries.base import Query

Mechanism = Literal["central", "local", "pmw"]
Amount = Annotated[float, Field(gt=0, le=MAX_EPSILON, strict=True)]
Result = dict[str, Any]


@dataclass(frozen=True)
class Facts:
    """All that is public about a dataset's current version, and so all that a plan may depend on."""

    name: str
    schema: Schema
    population: Population
    pure: bool


@dataclass(frozen=True)
class Receipt:
    """A charge that has been committed."""

    release_id: str
    dataset: str
    version: int
    caller: str
    cost: Cost


class Job(ABC):
    """A validated request. Everything that can be refused was refused while it was made, before any charge."""

    columns: frozenset[str]
    """The declared columns that its queries read."""
    long: bool = False
    """Whether it makes many scans. Long jobs queue apart from short ones."""

    @abstractmethod
    def run(self, oracle: Oracle) -> Result:
        """The result, as finite JSON values, using the oracle's whole allowance."""

    def expected_error(self, oracle: Oracle) -> float | None:
        """The 95% half-width or excess loss that `oracle.forecast` promises, or None if public facts don't bound it.

        It must not grow with the oracle's allowance: the price of an `accuracy` is found by bisection on it. When the
        request has `accuracy` and no bound exists, raise `Invalid` and name the assumption that is missing.
        """
        return None

    def operations(self, population: Population) -> float:
        """About how many operations on a cell it takes with central noise. Only light jobs need to say."""
        return math.inf

    def outline(self, oracle: Oracle) -> Result:
        """What else a quote shows, such as the method and its plan. It may use `oracle.forecast`, and never `ask`."""
        return {}

    def witness(self, result: Result) -> Query | None:
        """For a long job in a session: the query whose agreement with the real rows vouches for `result`.

        A long job is solved on the session's hypothesis, and only its witness is checked.
        """
        return None

    def keep(self, connection: Connection, receipt: Receipt) -> None:  # noqa: B027
        """Store anything else that `run` made, in the transaction that stores its result."""


class ReleaseRequest(Model):
    """The fields that every kind of release takes."""

    epsilon: Amount | None = None
    """The price. On a zCDP ledger it buys the rho that alone gives it. With `local`, each person's epsilon."""
    rho: Amount | None = None
    """The price, on a zCDP ledger."""
    accuracy: Annotated[float, Field(gt=0, strict=True)] | None = None
    """The wanted 95% half-width, or excess loss. The service finds the price."""
    mechanism: Mechanism = "central"
    session: str | None = Field(None, pattern=r"^[\w-]{1,64}$")
    """With `pmw`, the session that answers. It is prepaid, so give no price."""
    fresh: bool = False
    """Pay for a new draw, even if the same request has a stored answer."""
    quote: bool = False
    """Return the price and the expected error only. Free."""
    dummy: bool = False
    """Run on made-up rows drawn from the schema. Free."""

    @property
    def booked_as(self) -> Mechanism:
        """The mechanism that the ledger records, and that the dataset must allow."""
        return self.mechanism

    @property
    def brief(self) -> bool:
        """Whether it is a purchase that is quick to plan, and so may share a batch with others."""
        return False

    @abstractmethod
    def plan(self, facts: Facts) -> Job:
        """Check the request against the dataset, raising `Invalid`, and return its job."""

    @model_validator(mode="after")
    def _one_price(self) -> Self:
        prices = sum(price is not None for price in (self.epsilon, self.rho, self.accuracy))
        if self.mechanism == "pmw":
            if prices or self.session is None:
                raise ValueError('mechanism "pmw" takes a session and no price: the session is prepaid')
        elif self.session is not None:
            raise ValueError('a session needs "mechanism": "pmw"')
        elif prices != 1:
            raise ValueError("give exactly one of epsilon, rho and accuracy")
        if self.quote and self.dummy:
            raise ValueError("ask for a quote or for a dummy run, not both")
        return self
