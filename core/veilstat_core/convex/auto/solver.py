"""The plan of a fit: survey the columns, alternate curvature with descent, then descend at length and calibrate.

Every choice of a share, a clip or a step rests on public facts and on answers already paid for.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto import inference, odds
from veilstat_core.convex.auto.calibration import Correction, calibrate
from veilstat_core.convex.auto.descent import Newton, Pace, Reading, descend
from veilstat_core.convex.auto.geometry import Geometry
from veilstat_core.convex.auto.intervals import Errors, Flaws, estimate_errors
from veilstat_core.convex.auto.prior import Prior
from veilstat_core.convex.auto.purse import Purse, Tail
from veilstat_core.convex.auto.start import starting_point
from veilstat_core.convex.auto.survey import survey
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.domains import Everywhere
from veilstat_core.convex.losses import Curved, Kinked, Linear, Logistic
from veilstat_core.convex.mean_loss import MeanLoss
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Query
from veilstat_core.queries.linear import GradientQuery
from veilstat_core.queries.model_rows import Evaluated, Sizes, Slopes

_APPROACH_SHARE = 0.13
_CALIBRATION_SHARE = 0.05
_ROUNDS = 0.5
"""Rounds of curvature, besides one for each tenfold fall in noise."""
_MAX_ROUNDS = 7
_MAX_CURVED_OUTPUTS = 12
"""A row's curvature has an entry for each pair of outputs. With more outputs, gradients alone steer."""
_CLIPPED = 1.5
"""Bias and noise balance when the share of rows that are clipped is about the noise's length over the clip."""
_SHARP = 0.03
"""Steps are whole Newton steps once one gradient's noise is this small beside a row's slope."""
_RATE = 0.12
"""Otherwise they are this over the root of that noise, so that the iterates stay where the model holds."""
_CAPPED_HASTE = 1.3
"""Capped residuals do not change with x, so the gradient changes by less than the curvature foretells."""
_SURPRISE = 0.8
"""The slope of a row whose class was not the one foretold."""
_ORDINARY = 1.5
"""Rows up to this many times the usual length are capped about as the usual row is."""
_AGREEMENT = 0.2
"""The share of what clipping cuts off that does not cancel. With a skewed target the cuts agree, and it is more."""
_MOST_UNSEEN = 0.05
"""If noise hides more of a skewed target's tail, the bias from clipping it cannot be told."""


@dataclass(frozen=True)
class _Habits:
    curvature_share: float
    haste: float
    """How much longer a noisy step is while some term has no measured curvature."""
    least_clip: float
    """For a loss that saturates, as a share of the steepest slope times the length that the survey expects."""
    ridge: float
    """The share of the prior's pull that is applied."""


_CENTRAL = _Habits(curvature_share=0.22, haste=1.0, least_clip=0.8, ridge=1.0)
_LOCAL = _Habits(curvature_share=0.08, haste=2.0, least_clip=0.5, ridge=0.2)
"""Local noise hides most of the curvature, and leaves the survey's spreads too wide. Whitened rows are then shorter
than expected, so that the same step moves less and the same prior pulls more."""


@dataclass(frozen=True)
class Fit:
    x: Floats
    rounds: int
    """Gradient steps."""
    witness: Query
    """The clipped gradient at x."""
    errors: Errors | None = None
    learned: bool = True
    """False if noise alone could explain all but the intercept."""


def minimize(objective: MeanLoss, oracle: Oracle, domain: Domain, penalty: Penalty = NO_PENALTY) -> Fit:
    """The x in `domain` with the least mean loss plus penalty. `oracle` gives means for a row, and is used up."""
    if not isinstance(objective.loss, Linear):
        return _Run(objective, Purse(oracle), domain, penalty).solve()
    query = objective.gradient_query(np.zeros(objective.dimension), objective.design.row_norm(2))
    cost = oracle.ask(query, 1).value
    if penalty == NO_PENALTY:
        return Fit(domain.minimize_linear(cost), 1, query)
    l2 = penalty.l2 or 1e-6 * (float(abs(cost).max()) + penalty.l1) / (domain.radius(2, len(cost)) or 1)
    return Fit(domain.prox(-cost / l2, Penalty(l1=penalty.l1), 1 / l2), 1, query)


class _Run:
    def __init__(self, objective: MeanLoss, purse: Purse, domain: Domain, penalty: Penalty) -> None:
        self.objective, self.purse, self.domain, self.penalty = objective, purse, domain, penalty
        self.loss, self.size = objective.loss, objective.dimension
        self.local = purse.oracle.kind == "local"
        self.habits = _LOCAL if self.local else _CENTRAL
        self.profile, targets = survey(purse, [objective.design, objective.targets])
        self.start = start = starting_point(objective, targets)
        self.free = isinstance(domain, Everywhere) and not penalty.l1
        self.plain = self.free and not penalty.l2
        self.cappable = self.local and self.plain and objective.design.intercept and isinstance(self.loss, Logistic)
        self.cap: odds.Cap | None = None
        self.curved = isinstance(self.loss, Curved) and self.loss.outputs <= _MAX_CURVED_OUTPUTS
        self.lopsided = self.curved and not self.loss.saturates and start.skew >= 1
        self.geometry = Geometry(
            objective.design, self.profile, start.gains, start.curvature, constrained=not self.free
        )
        self.prior = Prior(objective.design, self.profile, self.loss.outputs, start.scale)
        self.x, self.steps = domain.project(start.x), 0
        self.width = self.rounding = start.scale
        """A kink is rounded off over `width` for the curvature, and over `rounding`, which may be less, for slopes."""
        self.clip = start.slope * math.sqrt(self.geometry.effective)
        self.mean_square = self.clip**2
        self.tail: Tail | None = None

    def solve(self) -> Fit:
        purse, design = self.purse, self.objective.design
        noise = purse.noise(self.size, 1)
        plain = self.plain
        self._approach(int(np.clip(round(_ROUNDS - math.log10(self.size * noise)), 1, _MAX_ROUNDS)))
        # Where next to no row is clipped, there is nothing to correct. A small local cohort could not measure it.
        calibrated = plain and self.curved and self.loss.outputs == 1 and design.intercept and self.size > 4
        calibrated &= math.sqrt(self.size) * noise > 5e-4 and not self.local
        newton, reading = self._descend(_CALIBRATION_SHARE * calibrated, last=True)
        correction = Correction(np.zeros(self.size), np.zeros((self.size, 0)))
        if calibrated:
            correction = calibrate(self.objective, self.x, purse, newton, self.clip, self.width)
        elif self.cap:
            correction = odds.deflation(newton, self.x, self.profile.mean, self.cap)
        coding, errors = np.eye(self.size), None
        if isinstance(self.loss, Curved):
            coding = inference.reference_coding(design, self.profile, self.loss.outputs)
        if self.free and self.curved and self.loss.smooth and purse.oracle.kind != "exact":
            errors = self._errors(newton, reading, correction, coding)
        x = self.x + correction.change
        if self.local and plain and design.intercept:
            x = inference.tempered(newton, reading, x)
        x = coding @ x if plain else x
        return Fit(x, self.steps, self._gradient(x), errors, inference.stands_out(newton, reading, design.intercept))

    def _errors(self, newton: Newton, reading: Reading, correction: Correction, coding: Floats) -> Errors:
        geometry, saturates = self.geometry, self.loss.saturates
        dispersion = 1.0 if saturates else self.mean_square / float(np.trace(geometry.curvature))
        slope = _SURPRISE if saturates else math.sqrt(self.mean_square / geometry.effective)
        cut = math.inf
        if self.tail and not (self.lopsided and self.tail.beyond > _MOST_UNSEEN):
            cut = self._agreement * self.tail.excess(self.clip)
        longest = _ORDINARY * self.cap.length if self.cap else self.clip / max(slope, 1e-100)
        flaws = Flaws(dispersion / self.purse.oracle.population.people, cut, longest, self.loss.natural)
        return estimate_errors(newton, reading, self.profile, correction, coding, self.penalty.l2, flaws)

    @property
    def _agreement(self) -> float:
        return _AGREEMENT if self.loss.saturates else min(max(self.start.skew / 2, _AGREEMENT), 1)

    def _approach(self, rounds: int) -> None:
        """Rounds of curvature and a few steps, each dearer than the last, until one starts where it should end."""
        weights = 1.5 ** np.arange(rounds)
        weights /= weights.sum()
        share = self.habits.curvature_share
        doubt = self.geometry.choose_measured(self.purse, share * weights[-1]) if self.curved else 0.0
        measured = min(1.0, 0.1 + self.geometry.measured / self.geometry.effective)
        for weight in weights:
            steps, width, rounding, peak = self.steps, self.width, self.rounding, 0.0
            if isinstance(self.loss, Kinked):
                self._narrow(doubt)
                peak = float(self.loss.curvatures(self.loss.start(one := np.ones((1, 1))), one, self.width)[0, 0])
            if self.curved:
                curvatures = Evaluated(self.objective.at(self.x, self.width), "curvatures")
                self.geometry.measure(self.purse, curvatures, share * weight * measured, peak)
            self._descend(_APPROACH_SHARE * weight, last=False)
            if self.steps - steps <= 2 and self.width > width / 2 and self.rounding > rounding / 2:
                return

    def _narrow(self, doubt: float) -> None:
        """Round the kink off over as few rows as will show the curvature."""
        inside = min(max(2 * doubt, 4 * self.size / self.purse.oracle.population.people, 0.01), 0.4)
        if head := self.purse.head(Sizes(Evaluated(self.objective.at(self.x), "gaps")), inside, self.width):
            self.width = max(head[0], self.width / 4)
            # Rows that bunch together settle at the rounding's edge, and would hold it open for ever.
            self.rounding = min(self.width, self.start.scale) * min(max(2 * inside / head[1], 0.25), 1)

    def _descend(self, share: float, last: bool) -> tuple[Newton, Reading]:
        """Choose a clip and take some steps. They cost `share` or, if they are the `last`, all but `share`."""
        purse, geometry, size = self.purse, self.geometry, self.size
        steps = (8 if last else 4) // (2 if purse.oracle.kind == "pure" else 1)

        def noise() -> float:
            return purse.noise(size, (purse.left - share if last else share) / steps) / math.sqrt(steps)

        fraction = min(_CLIPPED * math.sqrt(size) * noise(), 0.5)
        if self.cappable and (residual := odds.residual_cap(fraction)) < 1:
            self.cap = odds.Cap(residual, odds.usual_length(geometry, purse, self.cap))
            self.clip = residual * self.cap.length
            self.tail = Tail(self.clip, fraction, self.clip**2, fraction)
        else:
            self.cap = None
            self._choose_clip(fraction, noise, last)
        deviation, spend = noise() * self.clip, purse.left - share if last else share
        blur = deviation * math.sqrt(steps * size) / self.start.slope
        if blur < _SHARP:
            patience = 1 if self.free and self.curved and self.loss.smooth else 3 if self.curved else 5
            pace = Pace(steps * patience, 1.0, 2 * self.start.scale, thorough=last)
        else:
            haste = (self.habits.haste if geometry.overlap else 1) * (_CAPPED_HASTE if self.cap else 1)
            rate = min(max(haste * _RATE / math.sqrt(blur), 0.2), 4 / (1 + geometry.overlap))
            pace = Pace(steps * (1 if self.curved else 2), rate, 2 * self.start.scale)

        def read(x: Floats, part: float) -> Reading:
            self.steps += 1
            answer = purse.ask(self._gradient(x), spend * part)
            forecast = deviation / math.sqrt(part)
            return Reading(x, answer.value, float(np.sqrt(np.mean(answer.error.deviation**2))) or forecast)

        ridge = self.habits.ridge * deviation**2 / geometry.level * self.prior.precision
        newton = Newton(geometry, ridge + self.penalty.l2, self.domain, self.penalty.l1)
        reading, self.x = descend(read, newton, self.x, pace)
        self.prior.learn(self.x, newton.determined(ridge))
        return newton, reading

    def _choose_clip(self, fraction: float, noise: Callable[[], float], last: bool) -> None:
        """Clip about that `fraction` of the rows. `noise` gives the descent's, at a clip of 1, from what is left."""
        purse, geometry = self.purse, self.geometry
        sizes = Sizes(self._slopes(self.x), geometry.whitening)
        self.tail = purse.tail(sizes, fraction, self.clip)
        if self.local and self.tail is None:
            self.tail = purse.bisect(sizes, fraction, self.clip)
        if tail := self.tail:
            # Local noise hides the tail, so far more rows would be clipped than were meant.
            self.clip = tail.extended(fraction) if self.local and last else tail.clip
            self.mean_square = tail.mean_square
            if self.lopsided and not self.local:
                # A skewed target's large residuals all pull one way, so the rows that a histogram cannot see matter.
                self.clip = max(self.clip, tail.balanced(math.sqrt(self.size) * noise() / self._agreement))
        if self.loss.saturates:
            # The rows of a rare class may be too few to show in the histogram, and clipping them all would hide it.
            self.clip = max(self.clip, self.habits.least_clip * self.start.slope * math.sqrt(geometry.effective))
            # Clipping a level's rarer outcome biases its coefficient. Avoid that while noise is below sampling error.
            affordable = math.sqrt(geometry.level / purse.oracle.population.people) / noise()
            self.clip = max(self.clip, min(affordable, geometry.longest_level()))

    def _slopes(self, x: Floats) -> Slopes:
        gains = self.start.gains
        return Slopes(self.objective.at(x, self.rounding), 1.0 if (gains == 1).all() else gains[:, None])

    def _gradient(self, x: Floats) -> Query:
        return GradientQuery(self.geometry.whitening, self._slopes(x), self.clip, self.loss.outputs)
