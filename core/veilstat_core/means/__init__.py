"""Estimators of a mean vector, one to a file."""
