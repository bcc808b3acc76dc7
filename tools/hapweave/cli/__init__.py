"""One module an executable: parse, call one function, report."""

import atexit
import gc
import os
import sys

# Set before NumPy loads, or its BLAS starts a thread a core whatever --threads says.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Importing numba makes many objects and no garbage. Searching them, then and at exit, is a third of start-up.
gc.set_threshold(400_000)


@atexit.register
def _skip_last_search() -> None:
    if "torch" not in sys.modules:  # its bindings would report leaks
        gc.freeze()
