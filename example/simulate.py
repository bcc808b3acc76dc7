"""Make the files of this folder. Run `python example/simulate.py`; it needs msprime."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import msprime
import numpy as np
import pysam.bcftools

FOLDER = Path(__file__).parent
CONTIGS = {"chr1": 400_000, "chr2": 220_000}
PANEL_SAMPLES = 400
TARGET_SAMPLES = 40
ARRAY_SPACING = {"array": 2_000, "sparse-array": 6_000}  # bases a marker
MAP_STEP = 20_000
FOUNDERS, LINES, BREEDING_MARKERS, BREEDING_LENGTH = 4, 120, 200, 40_000_000


@dataclass
class Record:
    contig: str
    pos: int
    alleles: list[str]
    calls: np.ndarray  # [sample, 2]; -1 is missing


def simulate_contig(contig: str, rates: msprime.RateMap, rng: np.random.Generator) -> list[Record]:
    seeds = rng.integers(1, 2**31, 2)
    ancestry = msprime.sim_ancestry(
        PANEL_SAMPLES + TARGET_SAMPLES, population_size=10_000, recombination_rate=rates, random_seed=seeds[0]
    )
    records = []
    for variant in msprime.sim_mutations(ancestry, rate=1.25e-8, random_seed=seeds[1]).variants():
        alleles, calls = list(variant.alleles), variant.genotypes.copy()
        kind = rng.random()
        if len(alleles) == 2 and kind < 0.06:
            longer = alleles[0] + "".join(rng.choice(list("ACGT"), rng.integers(1, 5)))
            alleles = [alleles[0], longer] if kind < 0.03 else [longer, alleles[0]]
        elif (
            len(alleles) == 2 and kind < 0.07 and records and np.any((records[-1].calls.ravel() == 1) > calls)
        ):
            # A second ALT, on the haplotypes that carry the variant before this one.
            alleles.append(min(set("ACGT") - set(alleles)))
            calls[(records[-1].calls.ravel() == 1) & (calls == 0)] = 2
        records.append(Record(contig, int(variant.site.position) + 1, alleles, calls.reshape(-1, 2)))
    return records


def pick_array(records: list[Record], spacing: int, rng: np.random.Generator) -> list[Record]:
    common_snps = [
        record
        for record in records
        if len("".join(record.alleles)) == 2 and 0.02 < record.calls[:PANEL_SAMPLES].mean() < 0.98
    ]
    chosen = rng.choice(len(common_snps), sum(CONTIGS.values()) // spacing, replace=False)
    return [common_snps[index] for index in sorted(chosen)]


def simulate_inbred_lines(contig: str, rng: np.random.Generator) -> list[Record]:
    """Mosaics of a few founders, with a little heterozygosity and 5% of the calls missing."""
    positions = np.sort(rng.choice(BREEDING_LENGTH, BREEDING_MARKERS, replace=False)) + 1
    founders = np.array([rng.permutation(FOUNDERS) < rng.integers(1, FOUNDERS) for _ in positions])
    source = rng.integers(FOUNDERS, size=LINES)
    records = []
    for pos, founder_alleles in zip(positions, founders, strict=True):
        source = np.where(rng.random(LINES) < 0.015, rng.integers(FOUNDERS, size=LINES), source)
        calls = np.repeat(founder_alleles[source, None], 2, axis=1).astype(int)
        calls[rng.random(LINES) < 0.005] = (0, 1)
        calls[rng.random(LINES) < 0.05] = -1
        records.append(Record(contig, int(pos), list(rng.choice(list("ACGT"), 2, replace=False)), calls))
    return records


def write_calls(
    name: str, records: list[Record], contigs: dict[str, int], samples: list[str], columns: slice, join: str
) -> None:
    lines = ["##fileformat=VCFv4.2"]
    lines += [f"##contig=<ID={contig},length={length}>" for contig, length in contigs.items()]
    lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
    lines.append(
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples])
    )
    for record in records:
        calls = record.calls[columns] if join == "|" else np.sort(record.calls[columns])
        site = [record.contig, str(record.pos), f"{record.contig}_{record.pos}", record.alleles[0]]
        genotypes = [f"{first}{join}{second}".replace("-1", ".") for first, second in calls]
        lines.append("\t".join([*site, ",".join(record.alleles[1:]), ".", ".", ".", "GT", *genotypes]))
    with tempfile.NamedTemporaryFile("w", suffix=".vcf") as text:
        text.write("\n".join(lines) + "\n")
        text.flush()
        pysam.bcftools.view("--no-version", "-Oz9", "-o", str(FOLDER / name), text.name, catch_stdout=False)
    pysam.bcftools.index("--force", str(FOLDER / name))


def main() -> None:
    rng = np.random.default_rng(1)
    records, map_lines = [], ["pos\tchr\tcM"]
    for contig, length in CONTIGS.items():
        edges = np.arange(0, length + 1, MAP_STEP)
        rates = msprime.RateMap(position=edges, rate=rng.gamma(1.0, 1.2e-8, len(edges) - 1))
        records += simulate_contig(contig, rates, rng)
        map_lines += [f"{max(pos, 1)}\t{contig}\t{100 * rates.get_cumulative_mass(pos):.6f}" for pos in edges]
    (FOLDER / "genetic.map").write_text("\n".join(map_lines) + "\n")

    arrays = {name: pick_array(records, spacing, rng) for name, spacing in ARRAY_SPACING.items()}
    for name, typed in arrays.items():
        (FOLDER / f"{name}.tsv").write_text("".join(f"{record.contig}\t{record.pos}\n" for record in typed))

    panel = [f"panel{number:03}" for number in range(1, PANEL_SAMPLES + 1)]
    targets = [f"target{number:02}" for number in range(1, TARGET_SAMPLES + 1)]
    held_out = slice(PANEL_SAMPLES, None)
    write_calls("panel.vcf.gz", records, CONTIGS, panel, slice(PANEL_SAMPLES), "|")
    write_calls("truth.vcf.gz", records, CONTIGS, targets, held_out, "|")
    write_calls("target.vcf.gz", arrays["array"], CONTIGS, targets, held_out, "|")
    write_calls("target-unphased.vcf.gz", arrays["array"], CONTIGS, targets, held_out, "/")

    crop_contigs = dict.fromkeys(("1", "2"), BREEDING_LENGTH)
    markers = [record for contig in crop_contigs for record in simulate_inbred_lines(contig, rng)]
    lines = [f"line{number:03}" for number in range(1, LINES + 1)]
    write_calls("breeding.vcf.gz", markers, crop_contigs, lines, slice(None), "/")


if __name__ == "__main__":
    main()
