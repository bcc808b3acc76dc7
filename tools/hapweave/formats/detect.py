"""Knowing a genotype file by its content."""

from pathlib import Path
from typing import Any

from hapweave.formats import bcf_reader, bgzf, vcf_reader
from hapweave.formats.index_lookup import INDEX_MAGICS
from hapweave.formats.source import GenotypeFile
from hapweave.support.errors import DataError


def detect_format(path: Path) -> str:
    """One of vcf, bcf, plink, consumer (23andMe or AncestryDNA), table, bam and cram."""
    head = bgzf.read_head(path, 1 << 12)
    if head.startswith(bcf_reader.MAGIC):
        return "bcf"
    if head.removeprefix(vcf_reader.BYTE_ORDER_MARK).startswith((b"##", b"#CHROM")):
        return "vcf"
    if head.startswith(b"BAM\1"):
        return "bam"
    if head.startswith(b"CRAM"):
        return "cram"
    if head.startswith(INDEX_MAGICS):
        raise DataError(f"{path} is an index, not data. Give the file that it belongs to.")
    return "table"


def open_file(path: Path, layout: Any) -> GenotypeFile:
    kind = detect_format(path)
    if kind == "bcf":
        return bcf_reader.BcfFile(path)
    if kind == "vcf":
        return vcf_reader.VcfFile(path)
    raise DataError(f"{path} is not a genotype file.")
