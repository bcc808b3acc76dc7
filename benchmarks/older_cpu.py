"""Training and imputing with numba and torch held to AVX2, without bfloat16, as on an older x86 CPU.

ONNX Runtime and ISA-L have no such switch, and use what the CPU has.
"""

import os
from unittest.mock import patch

from benchmarks.cases import chr20
from benchmarks.harness import Bench, arguments, run
from benchmarks.imputers import Hapweave
from benchmarks.phased import SITES

AVX2 = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def main() -> None:
    bench = Bench("older_cpu", arguments(__doc__).parse_args())
    if not bench.timing:
        return
    case, scale = chr20(bench), 20 if bench.quick else 1
    cohorts = {
        "phased": case.target(SITES, samples=10_000 // scale),
        "unphased": case.target(SITES, phased=False, samples=2_000 // scale),
    }
    rows = []
    for name, environment in ("as it is", {}), ("AVX2", AVX2):
        with patch.dict(os.environ, environment):
            warm_up = bench.scratch / name  # numba compiles for each kind of CPU
            run("train-grud", "--panel", case.reference, "--sites", SITES, "--epochs", 1, "--output", warm_up)
            ours = Hapweave(case, SITES, fresh=True)
            assert ours.training
            row = {"CPU": name, "training CPU s": ours.training.cpu}
            rows.append(row | {f"{kind}, wall s": ours.time(cohort).wall for kind, cohort in cohorts.items()})
    bench.table("The same jobs by instruction set", rows)


if __name__ == "__main__":
    main()
