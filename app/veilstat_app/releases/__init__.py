"""The one path from a request to a charged, stored answer."""
