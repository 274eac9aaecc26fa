"""The Veilstat service."""
