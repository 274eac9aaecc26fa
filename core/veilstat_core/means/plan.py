"""What a theorem asks of an oracle, and what that costs under each kind of privacy."""

import math
from dataclasses import dataclass

from veilstat_core.means.rehearsal import placeholder
from veilstat_core.oracles.protocol import Oracle


@dataclass(frozen=True)
class Plan:
    """`queries` scalar queries to STAT(`tolerance`) or, where `vstat` is set, to VSTAT(`vstat`)."""

    queries: int
    tolerance: float
    vstat: float | None = None

    @property
    def complexity(self) -> float:
        """The paper's estimation complexity: the samples that would answer one of the queries."""
        return self.vstat or 1 / self.tolerance**2

    def local_people(self, epsilon: float, failure: float = 0.05) -> float:
        """The people who answer every query in tolerance by sending one bit each (Theorem 6.11, Corollary 6.12)."""
        return self.queries * self._deviations(failure) ** 2 / (math.tanh(epsilon / 2) * self.tolerance) ** 2

    def central_people(self, rho: float, failure: float = 0.05) -> float:
        """The people for whom Gaussian noise, at a total of `rho`, keeps every answer in tolerance."""
        return math.sqrt(self.queries / (2 * rho)) * self._deviations(failure) / self.tolerance

    def pmw_people(self, rho: float, log_domain: float, failure: float = 0.05) -> float:
        """The same for textbook private multiplicative weights over exp(`log_domain`) possible rows (section 6.4)."""
        accuracy = self.tolerance / 2
        updates = 2 * log_domain / accuracy**2
        return 24 * math.log(3 * self.queries / failure) * math.sqrt(updates / rho) / accuracy

    def rho(self, people: float, failure: float = 0.05) -> float:
        """The price at which Gaussian noise keeps every answer about `people` people in tolerance."""
        return (self.central_people(1, failure) / people) ** 2

    def people(self, oracle: Oracle) -> float:
        """The people for whom a private oracle, at its own price and noise, keeps every answer in tolerance."""
        error = oracle.forecast(placeholder(self.queries).within(1, math.inf), 1)
        shortfall = float(error.radius(0.95 ** (1 / self.queries)).max()) / self.tolerance
        return oracle.population.people * (shortfall**2 if oracle.kind == "local" else shortfall)

    def _deviations(self, failure: float) -> float:
        return math.sqrt(2 * math.log(2 * self.queries / failure))
