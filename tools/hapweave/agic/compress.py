"""Writing a lossless archive."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from hapweave.agic.archive import MOST_SAMPLES, Archive, ArchiveWriter, is_archive
from hapweave.agic.pieces import Piece, encode_pieces
from hapweave.formats.detect import detect_format
from hapweave.support.errors import DataError, UsageError
from hapweave.support.output import refuse_overwriting, staged
from hapweave.support.progress import track


def compress(
    source: Path, output: Path, *, drop: Sequence[str] = (), verify: bool = False, threads: int = 1
) -> Archive:
    """Archive a VCF, BCF, PLINK fileset or table. `drop` names the fields of a VCF or BCF to leave out."""
    refuse_overwriting([output], [source])
    if source.is_file() and is_archive(source):
        raise DataError(f"{source} is an archive already. To restore it, use agic-decompress.")
    kind = detect_format(source)
    if drop and kind not in ("bcf", "vcf"):
        raise UsageError(f"--drop-fields is for VCF and BCF, and {source} is neither.")
    notes: dict[str, Any] = {}
    if kind in ("bcf", "vcf"):
        from hapweave.agic.edits import drop_fields
        from hapweave.agic.variants import VariantInput

        variants = VariantInput(source, kind == "bcf")
        heads, samples = [variants.head()], len(variants.header.parsed.samples)
        makers = variants.makers(drop_fields(variants.header, drop) if drop else None)
        notes = {"dropped": ",".join(drop)} if drop else {}
    elif kind == "plink":
        from hapweave.agic import filesets
        from hapweave.formats.reader import open_genotypes

        checked = open_genotypes(source)
        refuse_overwriting([output], checked.paths)
        samples = len(checked.samples)
        if filesets.is_plain_bed(checked.paths, samples):
            fileset = filesets.FilesetInput(checked.paths, checked.samples)
            heads, makers = [fileset.head()], fileset.makers()
        else:
            kind, heads, makers = "plink2", [], filesets.file_makers(checked.paths)
            notes = {"files": ",".join(filesets.endings_of(checked.paths))}
    elif kind in ("table", "consumer"):
        from hapweave.agic.tables import TableInput
        from hapweave.formats.grid import read_grid

        grid = read_grid(source)
        if min(grid.codes.shape) < 2:
            raise DataError(
                f"{source} is not VCF, BCF, PLINK or a table with rows and columns. Give genotypes."
            )
        table = TableInput(grid)
        kind, heads, makers, samples = "table", table.heads(), table.makers(), table.samples
        notes = dict(zip(("rows", "columns"), grid.codes.shape, strict=True))
    else:
        raise DataError(f"{source} holds reads, not genotypes. Call genotypes first, or use CRAM.")
    return write_archive(source, output, kind, samples, heads, makers, notes, verify=verify, threads=threads)


def write_archive(
    source: Path,
    output: Path,
    kind: str,
    samples: int,
    heads: Sequence[Piece],
    makers: Iterable[Callable[[], Piece]],
    notes: dict[str, Any],
    *,
    verify: bool,
    threads: int,
) -> Archive:
    """`notes` is read last, so the makers may add to it. Only a verified archive gets its name."""
    if samples > MOST_SAMPLES:
        raise DataError(f"{source} has {samples:,} samples, and an archive holds {MOST_SAMPLES:,}. Split it.")
    with staged(output) as partial:
        with partial.open("wb") as file:
            writer = ArchiveWriter(file)
            for head in heads:
                writer.add(*next(encode_pieces(source, [head.sealed], 1)))
            for section in track(encode_pieces(source, makers, threads), "Sections"):
                writer.add(*section)
            writer.finish(kind, samples, len(heads), notes)
        if verify:
            from hapweave.agic.restore import check

            check(Archive(partial, output), threads)
    return Archive(output)
