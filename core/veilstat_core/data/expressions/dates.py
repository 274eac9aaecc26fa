"""Functions of dates, which are whole days since 1970."""

from collections.abc import Callable

import numpy as np

from veilstat_core.arrays import Floats, Ints
from veilstat_core.data.expressions.nodes import Constant, Expression
from veilstat_core.data.expressions.operators import ADD, DIVIDE, FLOOR, MULTIPLY, SUBTRACT, TRUNC, Operator
from veilstat_core.data.expressions.ranges import Range, monotone
from veilstat_core.data.expressions.types import expect
from veilstat_core.errors import Invalid, suggestion

_FARTHEST = 10**8
_DAYS_IN = {"day": 1, "week": 7}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


def _month(days: Ints) -> Ints:
    """Months since January 1970."""
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_day(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _day_of_year(days: Ints) -> Ints:
    return days - _first_day(_month(days) // 12 * 12) + 1


def _weekday(days: Ints) -> Ints:
    """Monday is 0."""
    return (days + 3) % 7


def _calendar(name: str, function: Callable[[Ints], Ints], cycle: tuple[int, int] | None = None) -> Operator:
    """A function of whole numbers that goes round `cycle`, or else never falls."""

    def on_floats(values: Floats) -> Floats:
        return function(np.fmax(np.fmin(values, _FARTHEST), -_FARTHEST).astype(np.int64)) + values * 0

    rising = monotone(lambda end: float(on_floats(np.array([end]))[0]), whole=True)
    return Operator(name, on_floats, (lambda _: Range(cycle[0], cycle[1], True)) if cycle else rising, slow=True)


_MONTH, _FIRST_DAY = _calendar("months", _month), _calendar("first_day", _first_day)
_PARTS = {
    part.name: part
    for part in (
        _calendar("year", lambda days: _month(days) // 12 + 1970),
        _calendar("quarter", lambda days: _month(days) % 12 // 3 + 1, (1, 4)),
        _calendar("month", lambda days: _month(days) % 12 + 1, (1, 12)),
        # An ISO week belongs to the year that its Thursday is in.
        _calendar("week", lambda days: (_day_of_year(days - _weekday(days) + 3) + 6) // 7, (1, 53)),
        _calendar("day", lambda days: days - _first_day(_month(days)) + 1, (1, 31)),
        _calendar("dow", lambda days: (_weekday(days) + 1) % 7, (0, 6)),
        _calendar("isodow", lambda days: _weekday(days) + 1, (1, 7)),
        _calendar("doy", _day_of_year, (1, 366)),
    )
}
_SYNONYMS = {"dayofweek": "dow", "weekday": "dow", "dayofyear": "doy", "dayofmonth": "day", "dayofweekiso": "isodow"}


def date_part(part: str, date: Expression) -> Expression:
    return _PARTS[_unit(part, list(_PARTS))].giving("number", [expect("date", date)])


def date_trunc(unit: str, date: Expression) -> Expression:
    """The first day of the date's week, which is a Monday, or of its month, quarter or year."""
    unit, date = _unit(unit, [*_DAYS_IN, *_MONTHS_IN]), expect("date", date)
    if unit == "day":
        return date
    if unit == "week":
        weeks = FLOOR(DIVIDE(ADD.giving("number", [date, Constant(3)]), Constant(7)))
        return SUBTRACT.giving("date", [MULTIPLY(weeks, Constant(7)), Constant(3)])
    return _FIRST_DAY.giving("date", [MULTIPLY(_periods(unit, date), Constant(_MONTHS_IN[unit]))])


def date_diff(unit: str, start: Expression, end: Expression) -> Expression:
    """The days or full weeks from `start` to `end`, or how many new months, quarters or years begin between them."""
    unit, start, end = _unit(unit, [*_DAYS_IN, *_MONTHS_IN]), expect("date", start), expect("date", end)
    if unit in _MONTHS_IN:
        return SUBTRACT(_periods(unit, end), _periods(unit, start))
    days = SUBTRACT.giving("number", [end, start])
    return days if unit == "day" else TRUNC(DIVIDE(days, Constant(7)))


def date_add(date: Expression, count: Expression, unit: str = "day") -> Expression:
    """A date moved by a whole number of units. A day that its new month lacks becomes that month's last."""
    unit, date = _unit(unit, [*_DAYS_IN, *_MONTHS_IN]), expect("date", date)
    if not expect("number", count).range.whole or max(-count.range.low, count.range.high) > _FARTHEST / 400:
        raise Invalid(f"A date moves by a whole number of {unit}s, at most {_FARTHEST // 400:,}.")
    if unit in _DAYS_IN:
        return ADD.giving("date", [date, MULTIPLY(count, Constant(_DAYS_IN[unit]))])
    if not isinstance(count, Constant) or count.null:
        raise Invalid(f"The number of {unit}s must be a constant.")
    months = int(count.value) * _MONTHS_IN[unit]

    def moved(days: Ints) -> Ints:
        month = _month(days)
        return np.minimum(_first_day(month + months) + days - _first_day(month), _first_day(month + months + 1) - 1)

    return _calendar(f"add {months} months", moved).giving("date", [date])


def _periods(unit: str, date: Expression) -> Expression:
    return FLOOR(DIVIDE(_MONTH.giving("number", [date]), Constant(_MONTHS_IN[unit])))


def _unit(word: str, known: list[str]) -> str:
    unit = word.lower().removesuffix("s")
    unit = _SYNONYMS.get(unit, unit)
    if unit not in known:
        raise Invalid(f"{word[:50]!r} is not a part of a date that works here. {suggestion(word, known)}")
    return unit
