"""The Python client of the Veilstat service."""
