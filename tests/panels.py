"""Small panels written as VCF text."""

import numpy as np


def write_panel(path, records, samples=None, contigs=None):
    """A record is (contig, position, calls) or (contig, position, calls, REF, ALT[, INFO])."""
    samples = samples or [f"s{number}" for number in range(len(records[0][2]))]
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={name},length={length}>" for name, length in (contigs or {}).items()),
        '##INFO=<ID=END,Number=1,Type=Integer,Description="End">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    for contig, pos, calls, *rest in records:
        ref, alt, info = [*rest, *("A", "C", ".")[len(rest) :]]
        lines.append("\t".join([contig, str(pos), ".", ref, alt, ".", ".", info, "GT", *calls]))
    path.write_text("\n".join(lines) + "\n")
    return path


def random_records(contig, positions, samples=20, haploid=0, seed=1):
    """Common phased variants. The first `haploid` samples have one allele."""
    rng = np.random.default_rng(seed)
    records = []
    for pos in positions:
        pairs = rng.permutation(np.arange(2 * samples) % 2).reshape(-1, 2)
        calls = [f"{a}" if sample < haploid else f"{a}|{b}" for sample, (a, b) in enumerate(pairs)]
        records.append((contig, pos, calls))
    return records
