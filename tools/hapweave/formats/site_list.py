"""Sites in text: a BED file, a PLINK .bim, .map or .pvar, or a table of contig and position."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from hapweave.formats.source import Span
from hapweave.formats.text import (
    CONTIG_HEADINGS,
    MOST_TITLE_ROWS,
    POSITION_HEADINGS,
    find_column,
    read_rows,
    whole_number,
    with_row_names,
)
from hapweave.support.errors import DataError

log = logging.getLogger("hapweave")

SITE_LAYOUTS = "a VCF, a BCF, a PLINK .bim, a BED file, or a table of contig and position"
_PLACE = re.compile(r"(.+?)[:_](\d[\d,]{0,17})(?:-(\d[\d,]{0,17})|[:_][A-Za-z]+[:_/>][A-Za-z,]+)?")
_START_HEADINGS = frozenset(["start", "chromstart"])
_UNPLACED = frozenset(["", ".", "-", "---", "NA", "N/A", "#N/A"])


def listed_stretches(path: Path) -> list[Span]:
    rows = [(line, cells) for line, cells in read_rows(path) if cells[0] not in ("track", "browser")]
    data = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
    columns, header_line = _named_site_columns(rows)
    data = [(line, cells) for line, cells in data if line > header_line]
    some = [cells for _, cells in data[len(data) // 3 :: len(data) // 100 + 1]]
    if not some:
        return []
    parse = _site_parser(path, some, columns)
    stretches: list[Span] = []
    unread: list[tuple[int, list[str]]] = []  # a title before the sites, or a note after them
    unplaced = 0
    for line, cells in data:
        stretch = parse(cells)
        if stretch:
            if unread and stretches:
                raise _not_a_site(path, *unread[0])
            stretches.append(stretch)
            unread = []
        elif _UNPLACED.intersection(cells) or (columns and len(cells) <= max(columns[:2]) and stretches):
            unplaced += 1
        elif find_column(cells, CONTIG_HEADINGS) is None:  # joined files repeat their header
            unread.append((line, cells))
            if (
                not stretches
                and len(cells) == len(some[0])
                and re.fullmatch(r"(?i)(chr)?(\d+|X|Y)", cells[0])
            ):
                raise _not_a_site(path, line, cells)
    if stretches and unread and unread[0][1][0] == stretches[-1][0]:
        raise _not_a_site(path, *unread[0])
    if stretches and (unplaced or unread):
        log.warning("%s: %s line(s) give no position and are left out.", path, f"{unplaced + len(unread):,}")
    return stretches


def _not_a_site(path: Path, line: int, cells: list[str]) -> DataError:
    return DataError(
        f"{path}, line {line:,}: {' '.join(cells)[:60]!r} is not a contig with a whole position. Repair or "
        "remove the line."
    )


def _named_site_columns(rows: list[tuple[int, list[str]]]) -> tuple[tuple[int, ...], int]:
    """The columns of the contig and of the position, or of a start and an end, and the header's line."""
    rows = [row for row in rows if not row[1][0].startswith("##")]
    for nth, (line, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
        cells = with_row_names(cells, [below for _, below in rows[nth + 1 : nth + 50]])
        contig, pos = find_column(cells, CONTIG_HEADINGS), find_column(cells, POSITION_HEADINGS)
        start, end = (
            find_column(cells, _START_HEADINGS),
            find_column(cells, frozenset(["end", "chromend", "stop"])),
        )
        if contig is not None and (pos is not None or start is not None):
            columns = [contig, pos] if pos is not None else [contig, start, end]
            return tuple(column for column in columns if column is not None), line
    return (), 0


def _site_parser(
    path: Path, some: list[list[str]], columns: tuple[int, ...]
) -> Callable[[list[str]], Span | None]:
    """Work out from some rows how to read them all."""

    def numbers(column: int) -> list[int]:
        """The column, if it mostly holds whole numbers."""
        found = [
            n for cells in some if column < len(cells) and (n := whole_number(cells[column])) is not None
        ]
        return found if 2 * len(found) > len(some) else []

    def is_interval(start: int, end: int) -> bool:
        pairs = [(whole_number(cells[start]), whole_number(cells[end])) for cells in some if end < len(cells)]
        return 2 * sum(a is not None and b is not None and a < b for a, b in pairs) > len(some)

    def variety(column: int) -> int:
        return len({cells[column] for cells in some if column < len(cells)})

    width = max(map(len, some))
    if not columns:
        is_bim = width in (4, 6) and numbers(3) and not (is_interval(1, 2) or numbers(1) == numbers(2) != [])
        if is_bim and all(re.fullmatch(r"[-\d.,eE+]+", cells[2]) for cells in some if len(cells) > 3):
            columns = (0, 3)
        elif (numbers(2) and len(some) > 2 and variety(1) < variety(0)) or (
            numbers(2) and some[0][0].startswith("rs")
        ):
            columns = (1, 2)  # after a marker's name
        elif numbers(1):
            columns = (1, 0) if numbers(0) and variety(1) < variety(0) else (0, 1, 2)
        elif numbers(2):
            columns = (0, 2)
        elif 2 * sum(bool(_PLACE.fullmatch(cells[0])) for cells in some) > len(some):
            return _parse_place
        else:
            raise DataError(
                f"{path} gives no positions, as in {' '.join(some[0])[:40]!r}. Give {SITE_LAYOUTS}."
            )
    is_bed = len(columns) == 3 and is_interval(*columns[1:])

    def parse(cells: list[str]) -> Span | None:
        try:
            contig, first = cells[columns[0]], whole_number(cells[columns[1]])
            last = whole_number(cells[columns[2]]) if is_bed else first
        except IndexError:
            return None
        return None if first is None or last is None else (contig, first + is_bed, last)

    return parse


def _parse_place(cells: list[str]) -> Span | None:
    match = _PLACE.fullmatch(cells[0])
    if not match:
        return None
    return match[1], int(match[2].replace(",", "")), int((match[3] or match[2]).replace(",", ""))
