"""The accuracy of each halfspace method on a real table: python -m benchmarks.halfspaces [table target]"""

import sys

import numpy as np

from benchmarks.tables import adult, sample
from veilstat_app.halfspaces.request import HalfspaceRequest
from veilstat_app.releases.job import Facts
from veilstat_app.releases.pricing import paid_oracle
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.exact import ExactOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Currency

RUNS = 5
PRICES = [("central", 1, 1e-6), ("central", 0.1, 1e-6), ("central", 1, 0), ("local", 4, 0), ("local", 1, 0)]


def main(path=None, target="high_income"):
    table = sample(path) if path else adult()
    rows, features = table.rows(), [name for name in table.columns if name != target]
    facts = Facts(table.name, table.schema, Population(len(rows)), pure=False)

    def accuracy(method, mechanism, epsilon, delta):
        job = HalfspaceRequest(target=target, features=features, method=method, epsilon=epsilon).plan(facts)
        currency = Currency(delta)
        result = job.run(
            paid_oracle(mechanism, MemoryTable(rows), facts.population, currency, currency.for_epsilon(epsilon))
        )
        return 1 - ExactOracle(rows).expectation(job.witness(result))[0]

    print(f"Always giving the commoner answer: {max(share := table.frame[target].mean(), 1 - share):.1%}")
    print("| Mechanism | epsilon | delta | perceptron | pnorm | winnow |\n|---|---|---|---|---|---|")
    for price in PRICES:
        means = [np.mean([accuracy(name, *price) for _ in range(RUNS)]) for name in ("perceptron", "pnorm", "winnow")]
        print("|", " | ".join([*map(str, price), *(f"{mean:.1%}" for mean in means)]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
