"""Which marginals to measure next: those where noisy scores show the most error that a measurement could remove."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.oracles.pmw.cloud import Cloud
from veilstat_core.oracles.pmw.marginals import MAX_PLACES, PIECES, Grid, Marginal, Marginals, Misfits, measure
from veilstat_core.oracles.pmw.step import Measurement
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.totals import Count, TotalsQuery

COARSEST = 8
"""The resolution at which a pair of columns is first tried."""
MAX_CELLS = 2**20
"""Of all the marginals bought together. Each cell takes a draw of noise, and about 30 floats in every fit."""
_CONTRAST = np.array([[PIECES, -PIECES]])
"""For a column of two values, their difference says all that other marginals do not, with half the variance."""

Choice = tuple[tuple[int, ...], int]
"""A marginal's axes and its resolution."""


class Selection:
    """The marginals of two or three columns that have been bought for a model, and the means to buy more."""

    def __init__(self, oracle: Oracle, model: Cloud, purchases: int) -> None:
        """No more than `purchases` marginals may be bought."""
        self._largest = MAX_CELLS / max(purchases, 1)
        self._bins = cache(lambda axis, resolution: model.axes[axis].bins(resolution))
        self._oracle, self._model, self._cells = oracle, model, [axis.cell for axis in model.axes]
        self._grids: dict[tuple[tuple[int, int], ...], Grid] = {}
        self._marginals: dict[Choice, Marginal] = {}
        self.precisions: dict[Choice, float] = {}
        """For each marginal bought, one over the variance of its cells."""

    def buy(self, picks: int, scoring: float, measuring: float) -> list[Measurement]:
        """Spend one share on scoring the candidates, and another on measuring up to `picks` of them."""
        choices = self._candidates()
        noise = self._oracle.forecast(TotalsQuery([Count()]), measuring / picks).deviation[0]
        noise *= self._oracle.population.people
        errors = dict(zip(choices, self._squared_errors(choices, scoring), strict=True))
        gains = {
            choice: each @ (each / (each + noise**2)) * self._importance(choice) for choice, each in errors.items()
        }
        best: list[Choice] = []
        for choice in sorted(choices, key=lambda choice: -gains[choice]):
            # Two marginals that share a pair of columns may owe their scores to one error.
            if len(best) < picks and all(len({*choice[0]} & {*other}) < 2 for other, _ in best):
                best.append(choice)
        weights = self._portions({choice: errors[choice] for choice in best}, noise)
        wanted = [dataclasses.replace(self._marginal(choice), weight=weights[choice]) for choice in best]
        answers = measure(self._oracle, Marginals(self._cells, wanted), measuring)
        bought = []
        for choice, (counts, deviation) in zip(best, answers, strict=True):
            self.precisions[choice] = self.precisions.get(choice, 0) + deviation**-2
            bought.append(Measurement(self._marginal(choice), counts, np.full(len(counts), deviation**2)))
        return bought

    def _portions(self, errors: Mapping[Choice, Floats], noise: float) -> dict[Choice, float]:
        """How to divide a round's budget, so that a little more would remove as much error from any of these."""
        portions = dict.fromkeys(errors, 1.0)
        for _ in range(3):
            for choice, each in errors.items():
                learned = each / (each + noise**2 / portions[choice])
                portions[choice] = math.sqrt((learned @ learned + 0.1) * self._importance(choice))
            mean = sum(portions.values()) / max(len(portions), 1)
            portions = {choice: portion / mean for choice, portion in portions.items()}
        return portions

    def _candidates(self) -> list[Choice]:
        """Every pair; what was bought, at its own and finer resolutions; and triples that join bought pairs."""
        axes, finest = range(len(self._model.axes)), self._model.resolution
        coarsest = min(COARSEST, finest)
        choices: list[Choice] = [(pair, coarsest) for pair in itertools.combinations(axes, 2)]
        choices += [(which, min(known * finer, finest)) for which, known in self.precisions for finer in (1, 2, 4)]
        linked = {pair for which, _ in self.precisions for pair in itertools.combinations(which, 2)}
        links = {t: len(linked.intersection(itertools.combinations(t, 2))) for t in itertools.combinations(axes, 3)}
        triples = sorted((triple for triple in links if links[triple] >= 2), key=lambda triple: -links[triple])
        choices += itertools.product(triples[: 4 * len(axes)], (coarsest // 2, max(coarsest // 2, finest // 8)))
        # Resolutions that give one shape are one candidate, under the lowest of them.
        distinct = {(choice[0], self._marginal(choice).shape): choice for choice in sorted(choices, reverse=True)}
        marginals = {choice: self._marginal(choice) for choice in distinct.values()}
        return [choice for choice, m in marginals.items() if m.size <= self._largest and m.grid.size <= MAX_PLACES]

    def _marginal(self, choice: Choice) -> Marginal:
        if choice not in self._marginals:
            (which, resolution), axes, finest = choice, self._model.axes, self._model.resolution
            detail = finest if len(which) < 3 else min(finest, max(16, 2 * resolution))
            cuts = tuple((i, detail if axes[i].ordered else resolution) for i in which)
            grid = self._grids.setdefault(cuts, Grid({i: self._bins(i, cut) for i, cut in cuts}))
            knots = {}
            for i, size in zip(which, grid.shape, strict=True):
                if size == 2:
                    knots[i] = _CONTRAST
                elif axes[i].ordered and resolution < min(size, finest):
                    knots[i] = axes[i].knots(grid.bins[i], resolution)
            self._marginals[choice] = Marginal(grid, knots)
        return self._marginals[choice]

    def _squared_errors(self, choices: Sequence[Choice], share: float) -> list[Floats]:
        """A cautious estimate of the model's squared error in each cell of each candidate."""
        marginals, weights = [self._marginal(choice) for choice in choices], self._model.weights
        predicted = self._model.predict([*marginals, *(marginal.unsigned for marginal in marginals)])
        guesses, masses = predicted[: len(choices)], predicted[len(choices) :]
        [(misfits, deviation)] = measure(self._oracle, Misfits(self._cells, marginals, guesses), share)
        rows_in_a_point, errors = weights @ weights / weights.sum(), []
        for choice, mass, misfit in zip(choices, masses, np.maximum(misfits - 0.7 * deviation, 0), strict=True):
            # Errors grow with a cell's rows, faster than chance alone would make them and slower than in proportion.
            spread = (mass + 1) ** 0.75
            spread *= math.sqrt(math.pi / 2) / spread.sum()
            if choice in self.precisions:
                errors.append(np.minimum((misfit * spread) ** 2, 1 / self.precisions[choice]))
                continue
            # The variance that chance gives a cell. Knots even some of it out.
            chance = mass * 0.6 ** sum(pieces is not _CONTRAST for pieces in self._marginal(choice).knots.values())
            # The points miss their own model by chance, which no measurement would mend.
            squared = max(misfit**2 - (0.7 * np.sqrt(chance * rows_in_a_point).sum()) ** 2, 0)
            # So do the real rows, in columns never measured together, even if the score is too noisy to show it.
            unseen = not any({*choice[0]} <= {*which} for which, _ in self.precisions)
            errors.append(squared * spread**2 + chance * unseen)
        return errors

    def _importance(self, choice: Choice) -> float:
        """How much of a marginal's squared error reaches a count with conditions on three columns, relatively.

        A pair of columns is in many more such counts than a triple. Errors cancel less over few cells than over many.
        """
        reach = 1 if len(choice[0]) == 2 else min(1, 1.7 / (len(self._model.axes) - 2))
        return reach * math.prod(1 + 2.7 / size if size > 1 else 1.2 for size in self._marginal(choice).shape)
