"""The page for stewards and analysts."""
