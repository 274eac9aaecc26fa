from fractions import Fraction

import numpy as np
import pytest

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.protocol import Estimate, Population
from veilstat_core.privacy.costs import Cost
from veilstat_core.statistics.labels import MAX_LABEL_BYTES, find_labels


def oracle_on(counts, cost):
    spelt = np.array([label.encode() for label in counts], f"S{MAX_LABEL_BYTES}").repeat(list(counts.values()))
    return CentralOracle(MemoryTable(Rows({"x": spelt})), Population(max(1, len(spelt))), cost)


def spelling(rows):
    return rows["x"]


@pytest.mark.parametrize("pure", [False, True])
def test_common_labels_are_found_and_one_person_s_is_not(pure):
    common = {"a": 3000, "ab": 3000, "Zürich": 3000, "東京": 3000, "01234": 3000}
    oracle = oracle_on(common | {"": 5000, "abc": 1, "Ann Lee": 1}, Cost(Fraction(1), pure))
    found = find_labels(oracle, spelling, 1)
    assert found.labels == sorted(common)
    assert found.unlisted < 0.05


def test_a_label_may_fill_the_whole_width():
    label = "x" * MAX_LABEL_BYTES
    assert find_labels(oracle_on({label: 1000}, Cost(Fraction(100), False)), spelling, 1).labels == [label]


@pytest.mark.parametrize("counts", [{"": 0}, {"": 100}, {f"person {i}": 1 for i in range(300)}], ids=len)
def test_nothing_is_found_where_nothing_is_common(counts):
    found = find_labels(oracle_on(counts, Cost(Fraction(1, 100), False)), spelling, 1)
    assert (found.labels, found.unlisted) == ([], 1)


def test_the_labels_come_from_the_noisy_answers_and_not_from_the_rows():
    """Given the answers for one table, the search returns that table's labels, whatever rows it is run on."""
    cost = Cost(Fraction(10), False)
    first, second, answers = oracle_on({"red": 500}, cost), oracle_on({"blue": 500}, cost), []
    ask = first.ask

    def recorded(query, share) -> Estimate:
        answers.append(ask(query, share))
        return answers[-1]

    first.ask, second.ask = recorded, lambda query, share: answers.pop(0)
    assert find_labels(first, spelling, 1).labels == find_labels(second, spelling, 1).labels == ["red"]
