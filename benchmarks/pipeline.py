"""The Nextflow pipeline with and without containers: the example, and all of 1kg-chr20 with GSA sites."""

import shutil
import subprocess

from benchmarks.cases import chr20, chr20_sites
from benchmarks.harness import ROOT, Bench, arguments, run
from benchmarks.imputers import Beagle, Hapweave, peers
from benchmarks.scoring import OVERALL, compare


def profiles(bench: Bench) -> list[list[str]]:
    """No profile, and docker where an engine answers. `make images` builds what it needs."""
    engine = bench.has("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    return [[], ["docker"]] if engine else [[]]


def main() -> None:
    bench = Bench("pipeline", arguments(__doc__).parse_args())
    if not bench.has("nextflow"):
        return
    case, sites = chr20(bench, whole=True), chr20_sites("GSA")
    cohort, ours, launch = case.target(sites), Hapweave(case, sites), bench.scratch / "launch"
    jobs = {"chr20, stored models": ([], ["--models", ours.models, "--input", cohort])}
    jobs |= {"the example, with training": (["test"], [])} if bench.timing else {}
    rows = []
    for engine in profiles(bench):
        for job, (profile, options) in jobs.items():
            shutil.rmtree(launch, ignore_errors=True)
            launch.mkdir()
            chosen = ["-profile", ",".join(profile + engine)] if profile + engine else []
            usage = run(
                "nextflow", "run", ROOT / "main.nf", *chosen, *options, "--outdir", "results", cwd=launch
            )
            # A container's processes are not children of Nextflow, so only the wall time counts them.
            row: dict = {"job": job, "run by": " in ".join(["Nextflow", *engine])}
            row |= {"wall s": round(usage.wall, 1)} if bench.timing else {}
            if options:
                [output] = (launch / "results").rglob("*.bcf")
                row[f"r2, {OVERALL}"] = compare(case, output, sites).by_maf()[OVERALL]
            rows.append(row)
    for imputer in [ours, *peers(case, Beagle)]:
        row = {
            "job": "chr20, stored models" if imputer is ours else "chr20",
            "run by": f"{imputer.name} alone",
        }
        row |= {"wall s": round(imputer.time(cohort).wall, 1)} if bench.timing else {}
        rows.append(row | {f"r2, {OVERALL}": compare(case, imputer.impute(cohort), sites).by_maf()[OVERALL]})
    bench.table("The pipeline", rows)


if __name__ == "__main__":
    main()
