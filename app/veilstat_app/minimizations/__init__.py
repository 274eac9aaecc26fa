"""Convex minimization."""
