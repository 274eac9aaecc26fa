"""Structured logs: one JSON object to a line, on standard error. They hold no key, no request body and no cell."""

import sys
import traceback
from contextlib import suppress

import structlog


class _StandardError:
    """Writes to whatever `sys.stderr` is at the time. A full disk loses the line, and not the request."""

    def info(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(line + "\n")

    error = info


log = structlog.wrap_logger(
    _StandardError(),
    processors=[
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.JSONRenderer(),
    ],
    cache_logger_on_first_use=True,
)


def log_fault(event: str, error: BaseException, **context: str) -> None:
    """Record an exception's type and place. Its message is left out, because it may quote a cell."""
    frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    log.error(event, error=type(error).__name__, frames=frames[-12:], **context)
