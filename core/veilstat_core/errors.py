"""What the core raises on purpose."""

import difflib
from collections.abc import Iterable


class Invalid(ValueError):
    """Input that public facts alone show to be wrong. The message says how to mend it and is safe to show."""


class Overspent(RuntimeError):
    """An algorithm asked its oracle for more than the whole allowance."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the known word nearest to `word`, or lists the first few."""
    by_folded = {option.casefold(): option for option in known}
    if close := difflib.get_close_matches(word[:200].casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    shown = [repr(option) for option in by_folded.values()]
    return f"Choose from {', '.join(shown[:12])}{', ...' if len(shown) > 12 else ''}."
