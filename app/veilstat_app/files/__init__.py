"""Reading a steward's file against a schema."""
