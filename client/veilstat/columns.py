"""Short ways to declare columns. Nothing here looks at rows: bounds and categories taken from them would leak them."""

import datetime
from collections.abc import Collection, Mapping
from typing import Any

ColumnSpec = tuple[Any, Any] | range | list[Any] | type | Mapping[str, Any]
"""`(0, 100)` for a number, two dates for a date, `range(18, 91)` for a whole number, a list for a category, `bool`,
or the service's own form, such as `{"type": "int", "min": 0, "max": 9, "unit": "years"}`. A bare `int`, `float`, `str`
or `datetime.date` leaves the bounds or the categories to a paid discovery."""

DECLARED = ("columns", "privacy_unit", "public_rows", "mechanisms", "description")
"""The fields of a declaration."""

_TYPES = {bool: "bool", int: "int", float: "float", str: "category", datetime.date: "date"}


def declared(columns: Mapping[str, ColumnSpec], nullable: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """The columns in the service's form."""
    if unknown := sorted(set(nullable) - set(columns)):
        raise ValueError(f"nullable takes a list of declared columns, and {unknown[0]!r} is not one.")
    return {
        name: _column(name, spec) | ({"nullable": True} if name in nullable else {}) for name, spec in columns.items()
    }


def is_blank(column: Mapping[str, Any]) -> bool:
    """Whether a column has a type that needs bounds or categories, and has none."""
    return column.get("type") in {*_TYPES.values()} - {"bool"} and not column.keys() & {"min", "max", "values"}


def _column(name: str, spec: object) -> dict[str, Any]:
    match spec:
        case Mapping():
            return dict(spec)
        case range(step=1):
            return {"type": "int", "min": spec.start, "max": spec.stop - 1}
        case list():
            return {"type": "category", "values": [str(value) for value in spec]}
        case tuple((datetime.date() as low, datetime.date() as high)):
            return {"type": "date", "min": low.isoformat()[:10], "max": high.isoformat()[:10]}
        case tuple((low, high)) if not isinstance(low, str):
            return {"type": "float", "min": float(low), "max": float(high)}
        case type() if spec in _TYPES:
            return {"type": _TYPES[spec]}
    raise ValueError(
        f"Declare {name!r} as (min, max) for a number or a date, range(min, max + 1) for a whole number, "
        f"a list for a category, or bool; not as {spec!r}."
    )
