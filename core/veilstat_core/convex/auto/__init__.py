"""Minimization that needs no tuning."""

from veilstat_core.convex.auto.solver import Fit, minimize

__all__ = ["Fit", "minimize"]
