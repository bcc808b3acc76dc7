"""Restoring and checking an archive."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.agic.archive import Archive
from hapweave.agic.filesets import copy_fileset, write_fileset
from hapweave.agic.pieces import Piece, decode_heads, decode_pieces, unseal
from hapweave.agic.selection import Selection, sections_in, within
from hapweave.agic.variant_output import piece_checker, write_variants
from hapweave.formats.plink_layout import ENDINGS
from hapweave.formats.source import Span
from hapweave.formats.table_options import TableLayout
from hapweave.formats.writer import OUTPUT_FORMATS, OutputHeader, choose_format, open_writer
from hapweave.genome.calls import CallBlock
from hapweave.genome.sites import Sites
from hapweave.support.errors import DataError, UsageError
from hapweave.support.output import refuse_overwriting
from hapweave.support.progress import track

if TYPE_CHECKING:
    from hapweave.formats.reader import GenotypeSource

EVERYTHING = Selection()
_OWN_FORMATS = {
    "bcf": "bcf",
    "vcf": "vcf.gz",
    "lossy": "bcf",
    "plink": "bed",
    "plink2": "pgen",
    "table": "table",
}


@dataclass(frozen=True)
class Genotypes:
    """The calls of an archive. The rows of the arrays are the sites of each contig in turn."""

    samples: list[str]
    sites: list[Sites]
    alleles: NDArray[np.signedinteger]  # [site, sample, 2], as in CallBlock
    phased: NDArray[np.bool_]  # [site, sample]


class _Calls(NamedTuple):
    samples: Sequence[str]
    contigs: dict[str, int | None]
    blocks: Iterator[CallBlock]


def check(archive: Archive, threads: int = 1) -> None:
    """Decode everything, and compare it with the checksums that were taken of the original."""
    checker: Callable[[Piece], object] = unseal
    decode_heads(archive)
    if archive.kind in ("bcf", "vcf"):
        checker = piece_checker(archive)
    elif archive.kind == "lossy":
        from hapweave.agic.lossy_pieces import restore_block

        checker = partial(restore_block, samples=archive.samples)
    sections = sections_in(archive, None)
    for _ in track(decode_pieces(archive, sections, checker, threads), "Sections checked", len(sections)):
        pass


def restore(
    archive: Archive,
    path: Path,
    output_format: str | None = None,
    selection: Selection = EVERYTHING,
    *,
    layout: TableLayout | None = None,
    threads: int = 1,
) -> None:
    """Write the format asked for, or else the one that the name implies, or else the original's."""
    wanted = output_format or _implied_format(path) or _OWN_FORMATS[archive.kind]
    refuse_overwriting([path], [archive.path])
    if wanted in ENDINGS:
        if (archive.kind, wanted) == ("plink", "bed"):
            write_fileset(archive, path, selection, threads)
        elif (archive.kind, wanted, selection) == ("plink2", "pgen", EVERYTHING):
            copy_fileset(archive, path, threads)
        else:
            from hapweave.formats.plink_writer import write_plink

            with _reopened(archive, selection, layout, threads, "bcf") as source:
                write_plink(source, source.blocks(), path, wanted)
    elif archive.kind in ("bcf", "vcf") and wanted in OUTPUT_FORMATS:
        write_variants(archive, path, wanted, selection, threads)
    elif archive.kind == "table" and wanted not in OUTPUT_FORMATS:
        _restore_table(archive, path, None if wanted == "table" else wanted, selection, layout, threads)
    else:
        with _open_calls(archive, selection, layout, threads) as calls:
            if wanted in OUTPUT_FORMATS:
                header = OutputHeader(calls.samples, calls.contigs, fields=("GT",))
                with open_writer(path, header, output_format=wanted, threads=threads) as writer:
                    for block in calls.blocks:
                        writer.write(block)
            else:
                from hapweave.formats.table_writer import write_table

                write_table(calls.samples, calls.blocks, path, wanted)


def read_archive(
    path: Path | str,
    *,
    region: str | None = None,
    samples: Sequence[str] | None = None,
    layout: TableLayout | None = None,
    threads: int = 1,
) -> Genotypes:
    """Read the calls of an archive, or those of a region such as `20:1-500000` or of some samples."""
    with _open_calls(Archive(Path(path)), Selection(region, samples), layout, threads) as calls:
        blocks = list(calls.blocks)
    shape = (0, len(calls.samples))
    contigs = dict.fromkeys(block.sites.contig for block in blocks)
    return Genotypes(
        list(calls.samples),
        [Sites.join([block.sites for block in blocks if block.sites.contig == contig]) for contig in contigs],
        np.concatenate([np.empty((*shape, 2), np.int8), *(block.alleles for block in blocks)]),
        np.concatenate([np.empty(shape, bool), *(block.phased for block in blocks)]),
    )


def _implied_format(path: Path) -> str | None:
    try:
        return choose_format(path)
    except UsageError:
        from hapweave.formats.table_writer import table_format

        filesets = {ending: kind for kind, endings in ENDINGS.items() for ending in endings}
        return filesets.get(path.suffix.lower()) or table_format(path)


def _restore_table(
    archive: Archive,
    path: Path,
    wanted: str | None,
    selection: Selection,
    layout: TableLayout | None,
    threads: int,
) -> None:
    from hapweave.agic.table_output import part_of_table
    from hapweave.agic.tables import restore_grid
    from hapweave.formats.grid import write_grid

    if selection == EVERYTHING:
        grid = restore_grid(archive, threads)
    else:
        with _reopened(archive, EVERYTHING, layout, threads) as source:
            grid = part_of_table(archive, source, selection, path)
    with archive.decoding("its table"):
        write_grid(grid, path, wanted)


@contextmanager
def _reopened(
    archive: Archive, selection: Selection, layout: TableLayout | None, threads: int, form: str | None = None
) -> Iterator["GenotypeSource"]:
    """Restore to a temporary file and read that, so that calls mean what they mean to every other command."""
    from hapweave.formats.reader import open_genotypes

    with TemporaryDirectory() as folder:
        path = Path(folder) / f"restored.{form or _OWN_FORMATS[archive.kind]}"
        restore(archive, path, None, selection, layout=layout, threads=threads)
        try:
            yield open_genotypes(path, threads=threads, layout=layout)
        except (DataError, UsageError) as error:
            raise type(error)(str(error).replace(str(path), str(archive.name))) from None


@contextmanager
def _open_calls(
    archive: Archive, selection: Selection, layout: TableLayout | None, threads: int
) -> Iterator[_Calls]:
    if archive.kind == "lossy":
        from hapweave.agic.lossy_pieces import read_lossy_header, restore_block

        names, contigs = read_lossy_header(archive)
        span = selection.span(archive, list(dict.fromkeys([*archive.contigs, *contigs])))
        decode = partial(restore_block, samples=archive.samples)
        blocks = decode_pieces(archive, sections_in(archive, span), decode, threads)
        yield _chosen(names, contigs, blocks, span, selection.columns(archive, names))
    elif archive.kind in ("table", "plink2"):
        with _reopened(archive, EVERYTHING, layout, threads) as source:
            held = (
                {block.sites.contig: None for block in source.blocks(fields=())} if selection.region else {}
            )
            span, columns = selection.span(archive, list(held)), selection.columns(archive, source.samples)
            yield _chosen(source.samples, source.contigs, source.blocks(span), None, columns)
    else:
        with _reopened(archive, selection, layout, threads) as source:
            yield _Calls(source.samples, source.contigs, source.blocks())


def _chosen(
    names: Sequence[str],
    contigs: dict[str, int | None],
    blocks: Iterable[CallBlock],
    span: Span | None,
    columns: list[int] | None,
) -> _Calls:
    def parts() -> Iterator[CallBlock]:
        samples = slice(None) if columns is None else columns
        for block in blocks:
            if (rows := within(span, block.sites.contig, block.sites.pos)).any():
                yield CallBlock(
                    block.sites[rows], block.alleles[rows][:, samples], block.phased[rows][:, samples]
                )

    return _Calls(names if columns is None else [names[column] for column in columns], contigs, parts())
