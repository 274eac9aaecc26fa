"""Intervals for the exact, unclipped fit, from a fit's last answers. All of it is post-processing.

They count four errors: the gradient's noise, sampling, what clipping cut off, and the curvature's noise. The last two
are estimated and not bounded, so a coefficient that they dominate gets no interval.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import orth

from veilstat_core.arrays import Floats, Mask
from veilstat_core.convex.auto.calibration import Correction
from veilstat_core.convex.auto.descent import Newton, Reading
from veilstat_core.convex.auto.geometry import Geometry
from veilstat_core.convex.auto.survey import Profile

_NORMAL_95 = 1.96
_OWN_BLUR = 0.4
"""The share of the curvature's noise that bears on a feature which the others do not explain."""
_LEAST_FIRM = 0.25
"""With less than this share of its curvature beyond doubt, a coefficient may not be identified at all."""
_LONGEST_REACH = 1.5
"""Once a log of odds or of a mean may be off by more, the curvature that was measured no longer holds."""


@dataclass(frozen=True)
class Flaws:
    sampling: float
    """The variance that sampling gives the gradient, over the curvature."""
    cut: float
    """The likely length of the gradient's bias from clipping, whitened, or infinity if that cannot be told."""
    longest: float
    """Most rows whose whitened length is above this are clipped."""
    exponential: bool
    """Whether the curvature may change by a factor of e for each unit of the score."""


@dataclass(frozen=True)
class Errors:
    """x after `coding` is about `centre`. Each matrix is a root: for a combination c, |c @ root|^2 is a variance."""

    coding: Floats
    centre: Floats
    step: Floats
    """The part of `centre` that is a Newton step from the last gradient."""
    privacy: Floats
    """Noise and clipping."""
    sampling: float
    inverse: Floats
    """Of the inverse curvature."""
    apart: Floats
    """Of what that would be if the terms were independent."""
    blur: Floats
    """Of what the curvature's noise may have taken from it, to first order."""
    known: Mask

    def intervals(self, combinations: Floats, x: Floats) -> list[tuple[float, float] | None]:
        """A 95% interval for each row's product with x. It is widened to hold the estimate, which may be shrunken."""
        middle, estimate = combinations @ self.centre, combinations @ x
        radius = self.radii(combinations, self.sampling)
        ends = zip(np.minimum(middle - radius, estimate), np.maximum(middle + radius, estimate), strict=True)
        unknown = (combinations[:, ~self.known] != 0).any(axis=1) | np.isinf(radius)
        return [None if lost else (float(low), float(high)) for (low, high), lost in zip(ends, unknown, strict=True)]

    def radii(self, combinations: Floats, sampling: float) -> Floats:
        """Half the intervals' widths. One is infinite where noise may account for most of the curvature."""
        privacy, inverse, apart, blur = (
            ((combinations @ root) ** 2).sum(axis=1) for root in (self.privacy, self.inverse, self.apart, self.blur)
        )
        # Collinear features have only a small difference of large curvatures to go by, which noise blurs in full.
        explained = np.maximum(inverse - apart, 0) / np.maximum(inverse, 1e-300)
        firm = 1 - blur / np.maximum(inverse, 1e-300) * (_OWN_BLUR + (1 - _OWN_BLUR) * explained)
        gain = 1 / np.maximum(firm, _LEAST_FIRM)
        radii = _NORMAL_95 * np.sqrt(privacy * gain**2 + sampling * inverse * gain)
        return np.where(firm < _LEAST_FIRM, np.inf, radii + abs(combinations @ self.step) * (gain - 1))


def estimate_errors(
    newton: Newton, reading: Reading, profile: Profile, correction: Correction, coding: Floats, l2: float, flaws: Flaws
) -> Errors:
    """The sandwich formula at `reading`, with `correction` added. With an l2 penalty, x is shown without `coding`."""
    geometry, basis = newton.geometry, newton.basis
    identity, blur = np.eye(len(basis)), np.kron(np.eye(geometry.outputs), geometry.blur).astype(np.float64)
    # The directions that change no prediction have no curvature. They are kept apart, so that they seem to have some.
    idle = orth(newton.whiten((identity - coding).T).T)
    active = identity - idle @ idle.T
    curvature = active @ geometry.curvature @ active
    rest = l2 * basis @ basis.T if l2 else geometry.level * (identity - active)
    shown = identity if l2 else coding
    root, apart = (_inverse_root(each + rest, geometry.level) for each in (curvature, _independent(newton, curvature)))
    inverse = shown @ basis.T @ root
    response = inverse @ root.T
    step = -response @ (reading.gradient + l2 * basis @ reading.x)
    cuts = np.nan_to_num(flaws.cut, posinf=0) * _cut_directions(newton, profile, reading.x)
    # Where most of a level's rows are clipped, the gradient says little about it.
    heard = np.isinf(profile.weight) | (geometry.lengths() <= flaws.longest)
    known = np.tile(geometry.known & heard & math.isfinite(flaws.cut), geometry.outputs)
    errors = Errors(
        coding=shown,
        centre=shown @ (reading.x + correction.change) + step,
        step=step,
        privacy=np.hstack([response * reading.noise, response @ cuts, shown @ correction.spread]),
        sampling=flaws.sampling,
        inverse=inverse,
        apart=shown @ basis.T @ apart,
        blur=response @ active @ _root(blur - _through(blur, idle)),
        known=known & ~shown[:, ~known].any(axis=1),
    )
    if not flaws.exponential:
        return errors
    reach = np.tile(abs(profile.telling - profile.mean), geometry.outputs)
    return replace(errors, known=errors.known & (errors.radii(identity, 0) <= _LONGEST_REACH / (reach + 1e-100)))


def _cut_directions(newton: Newton, profile: Profile, x: Floats) -> Floats:
    """Whitened columns, along which clipping biases the gradient.

    One is the scale of the scores, of length 1. The others share a length of 1, most of it going to long tails.
    """
    geometry = newton.geometry
    scale = newton.whiten(x) * ~_intercepts(geometry)
    offsets = geometry.telling_rows() - geometry.whitening.matrix @ profile.mean
    if geometry.whitening.design.intercept:
        offsets[-1] = np.arange(geometry.size) == 0
    levels = np.isfinite(profile.weight)
    offsets[levels] *= (geometry.known / np.maximum(np.linalg.norm(offsets, axis=1), 1e-100))[levels, None]
    parts = scale[:, None], np.kron(np.eye(geometry.outputs), offsets.T)
    return np.hstack([part / (np.linalg.norm(part) or 1) for part in parts])


def _intercepts(geometry: Geometry) -> Mask:
    """Among the whitened coordinates."""
    return np.tile((np.arange(geometry.size) == 0) & geometry.whitening.design.intercept, geometry.outputs)


def _independent(newton: Newton, curvature: Floats) -> Floats:
    """A whitened curvature, less all that ties one term to another but for the intercept."""
    geometry = newton.geometry
    shared = _through(curvature, np.eye(len(curvature))[:, _intercepts(geometry)])
    within = np.tile(geometry.same_term, (geometry.outputs, geometry.outputs))
    centred = newton.inverse @ (curvature - shared) @ newton.inverse.T
    result: Floats = shared + newton.basis @ (centred * within) @ newton.basis.T
    return result


def _through(form: Floats, directions: Floats) -> Floats:
    """The part of a quadratic form that moves along those columns can take away."""
    along = form @ directions
    part: Floats = along @ np.linalg.pinv(directions.T @ along, 1e-12, hermitian=True) @ along.T
    return part


def _root(matrix: Floats) -> Floats:
    values, axes = np.linalg.eigh(matrix)
    root: Floats = axes * np.sqrt(np.maximum(values, 0))
    return root


def _inverse_root(curvature: Floats, level: float) -> Floats:
    values, axes = np.linalg.eigh(curvature)
    root: Floats = axes / np.sqrt(np.maximum(values, 1e-9 * level))
    return root
