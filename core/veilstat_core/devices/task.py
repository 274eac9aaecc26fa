"""A task: which function of its record a device is to report, and through which randomizer.

A task names sizes and an epsilon, never a probability. The device builds the randomizer from them itself, and every
randomizer that can be built is private at that epsilon, so a hostile task can only waste the report.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from veilstat_core.arrays import Array
from veilstat_core.data.schema import MAX_COLUMNS, Column, ColumnName
from veilstat_core.devices.functions import MAX_CELLS, Cell, Magnitude, Vector, coded
from veilstat_core.model import Model
from veilstat_core.privacy.randomizers.cap import Cap, fewest_axes
from veilstat_core.privacy.randomizers.categories import Hadamard, Subset
from veilstat_core.privacy.randomizers.response import Randomizer
from veilstat_core.privacy.randomizers.window import Window

MILLIONTHS = 10**6
"""Devices count epsilon in millionths, so that what they spend adds up exactly."""
MAX_EPSILON = 100
MAX_DRAWS = MAX_EPSILON


class Shape(Model):
    """A randomizer, but for its epsilon."""

    kind: Literal["window", "subset", "hadamard", "cap"]
    draws: int = Field(ge=1, le=MAX_DRAWS)
    symbols: int = Field(ge=2, le=2 * MAX_CELLS)
    width: int = Field(ge=1)
    size: int = Field(ge=1, le=MAX_CELLS)
    """The length of its input vector, or its number of categories."""

    @classmethod
    def of(cls, randomizer: Randomizer, size: int) -> "Shape":
        kind: Any = next(each for each in (Window, Subset, Hadamard, Cap) if isinstance(randomizer, each))
        symbols, width = randomizer.alphabet
        return cls(kind=kind.__name__.lower(), draws=randomizer.draws, symbols=symbols, width=width, size=size)

    @property
    def inputs(self) -> int:
        return self.size if self.kind in ("window", "cap") else 1

    def at(self, epsilon: float) -> Window | Subset | Hadamard | Cap:
        draws, symbols, width, size = self.draws, self.symbols, self.width, self.size
        match self.kind:
            case "window":
                return Window(epsilon=epsilon, draws=draws, size=size, symbols=symbols, width=width)
            case "subset":
                return Subset(epsilon=epsilon, draws=draws, symbols=symbols, width=width)
            case "hadamard":
                return Hadamard(epsilon=epsilon, draws=draws, bits=symbols.bit_length() - 1)
            case "cap":
                return Cap(epsilon=epsilon, draws=draws, size=size, axes=symbols // 2, width=width)

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        power_of_two = self.symbols.bit_count() == 1
        fits = {
            "window": self.draws <= self.size,
            "subset": self.draws == 1,
            "hadamard": self.draws == self.width == 1 and power_of_two,
            "cap": fewest_axes(self.size) <= self.symbols // 2 and power_of_two,
        }
        if not (fits[self.kind] and self.width < self.symbols):
            raise ValueError(f"these sizes make no {self.kind} randomizer")
        return self


class Task(Model):
    epsilon: float = Field(ge=1 / MILLIONTHS, le=MAX_EPSILON)
    """What the report costs the person. The device rounds it to millionths."""
    columns: dict[ColumnName, Column] = Field(max_length=MAX_COLUMNS)
    """The values that the function reads."""
    function: Cell | Vector | Magnitude = Field(discriminator="kind")
    shape: Shape

    @property
    def millionths(self) -> int:
        return round(self.epsilon * MILLIONTHS)

    @cached_property
    def randomizer(self) -> Randomizer:
        return self.shape.at(self.millionths / MILLIONTHS)

    def input_for(self, record: Mapping[str, object]) -> Array:
        """What the randomizer is given. It is not private, and must stay on the device."""
        with np.errstate(all="ignore"):
            return self.function({name: coded(record.get(name), column) for name, column in self.columns.items()})

    def report(self, record: Mapping[str, object], coins: Sequence[int]) -> list[int]:
        """A fresh randomized report. Each call spends the task's epsilon again."""
        with np.errstate(all="ignore"):
            inputs = self.input_for(record).reshape(1, self.shape.inputs)
            words = np.array(coins, np.uint32).reshape(1, self.randomizer.coin_words)
            symbols: list[int] = self.randomizer.randomize(inputs, words)[0].tolist()
        return symbols
