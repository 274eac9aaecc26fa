"""Ledger units, as people read them."""

from functools import lru_cache

from veilstat_core.model import Model
from veilstat_core.privacy.costs import Currency


class Spend(Model):
    epsilon: float
    """At the dataset's delta. On a zCDP ledger epsilons do not add up; rho and share do."""
    rho: float | None
    """Null on a pure ledger."""
    share: float
    """Of the dataset's cap."""

    @classmethod
    @lru_cache(maxsize=1024)
    def of(cls, units: int, currency: Currency, cap: int) -> "Spend":
        """An amount that was or would be spent. Its epsilon is never understated."""
        return cls(epsilon=currency.epsilon(units), rho=currency.rho(units), share=units / cap)

    @classmethod
    def left(cls, units: int, currency: Currency, cap: int) -> "Spend":
        """An amount that remains. A request at its epsilon is affordable."""
        return cls(epsilon=currency.affordable_epsilon(units), rho=currency.rho(units), share=units / cap)
