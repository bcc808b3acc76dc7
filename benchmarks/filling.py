"""agic-impute beside Beagle: hidden calls restored, and whole-process time.

Beagle's calls are cached, and take about 12 minutes to make. Timing takes about 3 minutes.
"""

import json

from benchmarks.harness import Bench, arguments, run
from benchmarks.masked_cohorts import (
    ARRAYS,
    MAIZE,
    PERCENTS,
    RICE,
    SEQUENCED,
    SORGHUM,
    SOYBEAN,
    YEAST,
    Cohort,
    Masked,
    read_calls,
)

CROPS = (SORGHUM, SOYBEAN, RICE)
OTHERS = (MAIZE, YEAST, ARRAYS, SEQUENCED)
# The settings were chosen on the first two chromosomes.
UNTUNED = (
    Cohort("sorghum-magic", ("3", "4")),
    Cohort("sorghum-magic", ("5", "6")),
    Cohort("soynam", ("Gm03", "Gm04")),
    Cohort("maize-mdp", ("3", "4")),
)


def accuracy(bench: Bench, cohort: Cohort, percent: int) -> dict:
    masked = Masked(bench, cohort, percent)
    output, report = bench.scratch / "filled.bcf", bench.scratch / "report.json"
    run(
        "agic-impute",
        "--input",
        masked.path,
        "--output",
        output,
        "--report",
        report,
        "--threads",
        bench.threads,
    )
    ours, beagle = read_calls(output), masked.by_beagle()
    errors, peer_errors = (
        None if calls is None else int((masked.hidden & ~masked.right(calls)).sum())
        for calls in (ours, beagle)
    )
    return {
        "set": cohort.name,
        "contigs": ", ".join(cohort.contigs),
        "hidden %": percent,
        "hidden calls": int(masked.hidden.sum()),
        "ours %": f"{masked.restored(ours):.3f}",
        "Beagle %": None if beagle is None else f"{masked.restored(beagle):.3f}",
        "our errors": errors,
        "Beagle's errors": peer_errors,
        "our estimate %": f"{100 * json.loads(report.read_text())['estimated_accuracy']:.2f}",
        "met": None if errors is None or peer_errors is None else errors <= peer_errors,
    }


def timing(bench: Bench, cohort: Cohort) -> dict:
    masked = Masked(bench, cohort, 10)
    output = bench.scratch / "filled.vcf.gz"
    ours = bench.time("agic-impute", "--input", masked.path, "--output", output, "--threads", bench.threads)
    row = {
        "set": cohort.name,
        "markers": masked.truth.shape[0],
        "samples": masked.truth.shape[1],
        **ours.cells(),
    }
    if bench.has("beagle"):
        peer = bench.time(*masked.beagle_command(bench.scratch, bench.threads))
        row |= {f"Beagle {name}": cell for name, cell in peer.cells().items()} | {
            "met": ours.wall <= peer.wall
        }
    return row


def main() -> None:
    bench = Bench("filling", arguments(__doc__).parse_args())
    cases = [(cohort, percent) for cohort in CROPS for percent in PERCENTS] + [
        (cohort, 10) for cohort in (*OTHERS, *UNTUNED)
    ]
    if bench.accuracy:
        bench.table(
            "Hidden calls restored",
            [accuracy(bench, *case) for case in ([(MAIZE, 10)] if bench.quick else cases)],
        )
    if bench.timing:
        warm = Masked(bench, MAIZE, 10)  # so that no timed run compiles kernels
        run("agic-impute", "--input", warm.path, "--output", bench.scratch / "filled.vcf.gz")
        bench.table(
            "Time with 10% hidden",
            [timing(bench, cohort) for cohort in ([MAIZE] if bench.quick else (*CROPS, *OTHERS))],
        )


if __name__ == "__main__":
    main()
