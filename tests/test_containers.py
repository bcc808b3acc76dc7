"""What can be checked of the images without Docker. `make test-containers` runs them."""

import runpy
import tomllib
from pathlib import Path
from unittest.mock import mock_open, patch

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SSE = "cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3"
AVX2 = f"{SSE} abm avx avx2 bmi1 bmi2 f16c fma movbe xsave"


@pytest.mark.parametrize(
    ("lock", "needed"),
    [("slim.txt", PROJECT["dependencies"]), ("train.txt", PROJECT["optional-dependencies"]["train"])],
)
def test_the_locks_satisfy_the_project(lock, needed):
    pins = dict(line.split("==") for line in (ROOT / "containers/locks" / lock).read_text().split())
    for requirement in map(Requirement, needed):
        version = pins.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"{requirement}: run containers/lock.sh"


@pytest.mark.parametrize(
    ("flags", "level"),
    [
        (f"{SSE} avx", "x86-64-v2"),
        (AVX2, "x86-64-v3"),
        (f"{AVX2} avx512f avx512cd", "x86-64-v3"),
        (f"{AVX2} avx512f avx512cd avx512bw avx512dq avx512vl", "x86-64-v4"),
    ],
)
def test_a_cpu_gets_the_best_kernels_that_it_can_run(flags, level):
    module = runpy.run_path(str(ROOT / "containers/kernels/hapweave_cpu_level.py"))
    with patch("builtins.open", mock_open(read_data=f"processor\t: 0\nflags\t\t: {flags}\n")):
        assert module["supported_levels"]()[0] == level
