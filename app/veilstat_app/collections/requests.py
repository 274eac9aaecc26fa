"""What an analyst can ask of a collection's devices."""

import datetime
import itertools
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict, Field

from veilstat_app.collections.records import Terms
from veilstat_app.releases.job import Result
from veilstat_core.data.schema import EPOCH, Column, ColumnName
from veilstat_core.data.table import MAX_ROWS
from veilstat_core.devices.functions import MAX_CELLS, Bins, Cell, Factor, Feature, Formula, Vector
from veilstat_core.devices.task import Shape, Task
from veilstat_core.errors import Invalid
from veilstat_core.model import Model
from veilstat_core.oracles.local.channels import for_vectors
from veilstat_core.oracles.local.frequencies import frequency_options
from veilstat_core.oracles.local.remote import Replay
from veilstat_core.oracles.local.summary import Summary
from veilstat_core.oracles.protocol import Uncertainty
from veilstat_core.queries.vectors import Vectors
from veilstat_core.statistics.intervals import Interval, Noisy
from veilstat_core.statistics.moments import ratio


class Inquiry(Model, ABC):
    """A question for devices. Each person who answers it spends one ticket."""

    kind: ClassVar[str]
    provisional: ClassVar[bool] = True
    """Whether it has a result to show before all its reports are in."""

    people: int = Field(ge=1, le=MAX_ROWS, strict=True)
    """How many reports to gather. They are charged to the grant at once."""

    @abstractmethod
    def run(self, terms: Terms, replay: Replay) -> Result:
        """The result from the rounds so far. Raises `Invalid` before its first round, if at all."""


class HistogramInquiry(Inquiry):
    model_config = ConfigDict(json_schema_extra={"examples": [{"columns": ["commute"], "people": 10_000}]})
    kind = "histogram"

    columns: list[ColumnName] = Field(min_length=1, max_length=8)
    """One column, or several to cross."""
    bins: int = Field(10, ge=1, le=MAX_CELLS, strict=True)
    """The most bins for each number or date. They are of even width."""

    def run(self, terms: Terms, replay: Replay) -> Result:
        columns = _chosen(terms, self.columns)
        cell = Cell(bins=[bins_of(name, column, self.bins) for name, column in columns.items()])
        if not 2 <= cell.size <= MAX_CELLS:
            raise Invalid(f"A histogram has from 2 to {MAX_CELLS:,} cells, not {cell.size:,}. Change columns or bins.")

        def task() -> Task:
            best = min(frequency_options(cell.size, terms.epsilon), key=lambda way: way.variance(1 / cell.size))
            return Task(
                epsilon=terms.epsilon, columns=columns, function=cell, shape=Shape.of(best.randomizer, cell.size)
            )

        shares = _noisy(replay.answer(task, self.people), cell.size).interval(0.95).clipped(0, 1)
        labels = itertools.product(*(_labels(bins, columns[bins.column]) for bins in cell.bins))
        cells = (dict(zip(columns, label, strict=True)) for label in labels)
        return {"rows": [{"cell": at, "share": share} for at, share in zip(cells, _listed(shares), strict=True)]}


class MeansInquiry(Inquiry):
    model_config = ConfigDict(json_schema_extra={"examples": [{"columns": ["minutes"], "people": 10_000}]})
    kind = "means"

    columns: list[ColumnName] = Field(min_length=1, max_length=500)
    """Numbers or bools. A nullable one's mean is over the people who have a value."""

    def run(self, terms: Terms, replay: Replay) -> Result:
        columns = _chosen(terms, self.columns)
        for name, column in columns.items():
            if column.type in ("category", "date"):
                raise Invalid(f"{name!r} is a {column.type}, which has no mean. Ask for its histogram.")
        nullable = [name for name, column in columns.items() if column.nullable]
        features = [_centred(Factor(column=name), column.low, column.high) for name, column in columns.items()]
        features += [_centred(Factor(column=name, test="present"), 0, 1) for name in nullable]
        channel = for_vectors(Vectors.of_matrix("", len(features)).within(1, math.inf), terms.epsilon)
        function, shape = (
            Vector(formula=Formula(features=features), scale=channel.scale[0]),
            Shape.of(channel.estimator.randomizer, len(features)),
        )
        task = Task(epsilon=terms.epsilon, columns=columns, function=function, shape=shape)
        found = _noisy(replay.answer(lambda: task, self.people), len(features), function.scale)
        rows = []
        for place, (name, column) in enumerate(columns.items()):
            mean = found[place].interval(0.95)
            if column.nullable:
                signed = found[len(columns) + nullable.index(name)]
                present = Noisy((signed.value + 1) / 2, signed.error.scaled(0.5))
                mean = ratio(found[place], present, 0.95)
            mean = mean.scaled(features[place].unit, features[place].origin).clipped(column.low, column.high)
            rows.append({"column": name, "mean": _listed(mean)[0]})
        return {"rows": rows}


def _chosen(terms: Terms, names: list[str]) -> dict[str, Column]:
    if len(set(names)) < len(names):
        raise Invalid("A column is given twice. Give each once.")
    return {name: terms.column(name) for name in names}


def _centred(factor: Factor, low: float, high: float) -> Feature:
    return Feature(factors=[factor], origin=(low + high) / 2, unit=max((high - low) / 2, 1e-100))


def bins_of(name: str, column: Column, most: int) -> Bins:
    if column.type == "float":
        width = (column.high - column.low) / most
        width, count = (width, most) if width else (1, 1)
    else:
        values = int(column.high - column.low) + 1
        width = 1 if column.type in ("category", "bool") else -(-values // most)
        count = math.ceil(values / width)
    return Bins(column=name, start=column.low, width=width, count=count, null=column.nullable)


def _labels(bins: Bins, column: Column) -> list[Any]:
    def shown(code: float) -> Any:
        return (EPOCH + datetime.timedelta(code)).isoformat() if column.type == "date" else int(code)

    def label(start: float) -> Any:
        if column.type == "category":
            return column.values[int(start)]
        if column.type == "bool":
            return bool(start)
        if column.type == "float":
            return f"{start:.12g} to {min(start + bins.width, column.high):.12g}"
        last = min(start + bins.width - 1, column.high)
        return shown(start) if bins.width == 1 else f"{shown(start)} to {shown(last)}"

    return [*(label(bins.start + place * bins.width) for place in range(bins.count)), *[None] * bins.null]


def _noisy(summary: Summary | None, size: int, scale: float = 1.0) -> Noisy:
    """The means, about those of the population that the respondents are a sample of."""
    scales = np.full(size, scale)
    if summary is None:
        return Noisy(np.zeros(size), Uncertainty(scales, scales))
    return Noisy(scales * summary.mean, summary.uncertainty(math.inf, scales))


def _listed(interval: Interval) -> list[dict[str, float]]:
    return [dict(zip(Interval._fields, each, strict=True)) for each in np.column_stack(interval).tolist()]
