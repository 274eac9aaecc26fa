"""From a request's price to ledger units, and from units to the oracle that they pay for. No row is read here."""

import math

import numpy as np

from veilstat_app.datasets.records import Dataset
from veilstat_app.releases.job import Job, Mechanism, ReleaseRequest, Result
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable, Table
from veilstat_core.errors import Invalid
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.local import LocalOracle
from veilstat_core.oracles.protocol import Oracle, Population
from veilstat_core.privacy.costs import Currency

_NO_ROWS = MemoryTable(Rows({"": np.empty(0)}))


def paid_oracle(mechanism: Mechanism, table: Table, population: Population, currency: Currency, units: int) -> Oracle:
    """The oracle's allowance comes from the units that are charged, never from the request."""
    if mechanism == "local":
        return LocalOracle(table, population, currency.local_epsilon(units))
    return CentralOracle(table, population, currency.cost(units))


def outlook(dataset: Dataset, mechanism: Mechanism, job: Job, units: int) -> Result:
    """What public facts say that `units` would buy."""
    outline = job.outline(_rowless_oracle(dataset, mechanism, units))
    return outline | {"expected_error": _expected_error(dataset, mechanism, job, units)}


def price(dataset: Dataset, request: ReleaseRequest, job: Job) -> int:
    currency = dataset.currency
    if request.accuracy is not None:
        return _price_of_accuracy(dataset, request.mechanism, job, request.accuracy)
    if request.rho is not None:
        return currency.for_rho(request.rho)
    if request.epsilon is None:
        return 0
    return (currency.for_local if request.mechanism == "local" else currency.for_epsilon)(request.epsilon)


def _price_of_accuracy(dataset: Dataset, mechanism: Mechanism, job: Job, accuracy: float) -> int:
    """The least price that promises `accuracy`, to within 0.1%."""
    too_little, enough = 0, dataset.budget.cap
    best = _expected_error(dataset, mechanism, job, enough)
    if best is None:
        raise Invalid("Public facts do not bound the error of this request. Give epsilon or rho in place of accuracy.")
    if best > accuracy:
        raise Invalid(
            f"This table cannot support accuracy {accuracy:g}. Its whole budget would give {best * 1.001:.4g}: "
            "ask for that or more, or give a price in place of accuracy."
        )
    while enough - too_little > max(1, enough // 1000):
        middle = max(math.isqrt(max(too_little, 1) * enough), too_little + 1)
        error = _expected_error(dataset, mechanism, job, middle)
        too_little, enough = (too_little, middle) if error is not None and error <= accuracy else (middle, enough)
    return enough


def _expected_error(dataset: Dataset, mechanism: Mechanism, job: Job, units: int) -> float | None:
    error = job.expected_error(_rowless_oracle(dataset, mechanism, units))
    return error if error is not None and math.isfinite(error) else None


def _rowless_oracle(dataset: Dataset, mechanism: Mechanism, units: int) -> Oracle:
    return paid_oracle(mechanism, _NO_ROWS, dataset.facts.population, dataset.currency, units)
