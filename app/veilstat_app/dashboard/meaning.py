"""What a budget lets an attacker learn.

The attacker knows every other row, sees every answer, and must say whether one person is in the table. Their verdict
is a coin that lands "in" with probability `caught` if the person is in and `alarm` if not. It is computed from the
answers, so the two coins are no further apart than the ledger allows. The bounds use only that. They hold for every
mix of mechanisms, which the smaller figures for Gaussian noise alone would not.
"""

import math
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from veilstat_core.arrays import Floats
from veilstat_core.model import Model
from veilstat_core.privacy.costs import Cost

Protection = Literal["strong", "moderate", "weak", "little"]

FALSE_ALARMS = 0.01
_LEVELS: dict[Protection, float] = {"strong": 0.05, "moderate": 0.2, "weak": 0.5, "little": 1}
_ORDERS = 1 + np.geomspace(1e-4, 1e7, 400)
_CERTAIN = 1 - 1e-9


class Meaning(Model):
    right_guesses: float
    """The most often that an attacker can tell whether a person is in the table, from even odds. Chance gives 0.5."""
    members_found: float
    """The largest share of members that an attacker can name while wrongly naming 1% of others. Chance gives 0.01."""
    protection: Protection
    """Strong while `members_found` is at most 0.05, moderate to 0.2, weak to 0.5, and little above that."""
    words: str


def meaning(cost: Cost) -> Meaning:
    amount = float(cost.amount)
    right, found = _under_epsilon(amount) if cost.pure else _under_rho(amount)
    return Meaning(
        right_guesses=right,
        members_found=found,
        protection=next(level for level, most in _LEVELS.items() if found <= most),
        words=f"An attacker who knows every other row, and sees every answer, guesses whether one person is in the "
        f"table correctly at most {_percent(right)} of the time, where a coin gets 50%. Wrongly naming 1% of those "
        f"who are not in it, they can name at most {_percent(found)} of those who are.",
    )


def _under_epsilon(epsilon: float) -> tuple[float, float]:
    shrink = math.exp(-min(epsilon, 50))
    return float(expit(epsilon)), min(FALSE_ALARMS / shrink, 1 - (1 - FALSE_ALARMS) * shrink)


def _under_rho(rho: float) -> tuple[float, float]:
    """zCDP bounds the Renyi divergence of each order a, in both directions, by a * rho.

    At order 1 the two directions add up to (caught - alarm) * (logit caught - logit alarm). For a given gap that is
    least when caught = 1 - alarm, which bounds the share of right guesses.
    """
    if rho == 0:
        return 0.5, FALSE_ALARMS
    log_odds = brentq(lambda odds: odds * math.tanh(odds / 2) - rho, 0, rho + 2)

    def excess(caught: float) -> float:
        divergence = np.maximum(_renyi(caught, FALSE_ALARMS), _renyi(FALSE_ALARMS, caught))
        return float(np.max(divergence / _ORDERS)) - rho

    found = 1.0 if excess(_CERTAIN) <= 0 else brentq(excess, FALSE_ALARMS, _CERTAIN)
    return float(expit(log_odds)), float(found)


def _renyi(p: float, q: float) -> Floats:
    """The divergence of a coin with bias p from one with bias q, at each order."""
    excess = _ORDERS - 1
    heads, tails = math.log(p) + excess * math.log(p / q), math.log1p(-p) + excess * math.log((1 - p) / (1 - q))
    return np.asarray(np.logaddexp(heads, tails) / excess)


def _percent(share: float) -> str:
    """Rounded up, so that the words stay true."""
    return f"{math.ceil(share * 1000 - 1e-9) / 10:g}%"
