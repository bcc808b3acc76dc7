"""Phased array cohorts on the chr20 benchmark, beside Beagle and Minimac4."""

import sys
from collections.abc import Sequence

import numpy as np

from benchmarks.cases import Case, chr20, chr20_sites
from benchmarks.comparing import (
    against,
    bins_above,
    print_times,
    score_all,
    speed_targets,
    speed_up,
    time_all,
)
from benchmarks.harness import Bench, arguments, target
from benchmarks.imputers import Beagle, Hapweave, Imputer, Minimac4, peers
from benchmarks.scoring import BINS, OVERALL, compare

SITES = chr20_sites("Omni2.5")
NEAR_BORDER = 50_000  # bases on each side


def in_two_regions(case: Case) -> Hapweave:
    """Models with a border in the middle of what is otherwise one region."""
    left, right = f"{case.contig}:{case.start}-{case.middle}", f"{case.contig}:{case.middle + 1}-{case.end}"
    return Hapweave(case, SITES, "--region", left, "--region", right)


def accuracy(case: Case, imputers: Sequence[Imputer]) -> list[dict]:
    cohort = case.target(SITES)
    scores = score_all("Omni2.5, phased", imputers, cohort, SITES)
    whole, cut = scores["hapweave"], compare(case, in_two_regions(case).impute(cohort), SITES)
    near = np.array([abs(key[0] - case.middle) <= NEAR_BORDER for key in whole.keys])
    mid_region, at_border = (comparison.pooled(*BINS[OVERALL], sites=near) for comparison in (whole, cut))

    unseen, gsa = chr20(case.bench, whole=True), chr20_sites("GSA")
    programs = [Hapweave(unseen, gsa), *peers(unseen, Beagle, Minimac4)]
    unseen_scores = score_all("All of 1kg-chr20, GSA, phased", programs, unseen.target(gsa), gsa)
    return [
        target(f"Omni2.5: r2, {OVERALL}", whole.by_maf()[OVERALL], least=0.965),
        *against("Omni2.5", scores, "Beagle", bins_above(0.001)),
        *against("Omni2.5", scores, "Beagle", ["< 0.1%"], allowance=0.01),
        target(
            "r2 within 50 kb of a border, within 0.002 of mid-region", at_border, least=mid_region - 0.002
        ),
        *against("All of 1kg-chr20, GSA", unseen_scores, "Beagle", [OVERALL]),
    ]


def timing(case: Case, ours: Hapweave, others: Sequence[Imputer]) -> list[dict]:
    many = 500 if case.bench.quick else 10_000
    one, few, large = (
        time_all(f"Phased samples: {samples:,}", [ours, *others], case.target(SITES, samples=samples))
        for samples in (1, 300, many)
    )
    # Beagle writes only .vcf.gz, so its one timing stands for both formats.
    cohort = case.target(SITES, samples=many)
    text = {
        imputer.name: large[imputer.name] if imputer.suffix == ".vcf.gz" else imputer.time(cohort, ".vcf.gz")
        for imputer in [ours, *others]
    }
    print_times(f"Phased samples to .vcf.gz: {many:,}", ours, text)
    imports = case.bench.time(sys.executable, "-c", "import numba, onnxruntime")
    assert ours.training is not None
    print_times(
        "Fixed costs", ours, {"train-grud": ours.training, "importing numba and onnxruntime": imports}
    )
    few_peers = [few[imputer.name] for imputer in others]
    return [
        *speed_targets(f"{many:,} samples to BCF", large, 10),
        *speed_targets(f"{many:,} samples to .vcf.gz", text, 7),
        target("300 samples: speed over the fastest peer's", speed_up(few["hapweave"], few_peers), least=1),
        target("One sample: seconds beyond the imports", one["hapweave"].wall - imports.wall),
        target("Training: CPU seconds a megabase", ours.training.cpu / case.megabases, most=100),
    ]


def main() -> None:
    bench = Bench("phased", arguments(__doc__).parse_args())
    case = chr20(bench)
    ours, others = Hapweave(case, SITES, fresh=bench.timing), peers(case, Beagle, Minimac4)
    targets = [target("Model: MB a megabase", ours.megabytes / case.megabases, most=4)]
    targets += accuracy(case, [ours, *others]) if bench.accuracy else []
    targets += timing(case, ours, others) if bench.timing else []
    bench.table("Targets", targets)


if __name__ == "__main__":
    main()
