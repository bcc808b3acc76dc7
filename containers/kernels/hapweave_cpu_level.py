"""Run at Python's start in the images: point numba at the kernels built for this CPU's level.

numba compiles for the exact CPU that it runs on, so a cache would serve the builder's model alone.
"""

import os

_V2 = {"cx16", "lahf_lm", "popcnt", "sse4_1", "sse4_2", "ssse3"}
_V3 = _V2 | {"abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2}


def supported_levels() -> list[str]:
    """The levels that this CPU can run, best first. NumPy itself needs the lowest."""
    with open("/proc/cpuinfo") as lines:
        flags = set(next((line for line in lines if line.startswith("flags")), "").split())
    return [level for level, needed in LEVELS.items() if needed <= flags] or ["x86-64-v2"]


def choose() -> None:
    os.environ.setdefault("NUMBA_CPU_NAME", supported_levels()[0])
    os.environ["NUMBA_CPU_FEATURES"] = ""
    os.environ["NUMBA_CACHE_LOCATOR_CLASSES"] = "hapweave_kernel_cache.Locator"
