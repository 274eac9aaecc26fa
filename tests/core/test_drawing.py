"""A query's noise does not wait for other queries' noise."""

from concurrent.futures import Future
from fractions import Fraction

import numpy as np

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles import central
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Cost
from veilstat_core.queries.totals import Count, TotalsQuery


class NeverBegun(Future):
    def result(self, timeout=0):
        return super().result(timeout)


def test_draws_that_no_thread_is_free_for_are_made_by_the_asker(monkeypatch):
    monkeypatch.setattr(central._drawers, "submit", lambda *_: NeverBegun())
    table = MemoryTable(Rows({"g": np.zeros(1, np.uint8)}))
    oracle = central.CentralOracle(table, Population(1, 0, 1), Cost(Fraction(1, 200), pure=False))
    values = oracle.ask(TotalsQuery([Count()], lambda rows: rows["g"], 1001), 1).value
    assert 8 < np.std(values) < 12
