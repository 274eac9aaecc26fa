"""Convex minimization: losses, domains, and one method to a file."""
