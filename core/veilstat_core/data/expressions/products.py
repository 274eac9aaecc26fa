"""The row function behind variances and covariances, in one pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.expressions.nodes import Expression
from veilstat_core.data.rows import Rows


class Scaled(NamedTuple):
    """An expression that is clipped to [low, high], less `centre`, times `scale`."""

    expression: Expression
    low: float
    high: float
    centre: float
    scale: float


@kernel(reads("float64"), reads("float64"), reads("float64"), writes("float64"))
def _multiply(xs: Floats, ys: Floats, terms: Floats, out: Floats) -> None:
    x_low, x_high, x_centre, x_scale, y_low, y_high, y_centre, y_scale, factor, offset = terms
    for i in range(len(out)):
        x, y = xs[i], ys[i]
        u, v = (min(max(x, x_low), x_high) - x_centre) * x_scale, (min(max(y, y_low), y_high) - y_centre) * y_scale
        out[i] = factor * u * v + offset if (x == x) & (y == y) else np.nan


def scaled_product(u: Scaled, v: Scaled) -> Callable[[Rows], Floats]:
    """uv or, if they are the same, 2u² - 1."""
    same = u == v
    terms = np.array([*u[1:], *v[1:], *((2, -1) if same else (1, 0))], np.float64)

    def product(rows: Rows) -> Floats:
        xs = np.ascontiguousarray(u.expression.numbers(rows), np.float64)
        ys = xs if same else np.ascontiguousarray(v.expression.numbers(rows), np.float64)
        _multiply(xs, ys, terms, out := np.empty(len(rows)))
        return out

    return product
