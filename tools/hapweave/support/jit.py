"""How every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile once, keep the result on disk, and run without the GIL."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def float_kernel(function: F) -> F:
    """A kernel whose float sums may be reordered, so that they run in vector registers."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": True}
    return cast(F, numba.njit(**options)(function))


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing. It counts no references, which matters when it takes many arrays."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(F, numba.njit(**options)(function))


def inline_kernel(function: F) -> F:
    """A small part of other kernels, compiled into each of them."""
    return cast(F, numba.njit(error_model="numpy", forceinline=True, _nrt=False)(function))
