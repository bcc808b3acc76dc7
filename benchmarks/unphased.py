"""Unphased and untidy array cohorts on the chr20 benchmark, beside Beagle."""

from pathlib import Path

import numpy as np

from benchmarks.cases import CHR20, Case, chr20
from benchmarks.comparing import Scores, against, bins_above, score_all, speed_targets, time_all
from benchmarks.harness import Bench, arguments, run, target
from benchmarks.imputers import Beagle, Hapweave, peers
from benchmarks.phased import SITES, in_two_regions
from benchmarks.scoring import BINS, OVERALL, Comparison, compare, read_table, switch_error

COMPLEMENT = str.maketrans("ACGT", "TGCA")
FEWEST_SITES = 20  # in a bin of R2 that is judged; the mean of fewer is mostly noise


def untidy_copy(case: Case, cohort: Path) -> Path:
    """PLINK files with a third of the sites swapped, flipped or both, and 2% of the calls missing."""

    def make(folder: Path) -> None:
        rng, table = np.random.default_rng(1), read_table(cohort, case.contig)
        columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *table.samples]
        lines = ["##fileformat=VCFv4.2", "\t".join(columns)]
        for (pos, ref, alt), row in table.rows.items():
            copies = table.alleles[row].sum(axis=1)
            fault = rng.integers(1, 4) if rng.random() < 1 / 3 else 0
            if fault & 1:
                ref, alt, copies = alt, ref, 2 - copies
            if fault & 2:
                ref, alt = ref.translate(COMPLEMENT), alt.translate(COMPLEMENT)
            calls = np.array(["0/0", "0/1", "1/1", "./."])[
                np.where(rng.random(len(copies)) < 0.02, 3, copies)
            ]
            lines.append("\t".join([case.contig, str(pos), ".", ref, alt, ".", ".", ".", "GT", *calls]))
        (folder / "target.vcf").write_text("\n".join(lines) + "\n")
        run("plink2", "--vcf", folder / "target.vcf", "--make-bed", "--out", folder / "target")

    return case.bench.cached(f"{case.name}/targets/untidy-all", make) / "target.bed"


def calibration(bench: Bench, comparison: Comparison, name: str) -> dict:
    """Set the estimate `name` against the true r2 of the same sites, in ten bins of the estimate."""
    rows = [comparison.output.rows.get(key) for key in comparison.keys]
    estimate = np.array([np.nan if row is None else comparison.output.info[name][row] for row in rows])
    true = comparison.by_site()
    known = ~np.isnan(estimate + true)
    estimate, true = estimate[known], true[known]
    tenth = np.minimum(10 * estimate, 9).astype(int)
    table = [
        {
            "bin": f"{low / 10:.1f}-{(low + 1) / 10:.1f}",
            "sites": int(np.sum(tenth == low)),
            "estimate": float(estimate[tenth == low].mean()),
            "true": float(true[tenth == low].mean()),
        }
        for low in np.unique(tenth)
    ]
    bench.table(f"{name} against true r2, at sites that vary among the test samples", table)
    gaps = [abs(row["estimate"] - row["true"]) for row in table if row["sites"] >= FEWEST_SITES]
    measure = f"{name}: largest gap to true r2 in a bin of {FEWEST_SITES} sites or more"
    return target(measure, max(gaps, default=None), most=0.05)


def by_superpopulation(bench: Bench, scores: Scores) -> None:
    people = [line.split("\t") for line in (CHR20 / "samples.tsv").read_text().splitlines()[1:]]
    group_of = {person[0]: person[2] for person in people}
    rows = []
    for program, comparison in scores.items():
        groups = np.array([group_of[sample] for sample in comparison.samples])
        r2 = {
            str(group): comparison.pooled(*BINS[OVERALL], samples=groups == group)
            for group in np.unique(groups)
        }
        rows.append({"program": program, **r2})
    bench.table(f"Omni2.5, unphased: pooled r2, {OVERALL}, by superpopulation", rows)


def plink_dosage_gap(case: Case, output: Path) -> float:
    """The largest change in a dosage that plink2 reads and writes again."""
    prefix = case.bench.scratch / "plink"
    run("bcftools", "view", "-Ou", "-o", f"{prefix}.bcf", output)
    run("plink2", "--bcf", output, "dosage=DS", "--export", "vcf", "vcf-dosage=DS-force", "--out", prefix)
    ours, theirs = (read_table(Path(f"{prefix}{suffix}"), case.contig) for suffix in (".bcf", ".vcf"))
    return float(np.abs(ours.dosage - theirs.dosage).max())


def accuracy(case: Case, ours: Hapweave) -> list[dict]:
    bench, cohort, others = case.bench, case.target(SITES, phased=False), peers(case, Beagle)
    scores = score_all("Omni2.5, unphased", [ours, *others], cohort, SITES)
    by_superpopulation(bench, scores)
    clean = scores["hapweave"].by_maf()[OVERALL]
    switches = {
        tool.name: switch_error(case, tool.impute(cohort), cohort) for tool in [in_two_regions(case), *others]
    }
    bench.table("Switch error at typed sites, a border included", [switches])

    small = chr20(bench, panel_samples=300)
    programs = [Hapweave(small, SITES), *peers(small, Beagle)]
    small_scores = score_all("A panel of 300, unphased", programs, small.target(SITES, phased=False), SITES)
    targets = [
        target(f"Unphased: r2, {OVERALL}", clean, least=0.964),
        *against("Unphased", scores, "Beagle", bins_above(0.005)),
        *against("Unphased", scores, "Beagle", ["0.1-0.5%"], allowance=0.01),
        *against("A panel of 300", small_scores, "Beagle", [OVERALL]),
        target(
            "Switch error over Beagle's",
            switches["hapweave"] / switches["Beagle"] if others else None,
            most=1.15,
        ),
        *(calibration(bench, scores["hapweave"], name) for name in ("R2", "VR2")),
    ]
    if bench.has("plink2"):
        untidy = compare(case, ours.impute(untidy_copy(case, cohort)), SITES).by_maf()[OVERALL]
        gap = plink_dosage_gap(case, ours.impute(cohort))
        targets.append(
            target("Untidy PLINK copy: r2, within 0.003 of the clean run", untidy, least=clean - 0.003)
        )
        targets.append(target("Largest difference in DS as bcftools and plink2 read it", gap, most=0.001))
    return targets


def main() -> None:
    bench = Bench("unphased", arguments(__doc__).parse_args())
    case = chr20(bench)
    ours = Hapweave(case, SITES)
    targets = accuracy(case, ours) if bench.accuracy else []
    if bench.timing:
        samples = 50 if bench.quick else 2_000
        cohort, label = case.target(SITES, phased=False, samples=samples), f"{samples:,} unphased samples"
        targets += speed_targets(label, time_all(label, [ours, *peers(case, Beagle)], cohort), 10)
    bench.table("Targets", targets)


if __name__ == "__main__":
    main()
