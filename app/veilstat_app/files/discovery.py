"""Bounds and labels found in a file, at a price, so that they may stand in a public schema.

Guarantee: the result is private at the price charged to the dataset's budget, for adding or removing one person.

The file is read against columns that assume nothing, and with the dataset's privacy unit, just as an upload is. The
charge is committed, and only then is the table handed to a central oracle that holds that price. Every number and label
in the result is computed from that oracle's answers, the declared types and the request.
"""

import datetime
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from veilstat_app.access.keys import STEWARD
from veilstat_app.datasets.records import find_dataset
from veilstat_app.datasets.uploads import next_declaration
from veilstat_app.files.drafts import PROVISIONAL
from veilstat_app.files.load import LoadReport, read_rows
from veilstat_app.files.options import FileOptions
from veilstat_app.ledger.charges import Entry
from veilstat_app.releases.job import Receipt, Result
from veilstat_app.releases.leases import Watch
from veilstat_app.releases.purchase import Bid, bought_now, digest
from veilstat_app.releases.store import Release
from veilstat_app.services import Services
from veilstat_core.arrays import Array
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import EPOCH, MAX_COLUMNS, Column, ColumnName, Schema
from veilstat_core.data.table import Table
from veilstat_core.errors import Invalid
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.protocol import Oracle, Population
from veilstat_core.oracles.watched import Watched
from veilstat_core.privacy.costs import MAX_EPSILON
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.statistics.bounds import find_bounds
from veilstat_core.statistics.labels import find_labels

LABEL_WEIGHT = 4
"""How much more of the price a category gets than a number: it takes a histogram for each byte, not two in all."""
CLAMPED_SHARE = 0.1

Price = Annotated[float, Field(gt=0, le=MAX_EPSILON)]


class DiscoveryRequest(FileOptions):
    epsilon: Price | None = None
    """The price, for all the columns together."""
    rho: Price | None = None
    """The price, on a zCDP ledger."""
    columns: list[ColumnName] = Field([], max_length=MAX_COLUMNS)
    """The columns to look at. By default, those that are still provisional."""

    @model_validator(mode="after")
    def _one_price(self) -> Self:
        if (self.epsilon is None) == (self.rho is None):
            raise ValueError("give exactly one of epsilon and rho")
        return self


class Discovery:
    """A request that has passed every check that needs no file."""

    def __init__(self, services: Services, name: str, request: DiscoveryRequest) -> None:
        self._services, self._request = services, request
        with services.database.reading() as connection:
            self._dataset = dataset = find_dataset(connection, STEWARD, name)
        self._declared = declared = next_declaration(dataset)
        names = request.columns or [name for name, column in declared.columns.items() if _is_provisional(column)]
        types = {name: declared.column(name).type for name in names}
        self._sought = {name: PROVISIONAL[type_] for name, type_ in types.items() if type_ != "bool"}
        if not self._sought:
            raise Invalid("There is nothing to find: no column is provisional. Name numbers or categories in columns.")
        currency = dataset.currency
        self._units = currency.for_rho(request.rho) if request.rho else currency.for_epsilon(request.epsilon or 0)

    def run(self, path: Path, idempotency_key: str | None) -> Release:
        """A file that cannot be read is refused before the charge. A retry with the same key pays nothing."""
        asked = self._request.model_dump(include={"epsilon", "rho"}, exclude_none=True) | {"columns": [*self._sought]}
        claim = digest(self._dataset.name, asked, idempotency_key) if idempotency_key else None
        entry = Entry(self._dataset, STEWARD, "discovery", "central", self._units, asked, claim=claim)
        schema = Schema(columns=self._sought, privacy_unit=self._declared.privacy_unit)
        spelt = {name for name, column in self._sought.items() if column.type == "category"}
        with self._services.storage.temporary(read_rows(path, schema, self._request, LoadReport(), spelt)) as table:
            return bought_now(self._services, Bid(entry, partial(self._look, table)))

    def _look(self, table: Table, receipt: Receipt, watch: Watch) -> Result:
        oracle = CentralOracle(table, Population(1, 0, self._declared.max_rows), receipt.cost)
        return discover(Watched(oracle, watch), self._declared.columns, self._sought)


def discover(oracle: Oracle, declared: Mapping[str, Column], sought: Mapping[str, Column]) -> Result:
    """All declared columns, with what is found for the sought ones, and how much of each that leaves out."""
    weights = {name: LABEL_WEIGHT if column.type == "category" else 1 for name, column in sought.items()}
    columns = {name: column.model_dump(mode="json", exclude_none=True) for name, column in declared.items()}
    result: Result = {"columns": columns, "not_found": [], "unlisted": {}, "clamped": {}}
    for name, column in sought.items():
        find, key = (_labels, "unlisted") if column.type == "category" else (_bounds, "clamped")
        if found := find(oracle, name, column, weights[name] / sum(weights.values())):
            fields, result[key][name] = found
            columns[name] |= fields
        else:
            result["not_found"].append(name)
    return result


def _labels(oracle: Oracle, name: str, _: Column, share: float) -> tuple[dict[str, Any], float] | None:
    found = find_labels(oracle, lambda rows: rows[name], share)
    # Rarer labels may always be there, and need NULL to go to.
    return ({"values": found.labels, "nullable": True}, round(found.unlisted, 4)) if found.labels else None


def _bounds(oracle: Oracle, name: str, column: Column, share: float) -> tuple[dict[str, Any], float] | None:
    values = partial(Rows.numbers, name=name, column=column)
    found = find_bounds(oracle, values, column.low, column.high, share * (1 - CLAMPED_SHARE))
    if found is None:
        return None
    low, high = found if column.type == "float" else (math.floor(found[0]), math.ceil(found[1]))

    def side(rows: Rows) -> Array:
        """0 outside the bounds, 1 within them, and 2, which is no group, for NULL."""
        x = values(rows)
        return np.where(np.isnan(x), 2, (low <= x) & (x <= high))

    outside, inside = oracle.ask(TotalsQuery([Count()], side, 2), share * CLAMPED_SHARE).value.clip(0)
    ends = [str(EPOCH + datetime.timedelta(end)) if column.type == "date" else end for end in (low, high)]
    return {"min": ends[0], "max": ends[1]}, round(float(outside / max(outside + inside, 1)), 4)


def _is_provisional(column: Column) -> bool:
    stated = {"nullable", "description", "unit"}
    return column.model_dump(exclude=stated) == PROVISIONAL[column.type].model_dump(exclude=stated)
