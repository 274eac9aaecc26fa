"""Costs, noise, randomizers and sparse vector."""
