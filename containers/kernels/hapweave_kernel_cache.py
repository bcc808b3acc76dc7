"""Where numba finds the images' kernels. Its own locators accept only a folder that they can write to."""

import logging
import os
from typing import Any

from numba.core import caching, config

ROOT = "/opt/hapweave/app/kernels"


class Locator(caching.UserProvidedCacheLocator):
    def __init__(self, function: Any, path: str) -> None:
        self._py_file = path
        self._lineno = function.__code__.co_firstlineno
        self._cache_path = os.path.join(ROOT, config.CPU_NAME, self.get_suitable_cache_subpath(path))

    @classmethod
    def from_function(cls, function: Any, path: str) -> "Locator":
        return cls(function, path)


def _note_miss(cache: Any, signature: Any, _result: Any) -> None:
    name = cache._py_func.__qualname__
    logging.getLogger("hapweave").info("compiled %s%s, which is not built into the image", name, signature)


if "HAPWEAVE_BUILDING_IMAGE" not in os.environ:
    caching.Cache.save_overload = _note_miss
