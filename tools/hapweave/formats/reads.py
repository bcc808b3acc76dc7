"""Genotype likelihoods at known SNPs, straight from BAM and CRAM files."""

import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.formats import bgzf
from hapweave.formats.alignments import AlignmentFile
from hapweave.formats.detect import detect_format
from hapweave.formats.text import read_lines
from hapweave.genome.contigs import spellings_of
from hapweave.genome.sites import Sites
from hapweave.support.errors import DataError
from hapweave.support.threads import ordered_map

# On the right build, few bases are neither REF nor ALT; on another, about half are.
MOST_FOREIGN_BASES = 0.25
FEWEST_BASES, AMPLE_BASES = 50, 2000
_BASES = {letter: number for letters in ("ACGT", "acgt") for number, letter in enumerate(letters)}
_READ_GROUP = re.compile(rb"RGZ([^\0]*)\0")
_READ_FORMATS = ("bam", "cram")


def is_reads(path: Path) -> bool:
    """Whether a file is BAM, CRAM or a list of such files, one a line."""
    kind = detect_format(path)
    if kind != "table":
        return kind in _READ_FORMATS
    lines = _entries(bgzf.read_head(path, 1 << 12).decode("utf-8-sig", errors="replace").splitlines())
    if not lines or len(lines[0]) > 1000 or "\0" in lines[0]:
        return False
    first = _beside(path, lines[0])
    return lines[0].lower().endswith((".bam", ".cram")) or (
        os.path.isfile(first) and detect_format(first) in _READ_FORMATS
    )


def _entries(lines: list[str]) -> list[str]:
    return [line.strip().strip('"') for line in lines if line.strip() and not line.startswith("#")]


def _beside(listing: Path, name: str) -> Path:
    """A relative name is taken from the list's folder, or else from the working one."""
    near = listing.parent / name
    return near if os.path.exists(near) or not os.path.exists(name) else Path(name)


class ReadSource:
    def __init__(self, files: list[AlignmentFile], filters: tuple[int, int], threads: int) -> None:
        self._files, self._filters, self._threads = files, filters, threads
        self.contigs = files[0].contigs
        owners: dict[str, Path] = {}
        for file in files:
            for sample in file.samples:
                if sample in owners:
                    raise DataError(
                        f"The sample {sample!r} is named twice, in {owners[sample]} and in {file.path}. Give "
                        "each sample once: join its files with `samtools merge`, or correct the read groups."
                    )
                owners[sample] = file.path
        self.samples = list(owners)
        self._firsts = np.cumsum([0, *(len(file.samples) for file in files)])
        self._bases = np.zeros((len(files), 2), np.int64)  # all, and those that are no known allele
        self._lock = threading.Lock()

    def check_contig(self, contig: str, length: int | None) -> None:
        """Refuse reads that were aligned to a contig of another length."""
        for file in self._files:
            for name in spellings_of(contig, file.contigs)[:1]:
                if length and file.contigs[name] != length:
                    raise DataError(
                        f"{file.path} is from another genome build: its {name} is {file.contigs[name]:,} "
                        f"bases long, and the model's {length:,}. Align the reads to the model's build."
                    )

    def check_alleles(self, fewest: int = FEWEST_BASES) -> None:
        """Refuse a file whose bases so far have too often been neither REF nor ALT."""
        for file, (bases, foreign) in zip(self._files, self._bases.tolist(), strict=True):
            if bases >= fewest and foreign > MOST_FOREIGN_BASES * bases:
                raise DataError(
                    f"{file.path} is probably from another genome build: {foreign:,} of its {bases:,} bases "
                    "at the model's SNPs are neither REF nor ALT. Align the reads to the model's build."
                )

    def likelihoods(self, sites: Sites) -> NDArray[np.float32]:
        """[site, sample, 3], phred-scaled. NaN where no read tells, and at any site that is not a SNP."""
        result = np.full((len(sites), len(self.samples), 3), np.nan, np.float32)
        ref, alt = (
            np.array([_BASES.get(text, -1) for text in column], int) for column in (sites.ref, sites.alt)
        )
        snps = np.flatnonzero((ref >= 0) & (alt >= 0))
        if not len(snps):
            return result
        from hapweave.formats import pileup  # numba takes long to import

        pos, site_position = np.unique(sites.pos[snps], return_inverse=True)
        ref, alt = ref[snps], alt[snps]
        known = np.zeros((len(pos), 4), bool)
        known[site_position, ref] = known[site_position, alt] = True

        def read(number: int) -> None:
            by_sample = self._observe(self._files[number], sites.contig, pos)
            for column, seen in enumerate(map(pileup.once_a_fragment, by_sample), self._firsts[number]):
                result[snps, column] = pileup.genotype_likelihoods(seen, len(pos), site_position, ref, alt)
                foreign = np.count_nonzero(~known[seen[:, pileup.POSITION], seen[:, pileup.BASE]])
                with self._lock:
                    self._bases[number] += len(seen), foreign

        list(ordered_map(read, range(len(self._files)), self._threads))
        self.check_alleles(AMPLE_BASES)
        return result

    def _observe(self, file: AlignmentFile, contig: str, pos: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        """The observations of each of a file's samples."""
        from hapweave.formats import pileup

        parts: list[list[NDArray[np.int64]]] = [[np.empty((0, 5), np.int64)] for _ in file.samples]
        for name in spellings_of(contig, file.contigs)[:1]:
            chunks = file.records(name, int(pos[0]), int(pos[-1]))
            number = list(file.contigs).index(name)
            try:
                for data, seen in pileup.observations(chunks, number, pos, pileup.Filters(*self._filters)):
                    if len(parts) == 1:
                        parts[0].append(seen)
                        continue
                    groups = (_READ_GROUP.search(data, at) for at in seen[:, pileup.RECORD].tolist())
                    owners = np.array(
                        [file.sample_of_group.get(group[1], -1) if group else -1 for group in groups]
                    )
                    for sample in set(owners.tolist()) - {-1}:
                        parts[sample].append(seen[owners == sample])
            except ValueError as error:
                raise DataError(
                    f"{file.path} is corrupt on {name}: {error}. Copy or make it again."
                ) from None
        return [np.concatenate(found) for found in parts]


def open_reads(
    paths: Path | Sequence[Path],
    *,
    fasta: Path | None = None,
    min_base_quality: int = 10,
    min_mapping_quality: int = 10,
    threads: int = 1,
) -> ReadSource:
    """Open BAM and CRAM files, and lists of them. Samples are named by read groups, or else by the file."""
    given = [paths] if isinstance(paths, Path) else list(paths)
    files: list[AlignmentFile] = []
    for path in given:
        is_list = detect_format(path) == "table"
        for member in [_beside(path, name) for name in _entries(read_lines(path))] if is_list else [path]:
            if not member.is_file():
                raise DataError(f"{path} lists {member}, which is not a file. Give one local path a line.")
            kind = detect_format(member)
            if kind not in _READ_FORMATS:
                raise DataError(f"{member} is not BAM or CRAM. Give either reads or genotypes, not both.")
            files.append(AlignmentFile(member, kind == "cram", fasta))
            if files[-1].contigs == files[0].contigs and list(files[-1].contigs) == list(files[0].contigs):
                files[-1].contigs = files[0].contigs  # one copy for thousands of files
    if not files:
        raise DataError(f"{given[0]} lists no file. Give one BAM or CRAM path a line.")
    return ReadSource(files, (min_base_quality, min_mapping_quality), threads)
