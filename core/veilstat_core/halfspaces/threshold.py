"""Where to cut a score so as to make the fewest mistakes, from one noisy histogram of scores by label."""

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.data.expressions.positions import positions
from veilstat_core.halfspaces.examples import Examples
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.totals import Count, TotalsQuery

_CUTS_ON_EACH_SIDE = (16, 8, 4, 2, 1)
_USEFUL_NOISE = 0.01
"""The histogram gets coarser until the noise in an error rate is below this."""


def best_threshold(
    oracle: Oracle, examples: Examples, weights: Floats, margin: float, share: float
) -> tuple[float, float]:
    """The score above which to answer true, and the estimated error rate of doing so.

    The candidates lie around 0, and include always answering true and always false. One is preferred to 0 only if it
    gains more than the noise in that gain. With no intercept to absorb another, the threshold is 0.
    """
    least, most = (float(end[0]) for end in examples.design.score_range(weights[None]))
    for count in _CUTS_ON_EACH_SIDE:
        steps = np.arange(-count, count + 1) / (count + 1)
        inner = np.tan(steps * np.pi / 2) * max(margin / 2, (most - least) / 50)
        cuts = np.array([min(least, inner[0]) - margin, *inner, max(most, inner[-1]) + margin])
        query = _histogram(examples, weights, inner)
        if np.linalg.norm(oracle.forecast(query, share).deviation) <= _USEFUL_NOISE:
            break
    answer = oracle.ask(query, share)
    false, true = answer.value.reshape(-1, 2).T
    mistakes = false.sum() + np.cumsum([0, *(true - false)])
    zero = count + 1
    doubt = answer.error.deviation.max() * np.sqrt(2 * abs(np.arange(len(cuts)) - zero))
    best = int((mistakes + doubt + 1e-9 * abs(cuts) / abs(cuts).max()).argmin()) if examples.design.intercept else zero
    return float(cuts[best]), float(np.clip(mistakes[best], 0, 1))


def _histogram(examples: Examples, weights: Floats, cuts: Floats) -> TotalsQuery:
    scores, labels = examples.scores(weights), examples.labels
    return TotalsQuery([Count()], lambda rows: 2 * positions(cuts, scores(rows)) + labels(rows), 2 * len(cuts) + 2)
