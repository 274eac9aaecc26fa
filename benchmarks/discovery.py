"""How much of a table the privately found bounds and labels cover, when all its columns are sought at once.

python -m benchmarks.discovery [PATH ...]
"""

import sys

import numpy as np

from benchmarks.tables import adult, sample
from veilstat_app.files.discovery import discover
from veilstat_app.files.drafts import PROVISIONAL
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Currency
from veilstat_core.statistics.labels import MAX_LABEL_BYTES

PRICES = [(0.3, 1e-6), (1, 1e-6), (1, 0)]
RUNS = 3


def measure(table, epsilon, delta):
    """The share of columns found, of their numbers within bounds, of their labels' cells listed, and false labels."""
    sought = {name: PROVISIONAL[column["type"]] for name, column in table.columns.items() if column["type"] != "bool"}
    cells = {
        name: table.frame[name].to_numpy(f"S{MAX_LABEL_BYTES}" if column.type == "category" else float)
        for name, column in sought.items()
    }
    currency = Currency(delta)
    oracle = CentralOracle(MemoryTable(Rows(cells)), Population(1), currency.cost(currency.for_epsilon(epsilon)))
    result = discover(oracle, sought, sought)
    columns, frame = result["columns"], table.frame
    bounds = {name: (columns[name]["min"], columns[name]["max"]) for name in result["clamped"]}
    within = [frame[name].dropna().between(*ends).mean() for name, ends in bounds.items()]
    listed = [frame[name].isin(columns[name]["values"]).mean() for name in result["unlisted"]]
    false = sum(len(set(columns[name]["values"]) - set(frame[name])) for name in result["unlisted"])
    return 1 - len(result["not_found"]) / len(sought), np.mean(within or np.nan), np.mean(listed or np.nan), false


def main():
    print("| table | epsilon | delta | columns found | numbers within bounds | cells with label found | false labels |")
    print("|---|---|---|---|---|---|---|")
    for table in [adult(), *map(sample, sys.argv[1:])]:
        for epsilon, delta in PRICES:
            found, within, listed, false = np.mean([measure(table, epsilon, delta) for _ in range(RUNS)], axis=0)
            print(f"| {table.name} | {epsilon} | {delta:g} | {found:.0%} | {within:.1%} | {listed:.1%} | {false:g} |")


if __name__ == "__main__":
    main()
