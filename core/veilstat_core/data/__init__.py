"""Schemas, coded columns and expressions over them."""
