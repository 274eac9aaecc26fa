"""Finding the common labels of a column, when any text might be one.

Guarantee: the result is private at the oracle's own cost, pure or zCDP, with no extra delta.

Listing the labels that occur and dropping the rare ones is not: with some small chance it shows a label that one person
has, which without that person has no chance at all. Here labels are grown a byte at a time. Each round asks for one
histogram, over the prefixes that earlier noisy answers kept, each followed by every one of the 256 bytes. All of its
cells get noise, whether or not any row is there. So each question is an ordinary count over a public domain, chosen
from earlier answers, and everything else is post-processing. A last histogram of whole labels removes the false ones.
"""

from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import RowFunction
from veilstat_core.queries.totals import Count, TotalsQuery

MAX_LABEL_BYTES = 64
MAX_LABELS = 256
_LENGTH_SHARE, _GROWTH_SHARE, _CHECK_SHARE = 0.07, 0.78, 0.15
_FALSE_CHILDREN = 0.4
"""How many empty cells pass, on average, among the 256 that follow a prefix. Below 1, false branches die out."""
_FALSE_LABELS = 1e-8
"""The chance that the result has a label that nobody has."""


@dataclass(frozen=True)
class FoundLabels:
    labels: list[str]
    """Sorted."""
    unlisted: float
    """The noisy share, among rows that have a label, of those with another one."""


def find_labels(oracle: Oracle, spelling: RowFunction, share: float) -> FoundLabels:
    """`spelling` gives each row's label as UTF-8, in a numpy array of bytes, and nothing for a row that has none."""
    longest = _longest(oracle, spelling, share * _LENGTH_SHARE)
    prefixes, whole, left = [b""], [], share * (_GROWTH_SHARE + _CHECK_SHARE)
    for length in range(longest):
        if not prefixes:
            break
        step = share * _GROWTH_SHARE / longest
        left -= step
        ended, prefixes = _grow(oracle, spelling, prefixes, length, step)
        whole += ended
    return _check(oracle, spelling, [label for label in whole + prefixes if _is_label(label)], left)


def _longest(oracle: Oracle, spelling: RowFunction, share: float) -> int:
    """The greatest length that is clearly in use. Fewer rounds leave more of the budget for each."""
    lengths = MAX_LABEL_BYTES + 1
    _, clear = _counts(oracle, lambda rows: np.strings.str_len(spelling(rows)), lengths, share, 0.02 / lengths)
    return int(np.flatnonzero(clear).max(initial=0))


def _grow(
    oracle: Oracle, spelling: RowFunction, prefixes: list[bytes], length: int, share: float
) -> tuple[list[bytes], list[bytes]]:
    """The prefixes at which a label seems to end, and the likely prefixes that are one byte longer."""
    known = sorted(prefixes)

    def cell(spelt: Array) -> Ints:
        # Bytes are padded with zeros, so a zero is the end of the label.
        letters = spelt.astype(f"S{length + 1}").view(np.uint8).reshape(-1, length + 1)
        place = _place(known, spelt.astype(f"S{length}")) if length else 0
        return place * 256 + letters[:, length].astype(np.int64)

    counts, clear = _counts(oracle, lambda rows: cell(spelling(rows)), 256 * len(known), share, _FALSE_CHILDREN / 256)
    kept = [divmod(int(index), 256) for index in _largest(counts, clear)]
    return [known[at] for at, byte in kept if not byte], [known[at] + bytes([byte]) for at, byte in kept if byte]


def _check(oracle: Oracle, spelling: RowFunction, candidates: list[bytes], share: float) -> FoundLabels:
    known = sorted([b"", *candidates])
    # The first cell counts the rows with no label, and the last those with one that is no candidate.
    cells = len(known) + 1
    counts, clear = _counts(oracle, lambda rows: _place(known, spelling(rows)), cells, share, _FALSE_LABELS / cells)
    clear[[0, -1]] = False
    kept = np.sort(_largest(counts, clear))
    listed = counts[kept].sum()
    others = max(0.0, counts[1:].sum() - listed)
    return FoundLabels([known[at].decode() for at in kept], float(others / (listed + others)) if len(kept) else 1.0)


def _counts(oracle: Oracle, group: RowFunction, groups: int, share: float, miss: float) -> tuple[Floats, Array]:
    """Noisy counts, and which of them an empty group would reach with a chance of at most `miss`."""
    answer = oracle.ask(TotalsQuery([Count()], group, groups), share)
    return answer.value, answer.value > answer.error.radius(1 - 2 * miss)


def _largest(counts: Floats, clear: Array) -> Ints:
    passed = np.flatnonzero(clear)
    return passed[np.argsort(-counts[passed])[:MAX_LABELS]]


def _place(known: list[bytes], spelt: Array) -> Ints:
    """Each row's position among the sorted `known`, or their number if it is not one of them."""
    choices = np.array(known)
    nearest = np.searchsorted(choices, spelt).clip(max=len(known) - 1)
    return np.where(choices[nearest] == spelt, nearest, len(known))


def _is_label(spelt: bytes) -> bool:
    return bool(spelt) and spelt.decode(errors="ignore").encode() == spelt
