"""Caps, grants and charges."""
