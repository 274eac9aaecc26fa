"""What can go wrong, as types. The text of each error says how to mend the request."""


class VeilstatError(Exception):
    """The base of every error that the client raises for a call to the service."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail, self.status = detail, status


class BadKey(VeilstatError):
    """The key is missing, unknown or revoked."""


class NotAllowed(VeilstatError):
    """The caller's role, or the dataset, does not allow this."""


class OverBudget(VeilstatError):
    """The grant or the dataset's cap cannot pay. Nothing was charged."""


class NotFound(VeilstatError):
    """There is no such thing, or the caller has no grant on it."""


class Conflict(VeilstatError):
    """The request does not fit the present state."""


class Invalid(VeilstatError):
    """The request or the file is wrong. Nothing was charged."""


class TooLarge(Invalid):
    """The request or the file is past a limit."""


class TooMany(VeilstatError):
    """The caller is past their rate, or has too much work queued."""


class Unavailable(VeilstatError):
    """The service could not be reached, or could not reach its storage."""


class ReleaseFailed(VeilstatError):
    """A release failed or was cancelled after its charge, which stays."""


_BY_TYPE = {"urn:veilstat:over-budget": OverBudget, "urn:veilstat:release-failed": ReleaseFailed}
_BY_STATUS = {
    401: BadKey,
    403: NotAllowed,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    422: Invalid,
    429: TooMany,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}


def from_problem(status: int, kind: str, detail: str) -> VeilstatError:
    """The error for a problem document of this status and type."""
    return (_BY_TYPE.get(kind) or _BY_STATUS.get(status, VeilstatError))(detail, status)
