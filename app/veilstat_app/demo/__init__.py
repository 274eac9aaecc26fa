"""A tour of the service on the Adult table."""
