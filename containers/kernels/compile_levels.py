"""Compile, for the other CPU levels, every kernel that a run at this CPU's level left in the cache.

Nothing is executed, so a builder without AVX-512 can make kernels that use it.
"""

import importlib
import os
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Iterator

from hapweave_cpu_level import LEVELS
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher

import hapweave


def kernels() -> Iterator[tuple[str, str, Dispatcher]]:
    for found in pkgutil.walk_packages(hapweave.__path__, "hapweave."):
        for name, value in vars(importlib.import_module(found.name)).items():
            is_cached = isinstance(value, Dispatcher) and isinstance(value._cache, FunctionCache)
            if is_cached and value.py_func.__module__ == found.name:
                yield found.name, name, value


def start_other_levels() -> None:
    signatures = {
        (module, name): [key[0] for key in kernel._cache._cache_file._load_index()]
        for module, name, kernel in kernels()
    }
    for (module, name), used in signatures.items():
        if not used:
            print(f"warning: containers/exercise.sh never reaches {module}.{name}", file=sys.stderr)
    workers = [
        subprocess.Popen(
            [sys.executable, __file__, "worker"],
            stdin=subprocess.PIPE,
            env=os.environ | {"NUMBA_CPU_NAME": level},
        )
        for level in LEVELS
        if level != os.environ["NUMBA_CPU_NAME"]
    ]
    for worker in workers:
        with worker.stdin as pipe:
            pickle.dump(signatures, pipe)
    sys.exit(max(abs(worker.wait()) for worker in workers))


def compile_this_level() -> None:
    for (module, name), signatures in pickle.load(sys.stdin.buffer).items():
        for signature in signatures:
            getattr(importlib.import_module(module), name).compile(signature)


if __name__ == "__main__":
    compile_this_level() if sys.argv[1:] == ["worker"] else start_other_levels()
