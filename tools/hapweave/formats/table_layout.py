"""Finding the calls in a grid, and the labels beside them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.grid import NO_CELL, Grid, cell_text
from hapweave.formats.source import Rows
from hapweave.formats.table_codes import guess_family, is_missing, looks_like_call
from hapweave.formats.table_options import TableLayout
from hapweave.formats.table_order import MARKER_HEADINGS
from hapweave.formats.text import CONTIG_HEADINGS, POSITION_HEADINGS, SAMPLE_HEADINGS, heading
from hapweave.support.errors import DataError, UsageError

ALLELE_HEADINGS = frozenset(["alleles", "allele", "snpalleles"])
REF_HEADINGS = frozenset(["ref", "reference", "refallele", "allelea"])
ALT_HEADINGS = frozenset(["alt", "alternate", "altallele", "alleleb"])
_ANNOTATIONS = (
    frozenset(
        [
            "id",
            "name",
            "strand",
            "assembly",
            "center",
            "protlsid",
            "assaylsid",
            "panel",
            "panellsid",
            "qccode",
            "cm",
            "mb",
            "maf",
            "qual",
            "filter",
            "info",
            "format",
            "counted",
            "allele1",
            "allele2",
            "fid",
            "pat",
            "mat",
            "sex",
            "phenotype",
            "family",
            "pop",
            "population",
            "group",
            "callrate",
            "notes",
        ]
    )
    | SAMPLE_HEADINGS
    | MARKER_HEADINGS
    | CONTIG_HEADINGS
    | POSITION_HEADINGS
    | ALLELE_HEADINGS
    | REF_HEADINGS
    | ALT_HEADINGS
)
GLIMPSE = 400  # rows or columns that are enough to judge the others by


@dataclass(frozen=True)
class Axis:
    """The rows of a grid that hold calls, or its columns, and the labels that stand beside them."""

    indexes: Rows
    labels: list[tuple[str, list[str]]]  # each label column's heading, and its text for each index

    def label(self, headings: frozenset[str]) -> list[str] | None:
        return next((texts for name, texts in self.labels if name in headings), None)

    def names(self, headings: frozenset[str]) -> list[str] | None:
        """The labels under one of `headings`, or else the first that tell the lines apart best."""
        places = CONTIG_HEADINGS | POSITION_HEADINGS | ALLELE_HEADINGS | REF_HEADINGS | ALT_HEADINGS
        others = [(name, texts) for name, texts in self.labels if name not in places]
        named = [texts for name, texts in others if name in headings] or [texts for _, texts in others]
        return max(named, key=lambda texts: (len(set(texts)), not "".join(texts).isdecimal()), default=None)


@dataclass(frozen=True)
class Body:
    rows: Axis
    columns: Axis
    family: str  # the coding, with 012 for any dosages unless the user named them
    texts: list[str]  # of each word; the user's missing codes are blank
    first_row: int  # of the sheet


def find_body(path: Path, grid: Grid, layout: TableLayout) -> Body:
    texts = [cell_text(word) for word in grid.words]
    filled = np.array([bool(text) for text in texts], bool)
    sheet = _sheet_rows(path, grid, layout, filled)
    rows = _table_rows(path, grid, sheet, texts, filled)
    header = _header(grid, rows)
    columns = np.flatnonzero(_any_filled(grid.codes, rows[1:], filled) | filled[header])
    calls = ["" if text in layout.missing else text for text in texts]

    def cells(rows: Rows, columns: Rows) -> NDArray:
        codes = grid.codes[np.ix_(rows, columns)]
        codes[rows == top] = header[columns]
        return codes

    top = rows[0]
    lower = rows[len(rows) // 2 :]
    unnamed = columns[[heading(texts[code]) not in _ANNOTATIONS for code in header[columns]]]
    seen, counts = np.unique(cells(spread(lower), spread(unnamed)), return_counts=True)
    family = layout.coding or guess_family(
        [(calls[code], int(n)) for code, n in zip(seen, counts, strict=True)]
    )
    if family is None:
        raise _no_calls(path)
    is_call = np.array([len(text) < 32 and looks_like_call(text, family) for text in calls], bool)
    tells = np.array(
        [not (call and is_missing(text)) for call, text in zip(is_call, calls, strict=True)], bool
    )

    def foreign(codes: NDArray) -> NDArray[np.bool_]:
        """Which rows of `codes` are mostly something other than calls."""
        return 2 * (~is_call[codes]).sum(axis=1) > tells[codes].sum(axis=1)

    def annotated(titles: NDArray, codes: NDArray) -> NDArray[np.bool_]:
        return foreign(codes) | [heading(texts[title]) in _ANNOTATIONS for title in titles]

    is_label_column = annotated(
        header[columns], cells(spread(rows[1:] if len(rows) > 1 else rows), columns).T
    )
    is_label_column[0] |= not filled[header[columns[0]]] and not is_call[header[columns[1:]]].all()
    call_columns, label_columns = _split(columns, is_label_column)
    if not len(call_columns):
        raise _no_calls(path)
    titles = cells(rows, columns[:1])[:, 0]
    has_titles = call_columns[0] > columns[0]
    glimpse = cells(rows, spread(call_columns))
    is_label_row = annotated(titles, glimpse) if has_titles else foreign(glimpse)
    untitled = int(np.argmax(filled[titles[1:]])) if has_titles and len(rows) > 1 else 0
    if untitled and np.count_nonzero(np.diff(glimpse[1])) >= len(set(glimpse[1])):
        untitled = 0  # contigs would each come in one stretch, so this is a line of calls without a name
    is_label_row[0] |= bool(untitled) or (
        not is_call[glimpse[0]].all() and len(set(glimpse[0])) == glimpse.shape[1]
    )
    is_label_row[1 : 1 + untitled] = True  # R/qtl's contig and position
    call_rows, label_rows = _split(rows, is_label_row)
    if not len(call_rows):
        raise _no_calls(path)
    _require_full_rows(path, grid, call_rows, call_columns[-1])

    def labels(names: list[str], codes: NDArray) -> list[tuple[str, list[str]]]:
        return [
            (name, [texts[code] for code in line]) for name, line in zip(names, codes.tolist(), strict=True)
        ]

    column_titles = [heading(texts[code]) if call_rows[0] > top else "" for code in header[label_columns]]
    row_titles = [
        heading(texts[grid.codes[row, columns[0]]]) if has_titles and row > top else "" for row in label_rows
    ]
    row_titles[1 : 1 + min(untitled, 2)] = ["chr", "pos"][:untitled]
    return Body(
        Axis(call_rows, labels(column_titles, cells(call_rows, label_columns).T)),
        Axis(call_columns, labels(row_titles, cells(label_rows, call_columns))),
        family,
        calls,
        int(sheet[0]),
    )


def _no_calls(path: Path) -> DataError:
    return DataError(
        f"{path} holds no genotypes that can be read. Give VCF, BCF, PLINK, HapMap, 23andMe or AncestryDNA "
        "files, or a table of letters, of A/H/B or of 0/1/2 (--coding names which)."
    )


def spread(indexes: Rows) -> Rows:
    return indexes[:: len(indexes) // GLIMPSE + 1]


def _any_filled(codes: NDArray, rows: Rows, filled: NDArray[np.bool_]) -> NDArray[np.bool_]:
    found = np.zeros(codes.shape[1], bool)
    for row in rows:
        found |= filled.take(codes[row])
    return found


def _split(indexes: Rows, is_label: NDArray[np.bool_]) -> tuple[Rows, Rows]:
    """Labels stand before or after the calls. Between calls, an odd line is an error that is found later."""
    inner = np.flatnonzero(~is_label)
    if not len(inner):
        return inner, indexes
    # A label such as a contig number can pass for calls, but then more labels follow at once.
    early = np.flatnonzero(is_label[: min(16, len(indexes) // 2)])
    first = max(inner[0], early[-1] + 1 if len(early) and is_label[: early[-1] + 1].mean() > 0.6 else 0)
    return indexes[first : inner[-1] + 1], np.concatenate([indexes[:first], indexes[inner[-1] + 1 :]])


def _sheet_rows(path: Path, grid: Grid, layout: TableLayout, filled: NDArray[np.bool_]) -> Rows:
    sheets = grid.style.get("sheets", [(layout.sheet, len(grid.codes))])
    stops = np.cumsum([count for _, count in sheets], dtype=int)
    spans = {name: np.arange(stop - count, stop) for (name, count), stop in zip(sheets, stops, strict=True)}
    if layout.sheet in spans:
        return spans[layout.sheet]
    sizes = {name: int(filled[grid.codes[rows]].sum()) for name, rows in spans.items()}
    large = [name for name, size in sizes.items() if size and 2 * size > max(sizes.values())]
    if layout.sheet is None and not large:
        raise _no_calls(path)
    if layout.sheet is not None or len(large) > 1:
        raise UsageError(f"{path} has the sheets {', '.join(map(repr, spans))}. Name one with --sheet.")
    return spans[large[0]]


def _table_rows(path: Path, grid: Grid, sheet: Rows, texts: list[str], filled: NDArray[np.bool_]) -> Rows:
    """The header and the rows below it, without titles, comments, empty rows and footnotes."""
    counts = np.array([np.count_nonzero(filled.take(grid.codes[row])) for row in sheet], int)
    if not counts.any():
        raise _no_calls(path)
    wide = counts > min(counts.max() / 2, max(3, counts.max() / 10))
    first, last = np.flatnonzero(wide)[[0, -1]]
    keep = counts > 0
    keep[:first] = False
    for nth in np.flatnonzero(keep & ~wide):
        row = grid.codes[sheet[nth]]
        text = texts[row[filled[row]][0]]
        is_note = nth > last and (not counts[last:nth].all() or (counts[nth] == 1 and " " in text))
        keep[nth] = not (is_note or text.startswith("#"))
    rows = sheet[keep]
    while len(rows) > 2 and all(texts[grid.codes[row, 0]].startswith("#") for row in rows[:2]):
        rows = rows[1:]
    repeats = [row for row in rows[1:] if grid.codes[row, 0] == grid.codes[rows[0], 0]]
    if len(set(grid.codes[rows[0]].tolist())) > grid.codes.shape[1] / 2 > 4:
        # Joined files repeat their header.
        rows = np.setdiff1d(rows, [row for row in repeats if (grid.codes[row] == grid.codes[rows[0]]).all()])
    return rows


def _length(grid: Grid, row: int) -> int:
    if "sheets" in grid.style or grid.words[grid.codes[row, -1]] != NO_CELL:
        return grid.codes.shape[1]
    return int(np.count_nonzero(grid.codes[row] != grid.codes[row, -1]))


def _header(grid: Grid, rows: Rows) -> NDArray:
    """The first row, moved to the right where R has left out the heading of its row names."""
    header = grid.codes[rows[0]]
    lengths = [_length(grid, row) for row in rows[:3]]
    if len(rows) > 1 and set(lengths[1:]) == {lengths[0] + 1}:
        last_cells = grid.codes[spread(rows[1:]), lengths[0]]
        if any(cell_text(grid.words[code]) for code in last_cells):
            return np.roll(header, 1)
    return header


def _require_full_rows(path: Path, grid: Grid, rows: Rows, last_column: int) -> None:
    if "sheets" not in grid.style and NO_CELL in grid.words:
        short = rows[grid.codes[rows, last_column] == grid.words.index(NO_CELL)]
        if 2 * len(short) > len(rows) > len(short):
            raise DataError(
                f"{path}, line {np.setdiff1d(rows, short)[0] + 1:,} has more cells than most lines. "
                "Put a name in quotes if it holds the separator."
            )
        if len(short):
            raise DataError(
                f"{path}, line {short[0] + 1:,} has {_length(grid, short[0]):,} cells, but other lines have "
                f"{last_column + 1:,}. The file is cut short or malformed: give every line every column."
            )
