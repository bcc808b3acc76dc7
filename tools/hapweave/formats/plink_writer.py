"""A source's calls, changed or not, as a PLINK 1 or PLINK 2 file set."""

import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.plink import PlinkFile
from hapweave.formats.plink_layout import BED_MAGIC, ENDINGS, pack_bed_rows
from hapweave.formats.reader import GenotypeSource
from hapweave.formats.text import read_lines
from hapweave.genome.calls import ABSENT, CallBlock
from hapweave.genome.sites import Sites
from hapweave.support.errors import DataError
from hapweave.support.output import refuse_overwriting, staged

_BED_CODES = np.array([3, 2, 0, 1], np.uint8)  # of 0, 1 and 2 ALT alleles, and of a missing call
_PGEN_MISSING = -9
_MOST_PGEN_ALLELES = 255


def plink_format(path: Path, output_format: str | None = None) -> str | None:
    """bed or pgen, if the option or else the name asks for one."""
    kind = output_format or path.suffix.lower()[1:]
    return kind if kind in ENDINGS else None


def write_plink(source: GenotypeSource, blocks: Iterable[CallBlock], path: Path, kind: str) -> None:
    """Write `blocks`, which are all those of `source.blocks()` in order, as three files named after `path`.

    A PLINK source keeps its pedigrees, phenotypes and centimorgans. PLINK stores a haploid call as a
    homozygote and has no half-missing call; a .bed has no phase.
    """
    prefix = path.stem if path.suffix.lower() in ENDINGS[kind] else path.name
    paths = [path.with_name(prefix + ending) for ending in ENDINGS[kind]]
    refuse_overwriting(paths, source.paths)
    sites = [block.sites for block in source.blocks(fields=())]
    allele_counts = _allele_counts(sites, 2 if kind == "bed" else _MOST_PGEN_ALLELES, paths[0])
    with ExitStack() as stack:
        calls, *companions = [stack.enter_context(staged(name)) for name in paths]
        texts = _own_companions(source, kind) or (_variant_lines(sites, kind), _sample_lines(source, kind))
        for companion, lines in zip(companions, texts, strict=True):
            with companion.open("w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in lines)
        if kind == "bed":
            _write_bed(calls, blocks)
        else:
            try:
                _write_pgen(calls, blocks, len(source.samples), allele_counts)
            except RuntimeError as error:
                raise DataError(f"{paths[0]} could not be written ({error}). Check the free space.") from None


def _allele_counts(sites: list[Sites], most: int, path: Path) -> NDArray[np.uint32]:
    counts = []
    for part in sites:
        counts += [alt.count(",") + 2 for alt in part.alt]
        if max(counts[-len(part) :]) > most:
            place = f"{part.contig}:{part.pos[np.argmax(counts[-len(part) :])]}"
            raise DataError(f"{path} cannot hold {place}, which has over {most} alleles. Write .bcf instead.")
    if not counts:
        raise DataError(f"{path} would have no variants, which PLINK does not allow. Write .bcf instead.")
    return np.array(counts, np.uint32)


def _own_companions(source: GenotypeSource, kind: str) -> tuple[Iterable[str], Iterable[str]] | None:
    """The source's variant and sample files, where they fit: PLINK 2 also reads PLINK 1's."""
    file, *others = source.files
    if others or not isinstance(file, PlinkFile):
        return None
    variants, samples = ([line for line in read_lines(path) if line.strip()] for path in file.paths[1:])
    if kind == "bed" and (variants[0].startswith("#") or samples[0].startswith("#")):
        return None
    header_size = len(variants) - len(file.order)
    return variants[:header_size] + [variants[header_size + row] for row in file.order.tolist()], samples


def _word(name: str) -> str:
    if re.search(r"\s|^#", name):
        raise DataError(f"PLINK cannot hold the name {name!r}: it has a space or starts with #. Write .bcf.")
    return name


def _variant_lines(sites: list[Sites], kind: str) -> Iterable[str]:
    if kind == "pgen":
        yield "#CHROM\tPOS\tID\tREF\tALT"
    for part in sites:
        contig = _word(part.contig)
        for pos, name, ref, alt in zip(
            part.pos.tolist(), map(_word, part.ids), part.ref, part.alt, strict=True
        ):
            if kind == "pgen":
                yield f"{contig}\t{pos}\t{name}\t{ref}\t{alt}"
            else:
                yield f"{contig}\t{name}\t0\t{pos}\t{'0' if alt == '.' else alt}\t{ref}"


def _sample_lines(source: GenotypeSource, kind: str) -> Iterable[str]:
    if kind == "pgen":
        yield "#IID\tSEX"
    for nth, name in enumerate(map(_word, source.samples)):
        sex = 0 if source.sex is None else source.sex[nth]
        yield f"{name}\t{sex or 'NA'}" if kind == "pgen" else f"0\t{name}\t0\t0\t{sex}\t-9"


def _diploid(block: CallBlock) -> tuple[NDArray, NDArray, NDArray[np.bool_]]:
    """Both alleles, and where either is missing."""
    first = block.alleles[..., 0]
    second = np.where(block.alleles[..., 1] == ABSENT, first, block.alleles[..., 1])
    return first, second, (first | second) < 0


def _write_bed(path: Path, blocks: Iterable[CallBlock]) -> None:
    with path.open("wb") as file:
        file.write(BED_MAGIC)
        for first, second, missing in map(_diploid, blocks):
            file.write(pack_bed_rows(_BED_CODES[np.where(missing, 3, first + second)]).tobytes())


def _write_pgen(
    path: Path, blocks: Iterable[CallBlock], samples: int, allele_counts: NDArray[np.uint32]
) -> None:
    import pgenlib

    options = {"allele_ct_limit": int(allele_counts.max()), "hardcall_phase_present": True}
    writer = pgenlib.PgenWriter(
        os.fsencode(path), samples, variant_ct=len(allele_counts), nonref_flags=True, **options
    )
    done = 0
    for block in blocks:
        first, second, missing = _diploid(block)
        alleles = np.stack([first, second], axis=-1).astype(np.int32, order="C")
        alleles[missing] = _PGEN_MISSING
        phased = np.ascontiguousarray(block.phased & (first != second) & ~missing)
        counts = allele_counts[done : done + len(alleles)]
        writer.append_partially_phased_batch(alleles.reshape(len(alleles), -1), phased, counts)
        done += len(alleles)
    writer.close()
