"""Statistics asked in SQL."""
