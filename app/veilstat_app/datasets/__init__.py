"""Declared tables, their versions and their files."""
