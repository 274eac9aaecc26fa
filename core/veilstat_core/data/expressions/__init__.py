"""Typed expressions over a table's columns.

Every operator is total: a result that is undefined or not finite is NULL, so no row can cause an error. Conditions
follow SQL's three-valued logic. Each node knows its range from the schema alone, which suggests a clip. Privacy never
rests on that range, because a query enforces its own clip.
"""

from veilstat_core.data.expressions.nodes import Expression

__all__ = ["Expression"]
