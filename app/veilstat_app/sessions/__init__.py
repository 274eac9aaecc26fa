"""Prepaid multiplicative-weights sessions."""
