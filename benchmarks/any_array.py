"""One model trained without a site list on four arrays, beside Beagle; and training from an earlier model."""

from benchmarks.cases import ARRAYS, Case, chr20, chr20_sites
from benchmarks.comparing import against, bins_above, print_times, score_all
from benchmarks.harness import Bench, arguments, target
from benchmarks.imputers import Beagle, Hapweave, peers
from benchmarks.scoring import OVERALL


def transfer(case: Case) -> list[dict]:
    """Train for GSA from nothing, and from the Omni2.5 model."""
    bench, sites = case.bench, chr20_sites("GSA")
    earlier = Hapweave(case, chr20_sites("Omni2.5"))
    scratch = Hapweave(case, sites, fresh=bench.timing)
    transferred = Hapweave(case, sites, "--from", earlier.models, fresh=bench.timing)
    scratch.name = "training from nothing"
    scores = score_all(
        "GSA, with --from the Omni2.5 model", [transferred, scratch], case.target(sites), sites
    )
    targets = against("--from", scores, scratch.name, [OVERALL])
    if scratch.training and transferred.training and bench.timing:
        print_times(
            "Training for GSA", scratch, {"from nothing": scratch.training, "--from": transferred.training}
        )
        targets.append(
            target("--from: share of the CPU time", transferred.training.cpu / scratch.training.cpu, most=0.5)
        )
    return targets


def main() -> None:
    bench = Bench("any_array", arguments(__doc__).parse_args())
    case = chr20(bench)
    ours = Hapweave(case, None, fresh=bench.timing)
    targets = [target("Model: MB a megabase", ours.megabytes / case.megabases, most=4)]
    if bench.timing and ours.training:
        print_times("Training without a site list", ours, {"train-grud": ours.training})
        targets.append(
            target("Training: CPU seconds a megabase", ours.training.cpu / case.megabases, most=100)
        )
    for array in ARRAYS if bench.accuracy else []:
        sites = chr20_sites(array)
        scores = score_all(f"{array}, phased", [ours, *peers(case, Beagle)], case.target(sites), sites)
        targets += against(array, scores, "Beagle", bins_above(0.01))
    bench.table("Targets", targets + transfer(case))


if __name__ == "__main__":
    main()
