"""The plan of a fit: survey the columns, then rounds of curvature and descent, then one long descent."""

import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.calibration import calibrate
from veilstat_core.convex.auto.descent import Newton, Reading, descend
from veilstat_core.convex.auto.geometry import Geometry, T
from veilstat_core.convex.auto.inference import Errors, errors, reference_coding, stands_out
from veilstat_core.convex.auto.prior import Prior
from veilstat_core.convex.auto.purse import Purse
from veilstat_core.convex.auto.survey import Profile, survey
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.domains import Everywhere
from veilstat_core.convex.losses import Curved, Kinked, Linear
from veilstat_core.convex.mean_loss import MeanLoss
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Query
from veilstat_core.queries.linear import GradientQuery
from veilstat_core.queries.model_rows import Evaluated, Sizes, Slopes


@dataclass(frozen=True)
class Fit:
    x: Floats
    rounds: int
    witness: Query
    errors: Errors | None = None
    learned: bool = True


def minimize(objective: MeanLoss, oracle: Oracle, domain: Domain, penalty: Penalty, rows: float) -> Fit:
    if isinstance(objective.loss, Linear):
        query = objective.gradient_query(np.zeros(objective.dimension), objective.design.row_norm(2))
        cost = oracle.ask(query, 1).value
        if penalty == NO_PENALTY:
            return Fit(domain.minimize_linear(cost), 1, query)
        l2 = penalty.l2 or 1e-6 * (float(abs(cost).max()) + penalty.l1) / (domain.radius(2, len(cost)) or 1)
        return Fit(domain.prox(-cost / l2, Penalty(l1=penalty.l1), 1 / l2), 1, query)
    return _Run(objective, Purse(oracle), domain, penalty, rows).solve()


class _Run:
    def __init__(self, objective: MeanLoss, purse: Purse, domain: Domain, penalty: Penalty, rows: float) -> None:
        self.objective, self.purse, self.domain, self.penalty, self.rows = objective, purse, domain, penalty, rows
        loss, design = objective.loss, objective.design
        features, targets = survey(purse, [design, objective.targets])
        self.features = features
        self.scale = 1.0 if loss.natural else float(np.sqrt(np.mean(targets.spread**2)))
        start, self.slope = _start(objective, targets)
        x = np.zeros((loss.outputs, design.size))
        x[:, -1] = start * design.intercept
        self.x = domain.project(x.ravel())
        self.width = self.scale
        self.geometry = Geometry(design, features, loss.outputs, self.slope / self.scale / (4 if loss.natural else 1))
        self.prior = Prior(design, features, loss.outputs, self.scale)
        self.clip = self.slope * math.sqrt(self.geometry.effective)
        self.steps = 0

    def solve(self) -> Fit:
        size, purse = self.objective.dimension, self.purse
        rounds = int(np.clip(round(T("R0", 0.5) - 0.9 * math.log10(size * purse.noise(size, 1))), 1, 8))
        weights = T("GROW", 1.5) ** np.arange(rounds)
        weights /= weights.sum()
        doubt = self.geometry.choose_measured(purse, T("HS", 0.18) * weights[-1])
        for weight in weights:
            self.measure(T("HS", 0.18) * weight * min(1, 0.1 + self.geometry.measured / self.geometry.effective), doubt)
            self.descend(T("WS", 0.15) * weight, int(T("WT", 4)))
        objective, loss, found = self.objective, self.objective.loss, None
        free = isinstance(self.domain, Everywhere) and not self.penalty.l1
        calibrated = free and not self.penalty.l2 and loss.outputs == 1 and objective.design.intercept and size > 4
        reserve = T("CS", 0.06) * (calibrated and math.sqrt(size) * purse.noise(size, 1) > T("CT", 5e-4))
        newton, reading = self.descend(-reserve, int(T("FT", 8)))
        if reserve:
            self.x = calibrate(objective, self.x, purse, newton, self.clip, self.width)
        coding = (
            reference_coding(objective.design, self.features, loss.outputs)
            if isinstance(loss, Curved)
            else np.eye(size)
        )
        if free and isinstance(loss, Curved) and loss.smooth and purse.oracle.kind != "exact":
            dispersion = (
                1.0
                if loss.saturates
                else (self.tail.mean_square if self.tail else self.clip**2) / np.trace(self.geometry.curvature)
            )
            found = errors(newton, reading, coding, self.penalty.l2, dispersion / purse.oracle.population.people)
        learned = stands_out(newton, reading, objective.design.intercept)
        coding = coding if free and not self.penalty.l2 else np.eye(size)
        x = coding @ self.x
        found = found and Errors(coding @ found.centre, coding @ found.spread, found.known)
        return Fit(x, self.steps, self.gradient(x, False), found, learned)

    def measure(self, share: float, doubt: float) -> None:
        loss, objective = self.objective.loss, self.objective
        if isinstance(loss, Kinked):
            inside = np.clip(max(2 * doubt, 8 * objective.dimension / self.purse.oracle.population.people), 0.002, 0.4)
            gaps = Sizes(Evaluated(objective.at(self.x), "gaps"))
            if tail := self.purse.tail(gaps, 1 - inside, self.width):
                self.width = max(tail.clip, self.width / 4)
        if isinstance(loss, Curved):
            self.geometry.measure(self.purse, Evaluated(objective.at(self.x, self.width), "curvatures"), share)

    def descend(self, share: float | None, steps: int) -> None:
        purse, size, loss, whitening = (
            self.purse,
            self.objective.dimension,
            self.objective.loss,
            self.geometry.whitening,
        )
        weighted, scored = loss.saturates and T("MALLOWS", 0), self.objective.at(self.x, self.width)
        sizes = Sizes(Evaluated(scored, "steepest") if weighted else Slopes(scored), whitening)

        def noise(share: float) -> float:
            return purse.noise(size, share / steps) / math.sqrt(steps)

        fraction = min(
            (T("MK", 6) if weighted else T("GK", 1.5)) * math.sqrt(size) * noise(share if share > 0 else purse.left), T("CAP", 0.5)
        )
        self.tail = purse.tail(sizes, fraction, self.clip)
        self.clip = self.tail.clip if self.tail else self.clip
        spend = share if share > 0 else purse.left + share
        if loss.saturates:
            self.clip = max(self.clip, T("KAPPA", 0.8) * self.slope * math.sqrt(self.geometry.effective))
        ridge = T("RIDGE", 1) * (noise(spend) * self.clip) ** 2 / self.geometry.level * self.prior.precision

        def read(x: Floats, part: float) -> Reading:
            self.steps += 1
            answer = purse.ask(self.gradient(x, weighted), spend * part)
            return Reading(x, answer.value, max(float(answer.error.deviation.max()), 1e-9 * self.clip))

        blur = noise(spend) * math.sqrt(steps * size) * self.clip / self.slope
        rate = 1.0 if blur < T("BLUR", 0.03) else min(T("RATE", 0.4), T("OV", 4) / (1 + self.geometry.overlap))
        newton = Newton(self.geometry, ridge + self.penalty.l2, self.domain, self.penalty.l1)
        reading, self.x = descend(read, newton, self.x, steps, 2 * self.scale, rate)
        self.prior.learn(self.x, newton.determined(ridge))
        return newton, reading

    def gradient(self, x: Floats, weighted) -> Query:
        loss, whitening, clip, width = self.objective.loss, self.geometry.whitening, self.clip, self.width
        slopes = Slopes(self.objective.at(x, width), limit=(whitening, clip) if weighted else None)
        return GradientQuery(whitening, slopes, clip, loss.outputs)


def _start(objective: MeanLoss, targets: Profile) -> tuple[Floats, float]:
    """Scores that suit everyone, and the size of a typical slope there."""
    low, high, loss = objective.targets.low, objective.targets.high, objective.loss
    margin = np.minimum(targets.spread, high - low) * 0.02
    mean = np.clip(targets.mean, low + margin, high - margin)
    start = loss.start(mean)
    usual = np.maximum(mean - targets.spread, low), np.minimum(mean + targets.spread, high)
    slope = float(loss.steepest(start[:, None])[0]) if loss.saturates else loss.bounds((start, start), usual).slope
    return start, slope if 1e-30 < slope < 1e30 else 1.0
