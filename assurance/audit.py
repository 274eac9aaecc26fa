"""Try to tell two tables one person apart, through the REST interface, and bound from below what each answer leaks.

Run it as `make audit`. It fails if a bound passes the price that was charged, or if a planted fault goes unnoticed.
An audit can prove a leak, and cannot prove that there is none.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass

from assurance.bounds import chances, epsilon_at_least, rho_at_least
from assurance.planted import FAULTS
from assurance.probes import COLUMNS, PROBES, people
from tests.support import in_process

PILOT = 12


@dataclass(frozen=True)
class Ledger:
    delta: float
    price: dict


PURE, ZCDP = Ledger(0, {"epsilon": 1}), Ledger(1e-6, {"rho": 0.5})


@dataclass(frozen=True)
class Finding:
    epsilon: float
    rho: float
    over_price: bool


def audit(steward, probe, ledger, runs):
    answers = []
    for odd in (False, True):
        table = people(probe.usual, odd=odd, rows_each=probe.max_rows)
        unit = {"column": "person", "max_rows": probe.max_rows} if probe.max_rows > 1 else None
        budget = {"epsilon": 1_000_000, "delta": ledger.delta}
        data = steward.load(table, COLUMNS, budget, public_rows=probe.usual + 1, privacy_unit=unit)
        answers.append([probe.look(data, table, ledger.price | {"fresh": True}) for _ in range(PILOT + runs)])
    without, within = answers
    least, most = chances(without[PILOT:], within[PILOT:], without[:PILOT] + within[:PILOT])
    epsilon, rho = epsilon_at_least(least, most, ledger.delta), rho_at_least(least, most)
    return Finding(epsilon, rho, rho > ledger.price["rho"] if ledger.delta else epsilon > ledger.price["epsilon"])


def report(steward, name, probe, runs):
    pure, zcdp = findings = [audit(steward, probe, ledger, runs) for ledger in (PURE, ZCDP)]
    verdict = "**leaks**" if (leaks := any(finding.over_price for finding in findings)) else "holds"
    print(f"| {name} | {runs:,} | {pure.epsilon:.2f} | {zcdp.rho:.2f} | {verdict} |", flush=True)
    return leaks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="on each table; slow probes get a quarter")
    parser.add_argument("--only", default="", help="the probes whose names contain this")
    options = parser.parse_args()
    print("| Probe | Runs | Epsilon at least (charged 1) | Rho at least (charged 0.5) | |\n|---|--:|--:|--:|---|")
    passed = True
    with tempfile.TemporaryDirectory() as folder, in_process(folder) as steward:
        for name, probe in PROBES.items():
            if options.only in name:
                passed &= not report(steward, name, probe, options.runs // (4 if probe.slow else 1))
        for name, fault in FAULTS.items():
            if options.only in f"planted: {name}":
                with fault.plant():
                    passed &= report(steward, f"planted: {name}", PROBES[fault.probe], fault.runs)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
