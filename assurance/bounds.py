"""Lower bounds on epsilon and rho, from the answers on two tables that differ in one person."""

import numpy as np
from scipy.stats import beta

RISK = 1e-8
"""The chance that a bound is above the truth."""
ORDERS = np.array([1.01, 1.5, 2, 3, 5])[:, None]


def chances(without, within, pilot):
    """For events that a pilot sample suggests: at least the chance on one table, and at most that on the other."""
    cuts = np.unique(np.quantile(pilot, np.linspace(0, 1, 13), method="lower"))
    hits = [np.sum(np.asarray(answers)[:, None] > cuts, axis=0) for answers in (without, within)]
    runs = len(without)
    likely = np.concatenate([hits[1], hits[0], runs - hits[1], runs - hits[0]])
    # Clopper-Pearson limits, with the risk shared among all of them.
    least = np.nan_to_num(beta.ppf(RISK / len(likely), likely, runs - likely + 1))
    return least, 1 - least.reshape(4, -1)[::-1].ravel()


def epsilon_at_least(least, most, delta):
    return float(np.log(np.max((least - delta) / most, initial=1)))


def rho_at_least(least, most):
    """rho-zCDP keeps the Renyi divergence of order a, of any event's indicator, within a * rho."""
    p, q = least[least > most], most[least > most]
    divergence = np.log(p**ORDERS * q ** (1 - ORDERS) + (1 - p) ** ORDERS * (1 - q) ** (1 - ORDERS)) / (ORDERS - 1)
    return float(np.max(divergence / ORDERS, initial=0))
