"""A loss that is composed of convex building blocks, with its subgradient by the chain rule.

Each block knows an interval for each of its partial derivatives. Their signs decide convexity, by the rules of
disciplined convex programming, and their sizes bound the slope and the curvature.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.losses import Bounds, Loss, Span

Interval = tuple[float, float]
Backward = Callable[[Floats, Floats], None]
"""Adds a node's gradient, times its first argument, to its second."""

_HUGE = 1e100
_ANY = -_HUGE, _HUGE
_RUN = 4_096
"""Rows that are evaluated together. Each block holds its values and partials for all of them, for the chain rule."""


class Local(NamedTuple):
    """What holds for one block while its operands keep to some intervals."""

    values: Interval
    partials: Sequence[Interval]
    curvature: float


class Node(ABC):
    convex = concave = True
    range: Interval
    """Of its values, for any x."""

    @abstractmethod
    def evaluate(self, x: Floats, data: Floats) -> tuple[Floats, Backward]: ...

    @abstractmethod
    def bounds(self, x: Span, data: Span, moving: Floats) -> Bounds:
        """The slope and the curvature are for moves that are at most `moving` in each variable."""


@dataclass
class Variable(Node):
    index: int
    range: Interval = _ANY

    def evaluate(self, x: Floats, data: Floats) -> tuple[Floats, Backward]:
        def backward(weight: Floats, out: Floats) -> None:
            out[self.index] += weight

        return x[self.index], backward

    def bounds(self, x: Span, data: Span, moving: Floats) -> Bounds:
        return Bounds(*_held((x[0][self.index], x[1][self.index])), float(moving[self.index]), 0.0)


@dataclass
class Datum(Node):
    """One of the row's targets: any part of the loss that does not involve x."""

    index: int
    range: Interval

    def evaluate(self, x: Floats, data: Floats) -> tuple[Floats, Backward]:
        return data[self.index], lambda weight, out: None

    def bounds(self, x: Span, data: Span, moving: Floats) -> Bounds:
        return Bounds(float(data[0][self.index]), float(data[1][self.index]), 0.0, 0.0)


class Block(Node):
    """A convex function of its operands. If it is `linear`, it is concave too."""

    linear = False

    def __init__(self, *operands: Node) -> None:
        self.operands = operands
        local = self.local([operand.range for operand in operands])
        self.range = _held(local.values)
        pairs = list(zip(operands, local.partials, strict=True))
        self.convex = all((high <= 0 or node.convex) and (low >= 0 or node.concave) for node, (low, high) in pairs)
        self.concave = self.linear and all(
            (high <= 0 or node.concave) and (low >= 0 or node.convex) for node, (low, high) in pairs
        )

    @abstractmethod
    def apply(self, values: list[Floats]) -> tuple[Floats, Sequence[Floats | float]]:
        """Its value and its partial derivatives."""

    @abstractmethod
    def local(self, ranges: list[Interval]) -> Local: ...

    def evaluate(self, x: Floats, data: Floats) -> tuple[Floats, Backward]:
        inner = [operand.evaluate(x, data) for operand in self.operands]
        value, partials = self.apply([value for value, _ in inner])

        def backward(weight: Floats, out: Floats) -> None:
            for (_, onward), partial in zip(inner, partials, strict=True):
                onward(weight * partial, out)

        return value, backward

    def bounds(self, x: Span, data: Span, moving: Floats) -> Bounds:
        inner = [operand.bounds(x, data, moving) for operand in self.operands]
        local = self.local([found[:2] for found in inner])
        sizes = [min(max(-low, high), _HUGE) for low, high in local.partials]
        slope = sum(size * found.slope for size, found in zip(sizes, inner, strict=True))
        curvature = sum(
            size * found.curvature + min(local.curvature, _HUGE) * found.slope**2
            for size, found in zip(sizes, inner, strict=True)
        )
        return Bounds(*_held(local.values), min(slope, _HUGE), min(curvature, _HUGE))


class Add(Block):
    linear = True

    def apply(self, values: list[Floats]) -> tuple[Floats, Sequence[float]]:
        return reduce(np.add, values), [1.0] * len(values)

    def local(self, ranges: list[Interval]) -> Local:
        return Local((sum(low for low, _ in ranges), sum(high for _, high in ranges)), [(1, 1)] * len(ranges), 0)


class Times(Block):
    """A `Datum` times any node."""

    linear = True

    def apply(self, values: list[Floats]) -> tuple[Floats, Sequence[Floats | float]]:
        return values[0] * values[1], [0.0, values[0]]

    def local(self, ranges: list[Interval]) -> Local:
        corners = [a * b for a in ranges[0] for b in ranges[1]]
        return Local((min(corners), max(corners)), [(0, 0), ranges[0]], 0)


class Power(Block):
    """The operand's magnitude to an `exponent` of at least 1."""

    def __init__(self, operand: Node, exponent: float) -> None:
        self.exponent = exponent
        super().__init__(operand)

    def apply(self, values: list[Floats]) -> tuple[Floats, Sequence[Floats]]:
        slope = np.sign(values[0]) * np.float_power(abs(values[0]), self.exponent - 1)
        return values[0] * slope, [self.exponent * slope]

    def local(self, ranges: list[Interval]) -> Local:
        (low, high), p = ranges[0], self.exponent
        with np.errstate(over="ignore"):
            ends, (slopes,) = self.apply([np.array([low, high])])
            curvature = p * p * float(np.float_power(max(-low, high), p - 2)) if p >= 2 else math.inf
        return Local((0 if low < 0 < high else ends.min(), ends.max()), [(slopes[0], slopes[1])], curvature)


class Exp(Block):
    def apply(self, values: list[Floats]) -> tuple[Floats, Sequence[Floats]]:
        value = np.exp(np.clip(values[0], -300, 300))
        return value, [value]

    def local(self, ranges: list[Interval]) -> Local:
        low, high = self.apply([np.array(ranges[0])])[0]
        return Local((low, high), [(low, high)], high)


class Greatest(Block):
    def apply(self, values: list[Floats]) -> tuple[Floats, Sequence[Floats]]:
        top = reduce(np.maximum, values)
        ties = [(value == top) * 1.0 for value in values]
        count = reduce(np.add, ties)
        return top, [tie / count for tie in ties]

    def local(self, ranges: list[Interval]) -> Local:
        return Local((max(low for low, _ in ranges), max(high for _, high in ranges)), [(0, 1)] * len(ranges), math.inf)


class LogSumExp(Block):
    def apply(self, values: list[Floats]) -> tuple[Floats, Sequence[Floats]]:
        top = reduce(np.maximum, values)
        odds = [np.exp(np.maximum(value - top, -300)) for value in values]
        whole = reduce(np.add, odds)
        return top + np.log(whole), [part / whole for part in odds]

    def local(self, ranges: list[Interval]) -> Local:
        low, high = self.apply([np.array(ends) for ends in ranges])[0]
        return Local((low, high), [(0, 1)] * len(ranges), 0.5)


class Norm(Block):
    """The square root of the sum of the operands' squares."""

    def apply(self, values: list[Floats]) -> tuple[Floats, Sequence[Floats]]:
        length = np.sqrt(reduce(np.add, [value * value for value in values]))
        return length, [value / np.maximum(length, 1 / _HUGE) for value in values]

    def local(self, ranges: list[Interval]) -> Local:
        least = math.hypot(*(max(low, -high, 0) for low, high in ranges))
        partials = [(-float(low < 0), float(high > 0)) for low, high in ranges]
        most = math.hypot(*(max(-low, high) for low, high in ranges))
        return Local((least, most), partials, 1 / least if least else math.inf)


@dataclass(frozen=True)
class Composed(Loss):
    """A convex `root`, whose variables are the scores and whose data are the targets."""

    root: Node
    outputs: int
    natural = True

    def values(self, scores: Floats, targets: Floats) -> Floats:
        out = np.empty(scores.shape[1])
        for run in _runs(scores):
            out[run] = self.root.evaluate(scores[:, run], targets[:, run])[0]
        return out

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        out = np.zeros_like(scores)
        for run in _runs(scores):
            self.root.evaluate(scores[:, run], targets[:, run])[1](np.ones(1), out[:, run])
        return out

    def bounds(self, scores: Span, targets: Span) -> Bounds:
        found = self.root.bounds(scores, targets, np.ones(self.outputs))
        return Bounds(*(math.copysign(math.inf, value) if abs(value) > 1e50 else value for value in found))

    def slope_bounds(self, scores: Span, targets: Span) -> Floats:
        """The largest slope in each variable."""
        return np.array([self.root.bounds(scores, targets, moving).slope for moving in np.eye(self.outputs)])

    def start(self, mean: Floats) -> Floats:
        return np.zeros(self.outputs)


def _runs(scores: Floats) -> list[slice]:
    return [slice(start, start + _RUN) for start in range(0, scores.shape[1], _RUN)]


def _held(ends: Interval) -> Interval:
    """Within a size whose products cannot overflow."""
    low, high = (float(min(max(end, -_HUGE), _HUGE)) for end in ends)
    return low, high
