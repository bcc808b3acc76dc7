"""impute-region from each input format and to each output format, and the executables around it."""

from pathlib import Path

import numpy as np

from benchmarks.cases import Case, chr20, chr20_sites
from benchmarks.comparing import print_times
from benchmarks.harness import Bench, arguments, run
from benchmarks.imputers import Hapweave
from benchmarks.low_pass import BAM, NA12878, na12878_cases
from benchmarks.scoring import read_table

SITES = chr20_sites("GSA")


def copies(case: Case, samples: int) -> dict[str, Path]:
    """One unphased cohort in every format, and its first sample as 23andMe writes one."""
    cohort = case.target(SITES, phased=False, samples=samples)

    def make(folder: Path) -> None:
        run("bcftools", "view", "-Ob", "-o", folder / "cohort.bcf", cohort)
        run("bcftools", "view", "-Ov", "-o", folder / "cohort.vcf", cohort)
        for command in "--make-bed", "--make-pgen":
            run("plink2", "--vcf", cohort, command, "--out", folder / "cohort")
        table = read_table(cohort, case.contig)
        lines = ["# rsid\tchromosome\tposition\tgenotype"]
        for (pos, *letters), row in table.rows.items():
            lines.append(f"i{pos}\t{case.contig}\t{pos}\t{''.join(np.array(letters)[table.alleles[row, 0]])}")
        (folder / "genome.txt").write_text("\n".join(lines) + "\n")

    folder = case.bench.cached(f"{case.name}/targets/formats-{samples}", make)
    names = {"BCF": "cohort.bcf", "VCF": "cohort.vcf", "PLINK 1": "cohort.bed", "PLINK 2": "cohort.pgen"}
    names["23andMe, one sample"] = "genome.txt"
    return {".vcf.gz": cohort} | {kind: folder / name for kind, name in names.items()}


def time_reads(bench: Bench) -> None:
    ours = Hapweave(na12878_cases(bench)[0], None)
    fasta, cram = NA12878 / "region.fa.gz", bench.scratch / "reads.cram"
    inputs = {"PL": [NA12878 / "NA12878.1x.pl.vcf.gz"], "BAM": [BAM]}
    if bench.has("samtools"):
        run("samtools", "view", "-C", "--output-fmt-option", "no_ref=1", "--write-index", "-o", cram, BAM)
        inputs["CRAM"] = [cram, "--reference", fasta]
    usages = {kind: ours.time(path, ".bcf", *options) for kind, (path, *options) in inputs.items()}
    print_times("One sample at 1.1x, by input format", ours, usages)


def main() -> None:
    bench = Bench("formats", arguments(__doc__).parse_args())
    if not bench.timing or not bench.has("plink2"):
        return
    case, samples = chr20(bench, whole=True), 50 if bench.quick else 2_000
    ours, cohorts = Hapweave(case, SITES), copies(case, samples)
    by_input = {kind: ours.time(path) for kind, path in cohorts.items()}
    print_times(f"{samples:,} unphased samples to BCF, by input format", ours, by_input)

    phased = case.target(SITES, samples=samples)
    by_output = {
        f"{suffix}, {fields}": ours.time(phased, suffix, "--fields", fields)
        for suffix in (".bcf", ".vcf.gz", ".vcf")
        for fields in ("GT", "GT,DS", "GT,DS,GP,HDS")
    }
    print_times(f"{samples:,} phased samples, by output format", ours, by_output)
    time_reads(bench)

    scratch, threads = bench.scratch, ("--threads", bench.threads)
    cohort = "--model", ours.models, "--input", cohorts["PLINK 1"], "--report", scratch / "report.json"
    commands = [
        (
            "plan-regions",
            "--panel",
            case.reference,
            "--sites",
            SITES,
            "--output",
            scratch / "regions.tsv",
            *threads,
        ),
        ("prepare-cohort", *cohort, "--output", scratch / "pieces", *threads),
        ("report-run", "--output", scratch / "report", scratch / "report.json"),
    ]
    print_times("Other executables", ours, {command[0]: bench.time(*command) for command in commands})


if __name__ == "__main__":
    main()
