"""Where a table's markers lie in the genome: from a map, from its own columns or from their names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.text import (
    CONTIG_HEADINGS,
    POSITION_HEADINGS,
    contig_name,
    find_column,
    read_rows,
    whole_number,
    with_row_names,
)
from hapweave.support.errors import DataError

UNPLACED = "unplaced"  # the contig of markers without a place, which keep the file's order
MARKER_HEADINGS = frozenset(
    [
        "rs",
        "rsid",
        "marker",
        "markers",
        "markerid",
        "markername",
        "snp",
        "snps",
        "snpid",
        "snpname",
        "locus",
        "variant",
        "variantid",
        "probesetid",
    ]
)
DISTANCE_HEADINGS = frozenset(["cm", "mb", "mbp", "poscm", "posmb", "positioncm", "positionmb"])
_PLACE_IN_NAME = re.compile(r"(.+?)[_:.-](\d{1,12})(?:[_:][ACGT]+(?:[_:/][ACGT]+)?)?")
_ALLELES_IN_NAME = re.compile(r"\d[_:]([ACGT])[_:/]([ACGT])$")
_DECIMAL = re.compile(r"\d{1,9}([.,]\d*)?([eE][-+]?\d\d?)?")
_FRACTION_SCALE = 1_000_000  # positions with fractions are Mb or cM


class Places(NamedTuple):
    contigs: list[str]
    pos: NDArray[np.int64]


def places_of(contigs: Sequence[str], positions: Sequence[str]) -> Places:
    """Markers without a contig or a position are unplaced."""
    numbers: list[int | None] = [whole_number(text) for text in positions]
    if any(
        number is None and _DECIMAL.fullmatch(text) for number, text in zip(numbers, positions, strict=True)
    ):
        numbers = [
            round(min(float(text.replace(",", ".")), 1e9) * _FRACTION_SCALE)
            if _DECIMAL.fullmatch(text)
            else None
            for text in positions
        ]
    placed = [
        n is not None and contig not in ("", "NA", ".") for n, contig in zip(numbers, contigs, strict=True)
    ]
    return Places(
        [contig_name(contig) if known else UNPLACED for contig, known in zip(contigs, placed, strict=True)],
        np.array([numbers[row] if known else row + 1 for row, known in enumerate(placed)], np.int64),
    )


def places_in_names(names: Sequence[str]) -> Places | None:
    """From names such as S1_353629 or chr2:1045:A:G, unless the numbers merely count the names."""
    matches = [_PLACE_IN_NAME.fullmatch(name) for name in names]
    found = [match for match in matches if match]
    if len(found) < max(2, 0.8 * len(names)):
        return None
    groups = len({match[1] for match in found})
    steps = np.diff(sorted({(int(match[2])) for match in found}))
    if groups > max(1, len(found) / 2) or not len(steps) or steps.mean() < 8:
        return None
    return places_of(
        [re.sub(r"^S(?=\d+$)", "", match[1]) if match else "" for match in matches],  # TASSEL's S for site
        [match[2] if match else "" for match in matches],
    )


def alleles_in_name(name: str) -> list[str]:
    match = _ALLELES_IN_NAME.search(name)
    return list(match.groups()) if match else []


def read_marker_map(path: Path) -> dict[str, tuple[str, str]]:
    """Each marker's contig and position, from `marker chr pos` or a PLINK .map or .bim."""
    rows = [cells for _, cells in read_rows(path) if len(cells) >= 3]
    columns = None
    for nth, cells in enumerate(rows[:20]):
        cells = with_row_names(cells, rows[nth + 1 : nth + 50])
        contig, pos = find_column(cells, CONTIG_HEADINGS), find_column(cells, POSITION_HEADINGS)
        pos = find_column(cells, DISTANCE_HEADINGS) if pos is None else pos
        if contig is not None and pos is not None:
            name = find_column(cells, MARKER_HEADINGS | {"id", "name"})
            name = min({0, 1, 2} - {contig, pos}) if name is None else name
            columns, rows = (name, contig, pos), rows[nth + 1 :]
            break
    if columns is None and rows:
        columns = (1, 0, 3) if len(rows[-1]) in (4, 6) else (0, 1, 2)
        if columns[2] == 3 and all(cells[3:4] == ["0"] for cells in rows):
            columns = (1, 0, 2)
        if len({cells[columns[0]] for cells in rows}) < len({cells[columns[1]] for cells in rows}):
            columns = (columns[1], columns[0], columns[2])
    places: dict[str, tuple[str, str]] = {}
    for cells in rows:
        if columns and len(cells) > max(columns):
            marker, *place = (cells[column] for column in columns)
            if places.setdefault(marker, (place[0], place[1])) != tuple(place) and marker != ".":
                raise DataError(f"{path} gives two places for the marker {marker!r}. Keep one.")
    if not places:
        raise DataError(f"{path} is not a map of markers. Give the columns marker, chr and pos.")
    return places
