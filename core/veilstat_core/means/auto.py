"""The mean of bounded vectors, with noise that is shaped to their bounds or, where that pays, to the rows themselves.

A fitted region does not simply clip. Each row's offset from the centre is split into a part inside the region and a
remainder, measured in a region that holds every row, and both are asked in one ball. The remainder's mean is far
noisier, and is nearly always close to zero. It is added only as far as it stands out of its noise, and what is left
out goes into the error bound. So a bad fit cannot give a bad answer with a small bound.
"""

import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.means.bounds import norm_bound
from veilstat_core.means.estimator import Mean
from veilstat_core.means.fitting import Fitting
from veilstat_core.means.matching import CONFIDENCE, Matching
from veilstat_core.means.regions import Region, Support, row_lengths
from veilstat_core.means.survey import CENTRE_SHARE, Survey
from veilstat_core.norms import length, stretch
from veilstat_core.oracles.protocol import Estimate, Uncertainty
from veilstat_core.queries.vectors import Vectors

_COUNT_SHARE = 0.03
_STANDS_OUT = 0.9995
"""A remainder is taken for noise up to the length that noise stays within with this probability."""


@dataclass(frozen=True)
class ShapedMean(Mean):
    clipping: float = 0.0
    """The part of `error` that allows for what a fitted region cut from the rows. It is 0 if none was fitted."""


def auto_mean(matching: Matching, vectors: Vectors, support: Support, *, adapt: bool = True) -> ShapedMean:
    """The mean of `vectors`, which lie in `support`, for all of the allowance. Its error bound holds at 95%.

    Without `adapt` no row is clipped, and the bound is the one that `Matching` with assumed rows forecasts.
    """
    norm, survey = support.norm, Survey(matching, vectors)
    safe = min(support.regions(), key=lambda region: region.noise(matching.oracle, vectors, norm, 1))
    fitting, fitted, first = Fitting(survey, support), None, None
    distance = support.farthest(safe.centre)
    if adapt and _worth_a_look(survey, safe, support):
        first = survey.centre(safe)
        rough = support.clamp(safe.centre + safe.offset(first.value))
        fitted = fitting.fit(safe, rough, length(first.error.deviation, safe.ball))
        distance = length(rough - (fitted or safe).centre, norm)
    region, counted = fitted or safe, matching.oracle.population.people
    matching.balance(fitting.noise(region), distance)
    if fitted:
        mean = _split_mean(matching, vectors, fitted, support)
    else:
        answer = matching.oracle.ask(safe.query(vectors), matching.spend(matching.left))
        if first:
            answer = _pooled(answer, first, counted / matching.oracle.population.people)
        mean = ShapedMean(safe.offset(answer.value), norm_bound(safe.stretched(answer.error), norm, CONFIDENCE))
    distance = support.farthest(region.centre)
    if matching.assumed is None and matching.doubt < 1:
        distance = min(distance, (length(mean.value, norm) + mean.error) / (1 - matching.doubt))
    return ShapedMean(region.centre + mean.value, mean.error + distance * matching.doubt, mean.clipping)


def _worth_a_look(survey: Survey, safe: Region, support: Support) -> bool:
    """Whether a rough mean would be sharp enough to build on. If it may be, the rows are counted first.

    A ball that the analyst named is probably a fair fit already, and is looked into only if that costs next to nothing.
    """
    matching, query = survey.matching, safe.query(survey.vectors)
    sharp = 0.02 if safe.ball == support.norm and np.all(safe.axes == support.radius) else 0.35

    def is_sharp() -> bool:
        return 0 < survey.noise(query, CENTRE_SHARE) * stretch(query.size, math.inf, min(safe.ball, 2)) <= sharp

    if is_sharp() and math.isinf(matching.doubt):
        matching.count(_COUNT_SHARE)
    return is_sharp() and matching.doubt < 0.3


def _pooled(last: Estimate, first: Estimate, rescale: float) -> Estimate:
    """Two answers to one query, weighed by their precision. The first is moved to the count that the last used."""
    earlier = first.error.deviation * rescale
    weight = float(last.error.deviation.mean() ** 2 / (last.error.deviation.mean() ** 2 + earlier.mean() ** 2))
    deviation = np.hypot((1 - weight) * last.error.deviation, weight * earlier)
    slack = (1 - weight) * last.error.slack + weight * rescale * first.error.slack
    value = (1 - weight) * last.value + weight * rescale * first.value
    return Estimate(value, Uncertainty(deviation, slack, last.error.laplace))


def _split_mean(matching: Matching, vectors: Vectors, inner: Region, support: Support) -> ShapedMean:
    """The mean offset from the centre of `inner`."""
    outer, norm = support.around(inner.centre, inner.ball), support.norm
    query = vectors.map(lambda values: split(values, inner, outer), 2 * vectors.size).within(1, inner.ball)
    answer = matching.oracle.ask(query, matching.spend(matching.left))
    inside, rest = answer.value.reshape(2, -1)
    inside_error, rest_error = answer.error[: vectors.size], answer.error[vectors.size :]
    threshold = norm_bound(rest_error, 2, _STANDS_OUT)
    dropped = (threshold / max(length(rest, 2), threshold)) ** 2
    confidence, remainder = (1 + CONFIDENCE) / 2, outer.offset(rest)
    rest_noise = norm_bound(outer.stretched(rest_error), norm, confidence)
    noise = norm_bound(inner.stretched(inside_error), norm, confidence) + (1 - dropped) * rest_noise
    clipping = dropped * (length(remainder, norm) + rest_noise)
    return ShapedMean(inner.offset(inside) + (1 - dropped) * remainder, noise + clipping, clipping)


def split(values: Floats, inner: Region, outer: Region) -> Floats:
    """For each row, as much of its offset as fits in `inner`, and beside it the rest in `outer`, within one unit ball.

    The two regions share their centre and their ball, which is l1 or l2, and `outer` holds every row.
    """
    near, far = inner.inward(values), outer.inward(values)
    over, under = np.maximum(row_lengths(near, inner.ball), 1 + 1e-9), np.minimum(row_lengths(far, inner.ball), 1)
    if inner.ball == 1:
        kept = (1 - under) / (over - under)
    else:
        kept = (under**2 + np.sqrt(over**2 * (1 - under**2) + under**2)) / (over**2 + under**2)
    return np.concatenate([near * kept[:, None], far * (1 - kept[:, None])], axis=1)
