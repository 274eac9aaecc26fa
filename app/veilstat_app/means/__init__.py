"""Mean vectors."""
