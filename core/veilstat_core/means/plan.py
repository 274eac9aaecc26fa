"""What a theorem asks of an oracle, and what that costs under each kind of privacy."""

import math
from dataclasses import asdict, dataclass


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

    def outline(self) -> dict[str, float | None]:
        """The plan as a quote shows it."""
        people = {"people_at_rho_1": self.central_people(1), "people_at_local_epsilon_1": self.local_people(1)}
        return asdict(self) | people

    def _deviations(self, failure: float) -> float:
        return math.sqrt(2 * math.log(2 * self.queries / failure))
