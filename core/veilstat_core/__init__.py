"""Statistical-query algorithms and the private oracles that answer them. No web, no database, no files."""
