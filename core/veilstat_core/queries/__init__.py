"""Bounded functions of a row. Each kind clips and sums itself, so its sensitivity rests on its own file."""
