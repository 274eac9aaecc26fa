"""Numba kernels with one fixed signature each, so that no request ever waits for a compiler."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def reads(dtype: str, dimensions: int = 1) -> Any:
    """The type of a C-contiguous argument that the kernel only reads. Writable and memory-mapped arrays both fit."""
    return numba.types.Array(getattr(numba, dtype), dimensions, "C", readonly=True)


def writes(dtype: str, dimensions: int = 1) -> Any:
    """The type of a C-contiguous argument that the kernel fills."""
    return numba.types.Array(getattr(numba, dtype), dimensions, "C")


def kernel(*arguments: Any) -> Callable[[F], F]:
    """Compile a function at import, or load it from the disk cache. It runs without the GIL and never raises on 1/0.

    Each argument type comes from `reads` or `writes`, or is the name of a scalar type such as "float64".
    """
    signature = tuple(getattr(numba, kind) if isinstance(kind, str) else kind for kind in arguments)
    return cast(Callable[[F], F], numba.njit([signature], nogil=True, cache=True, error_model="numpy"))
