"""The Python client of the Veilstat service. Start with `veilstat.connect()`.

Names are imported when first used, so that the server and the devices' module load neither pandas nor httpx.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from veilstat.errors import (
    BadKey,
    Conflict,
    Invalid,
    NotAllowed,
    NotFound,
    OverBudget,
    ReleaseFailed,
    TooLarge,
    TooMany,
    Unavailable,
    VeilstatError,
)

_HOMES = {
    "Budget": "records",
    "Client": "client",
    "Dataset": "dataset",
    "Release": "records",
    "connect": "client",
}

if TYPE_CHECKING:
    from veilstat.client import Client, connect
    from veilstat.dataset import Dataset
    from veilstat.records import Budget, Release
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'veilstat' has no attribute {name!r}")
        return getattr(import_module(f"veilstat.{_HOMES[name]}"), name)

    def __dir__():
        return __all__


__all__ = [
    "BadKey",
    "Budget",
    "Client",
    "Conflict",
    "Dataset",
    "Invalid",
    "NotAllowed",
    "NotFound",
    "OverBudget",
    "Release",
    "ReleaseFailed",
    "TooLarge",
    "TooMany",
    "Unavailable",
    "VeilstatError",
    "connect",
]
