"""The Python client of the Veilstat service. Start with `veilstat.connect()`.

Names are imported when first used, so that the server's command and a device start without loading pandas.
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
    "Collection": "collection",
    "Dataset": "dataset",
    "Halfspace": "models",
    "Model": "models",
    "Quote": "records",
    "Release": "records",
    "Session": "session",
    "connect": "client",
}

if TYPE_CHECKING:
    from veilstat.client import Client, connect
    from veilstat.collection import Collection
    from veilstat.dataset import Dataset
    from veilstat.models import Halfspace, Model
    from veilstat.records import Budget, Quote, Release
    from veilstat.session import Session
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
    "Collection",
    "Conflict",
    "Dataset",
    "Halfspace",
    "Invalid",
    "Model",
    "NotAllowed",
    "NotFound",
    "OverBudget",
    "Quote",
    "Release",
    "ReleaseFailed",
    "Session",
    "TooLarge",
    "TooMany",
    "Unavailable",
    "VeilstatError",
    "connect",
]
