"""Whether the samples of a table are its rows or its columns."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.grid import Grid
from hapweave.formats.table_codes import NO_CALL, parse_call
from hapweave.formats.table_layout import ALLELE_HEADINGS, GLIMPSE, Axis, Body, spread
from hapweave.formats.table_options import TableLayout
from hapweave.formats.table_order import MARKER_HEADINGS, places_in_names
from hapweave.formats.text import CONTIG_HEADINGS, POSITION_HEADINGS, SAMPLE_HEADINGS
from hapweave.support.errors import UsageError

_MARKER_NAME = re.compile(r"(rs|ss|snp|marker|mrk|locus|loc|ax|affx)[-_. ]?\d+", re.IGNORECASE)
_SAMPLE_NAME = re.compile(r"(sample|line|ind|indiv|individual|ril|taxon|acc|plant)[-_. ]?\d+", re.IGNORECASE)


def samples_in_rows(path: Path, grid: Grid, body: Body, layout: TableLayout, mapped: set[str]) -> bool:
    """Decide by the firmest sign there is; `mapped` holds the marker names of the user's map."""
    if layout.samples_in:
        return layout.samples_in == "rows"

    def signs(axis: Axis, codes: NDArray) -> list[float]:
        """How much an axis looks like markers, by each sign."""
        names = axis.names(MARKER_HEADINGS | SAMPLE_HEADINGS) or []
        some = names[:: len(names) // GLIMPSE + 1]
        titles = {name for name, _ in axis.labels}
        return [
            2 * len(mapped.intersection(names)) > min(len(names), len(mapped)),
            bool(titles & (CONTIG_HEADINGS | POSITION_HEADINGS | ALLELE_HEADINGS)),
            body.family == "letters" and _has_two_alleles_a_line(codes, body.texts),
            bool(titles & MARKER_HEADINGS) - bool(titles & SAMPLE_HEADINGS),
            places_in_names(names) is not None,
            _mostly(_MARKER_NAME, some) - _mostly(_SAMPLE_NAME, some),
        ]

    glimpse = grid.codes[np.ix_(spread(body.rows.indexes), spread(body.columns.indexes))]
    for of_rows, of_columns in zip(signs(body.rows, glimpse), signs(body.columns, glimpse.T), strict=True):
        if of_rows != of_columns:
            return of_columns > of_rows
    raise UsageError(
        f"{path}: nothing shows whether its {len(body.rows.indexes):,} rows or its "
        f"{len(body.columns.indexes):,} columns are the samples. Say so with --samples-in rows or "
        "--samples-in columns."
    )


def _mostly(pattern: re.Pattern[str], names: list[str]) -> int:
    return int(2 * sum(bool(pattern.match(name)) for name in names) > len(names))


def _has_two_alleles_a_line(codes: NDArray, texts: list[str]) -> bool:
    """A marker has two letters, and a sample all four."""
    letters = {
        code: set(parse_call(texts[code], "letters") or NO_CALL) & set("ACGT") for code in np.unique(codes)
    }
    counts = [len(set().union(*(letters[code] for code in set(line)))) for line in codes.tolist()]
    return bool(np.mean(np.array(counts) <= 2) > 0.8)
