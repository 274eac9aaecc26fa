"""The lower bounds as experiments: what an algorithm learns from a hiding VSTAT(n), as n grows.

python -m benchmarks.lower_bounds
"""

import numpy as np

from veilstat_core.lower_bounds.hard_means import search_for_signs
from veilstat_core.lower_bounds.planted import decide, planted_sat, planted_xor
from veilstat_core.means.hadamard import Hadamard

ALPHA, TRIALS = 0.5, 10
MULTIPLES = {"1/64": 1 / 64, "1/16": 1 / 16, "1/4": 1 / 4, "1": 1, "4": 4, "16": 16}


def table(corner, rows):
    print(f"| {corner} |", *(f"{label} |" for label in MULTIPLES))
    print("|---" * (len(MULTIPLES) + 1) + "|")
    for label, cell in rows:
        print(f"| {label} |", *(f"{cell(multiple)} |" for multiple in MULTIPLES.values()), flush=True)
    print()


def main():
    rng = np.random.default_rng(0)

    def hard_mean(size):
        def cell(multiple):
            found = search_for_signs(Hadamard(size, 1), ALPHA, multiple * size / ALPHA**2, rng)
            return f"{found.revealed:.0%}, {found.relative_error:.2f}"

        return f"d = {size:,}", cell

    def planted(name, problem, variables):
        def cell(multiple):
            instances = (problem(rng.choice([-1.0, 1.0], variables), 3) for _ in range(TRIALS))
            return sum(decide(each, multiple * each.sets, planted=True).planted for each in instances)

        return f"{name}, {variables} variables", cell

    print("Share of answers that reveal anything, and the relative l1 error:\n")
    table("n / (d/α²)", map(hard_mean, (64, 256, 1024)))
    print(f"Planted instances recognized, of {TRIALS}:\n")
    problems = {"3-XOR": planted_xor, "3-SAT": planted_sat}
    table(
        "n / sets", [planted(name, problem, variables) for name, problem in problems.items() for variables in (8, 12)]
    )


if __name__ == "__main__":
    main()
