"""Local privacy: every person's contribution is randomized on its own, and only the reports are added up."""

from veilstat_core.oracles.local.oracle import LocalOracle

__all__ = ["LocalOracle"]
