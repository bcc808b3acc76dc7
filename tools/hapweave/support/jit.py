"""How every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
_STANDALONE = {"cache": True, "nogil": True}


def _compiled(function: F, **options: Any) -> F:
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def kernel(function: F) -> F:
    """Compile once, keep the result on disk, and run without the GIL."""
    return _compiled(function, **_STANDALONE)


def float_kernel(function: F) -> F:
    """A kernel whose float sums may be reordered, so that they run in vector registers."""
    return _compiled(function, **_STANDALONE, fastmath=True)


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing. It counts no references, which matters when it takes many arrays."""
    return _compiled(function, **_STANDALONE, _nrt=False)


def inline_kernel(function: F) -> F:
    """A small part of other kernels, compiled into each of them."""
    return _compiled(function, forceinline=True, _nrt=False)
