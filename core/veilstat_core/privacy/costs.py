"""Privacy costs as whole numbers, and their meaning as epsilon or rho.

A ledger counts units of 1e-12: of epsilon when its delta is 0, and otherwise of rho, the parameter of zero-concentrated
differential privacy (zCDP). Both add up under composition, even when each cost is chosen after seeing earlier answers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from functools import lru_cache

from scipy.optimize import minimize_scalar

from veilstat_core.errors import Invalid

UNITS = 10**12
MAX_EPSILON = 1_000_000
_MARGIN = 1e-10
"""Relative room for the rounding of a few float operations, always taken against us."""


@dataclass(frozen=True)
class Cost:
    """An exact amount of epsilon (`pure`) or of rho."""

    amount: Fraction
    pure: bool

    def __mul__(self, share: Fraction) -> "Cost":
        return Cost(self.amount * share, self.pure)


@dataclass(frozen=True)
class Currency:
    """Converts between prices and the units of a ledger with this delta."""

    delta: float

    @property
    def pure(self) -> bool:
        return self.delta == 0

    def cost(self, units: int) -> Cost:
        return Cost(Fraction(units, UNITS), self.pure)

    def for_epsilon(self, epsilon: float) -> int:
        """The units that alone give (epsilon, delta)."""
        if self.pure:
            return math.ceil(_decimal(epsilon) * UNITS)
        units = math.floor(_largest_rho(epsilon, self.delta) * UNITS)
        if units < 1:
            raise Invalid(f"epsilon {epsilon:g} is too small to buy anything at delta {self.delta:g}.")
        return units

    def for_rho(self, rho: float) -> int:
        if self.pure:
            raise Invalid("This dataset has a pure-epsilon budget (delta 0): give epsilon, not rho.")
        return math.ceil(_decimal(rho) * UNITS)

    def for_local(self, epsilon: float) -> int:
        """The units for a pure epsilon guarantee, which implies epsilon**2 / 2 in zCDP."""
        exact = _decimal(epsilon)
        return math.ceil((exact if self.pure else exact**2 / 2) * UNITS)

    def local_epsilon(self, units: int) -> float:
        """The largest local epsilon that `units` pay for."""
        exact = Fraction(units if self.pure else math.isqrt(2 * units * UNITS), UNITS)
        return float(exact) if Fraction(float(exact)) <= exact else math.nextafter(float(exact), 0)

    def epsilon(self, units: int) -> float:
        """The epsilon to show for `units`: rounded up, to 15 digits when pure and otherwise to 5."""
        if self.pure or units == 0:
            return _shown(Fraction(units, UNITS), 15, ROUND_CEILING)
        return _shown(_smallest_epsilon(units / UNITS, self.delta), 5, ROUND_CEILING)

    def affordable_epsilon(self, units: int) -> float:
        """An epsilon whose price is at most `units`, for showing what is left."""
        if self.pure or units == 0:
            return _shown(Fraction(units, UNITS), 15, ROUND_FLOOR)
        shown = self.epsilon(units)
        if _largest_rho(shown, self.delta) * UNITS < units + 1:
            return shown
        return _shown(_smallest_epsilon(units / UNITS, self.delta) * (1 - 1e-8), 5, ROUND_FLOOR)

    def rho(self, units: int) -> float | None:
        return None if self.pure else units / UNITS


def _decimal(number: float) -> Fraction:
    """The number as it was typed, so that 0.1 is a tenth."""
    return Fraction(str(number))


def _shown(amount: Fraction | float, digits: int, rounding: str) -> float:
    return float(Context(digits, rounding).divide(*amount.as_integer_ratio()))


def _best_order(value: Callable[[float, float], float], delta: float) -> float:
    """The minimum over Renyi orders a of `value(a, offset)`.

    rho-zCDP gives (a * rho + offset, delta)-privacy at every order a > 1 (Canonne, Kamath and Steinke, "The Discrete
    Gaussian for Differential Privacy"). So the search affects how tight a conversion is, never whether it holds.
    """

    def at(log_excess: float) -> float:
        order = 1 + math.exp(log_excess)
        return value(order, math.log1p(-1 / order) - math.log(delta * order) / (order - 1))

    return float(minimize_scalar(at, bounds=(-10, 20), method="bounded", options={"xatol": 1e-7}).fun)


@lru_cache(maxsize=4096)
def _smallest_epsilon(rho: float, delta: float) -> float:
    return max(0.0, _best_order(lambda order, offset: order * rho + offset, delta)) * (1 + _MARGIN)


@lru_cache(maxsize=4096)
def _largest_rho(epsilon: float, delta: float) -> float:
    return -_best_order(lambda order, offset: (offset - epsilon) / order, delta) * (1 - 4 * _MARGIN)
