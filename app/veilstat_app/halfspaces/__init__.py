"""Halfspace learning."""
