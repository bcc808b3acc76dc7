"""Writing the table of an archive, whole or in part."""

from pathlib import Path

import numpy as np

from hapweave.agic.archive import Archive
from hapweave.agic.selection import Selection, within
from hapweave.formats.grid import Grid
from hapweave.formats.reader import GenotypeSource
from hapweave.formats.table import TableFile
from hapweave.support.errors import UsageError


def part_of_table(archive: Archive, source: GenotypeSource, selection: Selection, path: Path) -> Grid:
    """The table's grid without the markers and samples that were not asked for."""
    (table,) = source.files
    if not isinstance(table, TableFile):
        raise UsageError(f"{path}: a part of this kind of file can be written only as VCF or BCF.")
    sites = [block.sites for block in source.blocks(fields=())]
    span = selection.span(archive, list(dict.fromkeys(part.contig for part in sites)))
    inside = np.concatenate([within(span, part.contig, part.pos) for part in sites])
    columns = selection.columns(archive, table.samples)

    places = table.address(table.order[~inside], np.arange(len(table.samples)))  # type: ignore[arg-type]
    sample_axis = 0 if table.samples_in_rows else 1
    lines = [np.arange(size) for size in table.grid.codes.shape]
    lines[1 - sample_axis] = np.delete(lines[1 - sample_axis], places[1 - sample_axis])
    if columns is not None:
        samples = places[sample_axis]
        lines[sample_axis][samples[: len(columns)]] = samples[columns]
        lines[sample_axis] = np.delete(lines[sample_axis], samples[len(columns) :])
    style = dict(table.grid.style)
    if "sheets" in style:
        names, counts = zip(*style["sheets"], strict=True)
        kept = np.bincount(np.searchsorted(np.cumsum(counts), lines[0], "right"), minlength=len(names))
        style["sheets"] = list(zip(names, kept.tolist(), strict=True))
    return Grid(table.grid.codes[np.ix_(*lines)], table.grid.words, style)
