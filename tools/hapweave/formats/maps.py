"""Genetic maps in the layouts of SHAPEIT, IMPUTE, PLINK, Eagle, HapMap and Minimac."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.text import (
    CONTIG_HEADINGS,
    POSITION_HEADINGS,
    contig_name,
    find_column,
    heading,
    read_rows,
    whole_number,
    with_row_names,
)
from hapweave.genome.contigs import spellings_of
from hapweave.support.errors import DataError

ANY_CONTIG = ""
_DISTANCE_HEADINGS = frozenset(
    [
        "cm",
        "geneticmapcm",
        "mapcm",
        "gposition",
        "gpos",
        "geneticposition",
        "poscm",
        "positioncm",
        "centimorgans",
    ]
)
_LAYOUTS = "'pos chr cM' (SHAPEIT), 'chr id cM pos' (PLINK) or 'chr pos rate cM' (Eagle)"


@dataclass(frozen=True)
class GeneticMap:
    points: dict[str, tuple[NDArray[np.int64], NDArray[np.float64]]]  # rising positions and their cM

    def centimorgans(self, contig: str, pos: NDArray[np.integer]) -> NDArray[np.float64] | None:
        """Interpolated, and continued at the map's mean rate past its ends. None if the contig has no map."""
        names = spellings_of(contig, self.points) or [ANY_CONTIG]
        if names[0] not in self.points:
            return None
        known, distance = self.points[names[0]]
        rate = (distance[-1] - distance[0]) / (known[-1] - known[0])
        return np.interp(pos, known, distance) + rate * (pos - np.clip(pos, known[0], known[-1]))


class _Columns(NamedTuple):
    contig: int | None
    pos: int
    distance: int


def read_maps(paths: Path | Sequence[Path]) -> GeneticMap:
    paths = [paths] if isinstance(paths, Path) else paths
    points = {}
    for path in paths:
        for contig, rows in _read_map(path).items():
            if contig == ANY_CONTIG:
                contig = _contig_in_name(path, len(paths) > 1)
            if contig in points:
                raise DataError(f"{path}: contig {contig} is in another map as well. Give one map a contig.")
            table = np.array(sorted(rows))
            falls = np.flatnonzero(np.diff(table[:, 1]) < -1e-6)
            if len(falls):
                raise DataError(
                    f"{path}, line {int(table[falls[0] + 1, 2]):,}: the genetic position falls while the "
                    "physical one rises. A map needs cumulative cM in the order of the genome: remove the "
                    "markers that disagree."
                )
            if table[-1, 0] > table[0, 0] and table[-1, 1] > table[0, 1]:
                points[contig] = table[:, 0].astype(np.int64), np.maximum.accumulate(table[:, 1])
    if paths and not points:
        raise DataError(f"{paths[0]} holds no genetic distances. Give a map as {_LAYOUTS}, or none.")
    return GeneticMap(points)


def _contig_in_name(path: Path, needed: bool) -> str:
    """IMPUTE's maps have no contig column."""
    match = re.search(r"chr(\d+|X|Y)(?![a-z\d])", path.name, re.IGNORECASE)
    if not match and needed:
        raise DataError(f"{path} names no contig, in a column or in its file name. Give maps as {_LAYOUTS}.")
    return match[1] if match else ANY_CONTIG


def _read_map(path: Path) -> dict[str, list[tuple[int, float, int]]]:
    rows = list(read_rows(path))
    start = next((n for n, (_, cells) in enumerate(rows) if _is_data(cells)), len(rows))
    below = [cells for _, cells in rows[start : start + 50]]
    named = [titled for _, cells in rows[:start] if (titled := _named_columns(with_row_names(cells, below)))]
    data = [(number, cells) for number, cells in rows[start:] if not cells[0].startswith("#")]
    if not data:
        raise DataError(f"{path} is not a genetic map. Give one as {_LAYOUTS}.")
    columns = named[-1] if named else _guess_columns(path, [cells for _, cells in data])
    found = defaultdict(list)
    for number, cells in data:
        try:
            pos, distance = whole_number(cells[columns.pos]), float(cells[columns.distance].replace(",", "."))
            contig = ANY_CONTIG if columns.contig is None else contig_name(cells[columns.contig])
        except (ValueError, IndexError):
            pos = None
        if pos is not None and abs(distance) < 1e9:
            found[contig].append((pos, distance, number))
        elif not _named_columns(cells):  # joined files repeat their header
            raise DataError(
                f"{path}, line {number:,}: {' '.join(cells)[:60]!r} lacks a position in column "
                f"{columns.pos + 1} or cM in column {columns.distance + 1}. Repair or remove the line."
            )
    return found


def _is_data(cells: list[str]) -> bool:
    numbers = sum(bool(re.fullmatch(r"[-+]?\d[\d.,' ]*(e[-+]?\d+)?", cell, re.IGNORECASE)) for cell in cells)
    return not cells[0].startswith("#") and numbers >= max(2, len(cells) // 3)


def _named_columns(cells: list[str]) -> _Columns | None:
    pos = find_column(cells, POSITION_HEADINGS | {"pposition"})
    distance = find_column(cells, _DISTANCE_HEADINGS)
    if distance is None:
        distance = next((n for n, cell in enumerate(cells) if heading(cell).startswith("geneticmap")), None)
    if pos is None or distance is None:
        return None
    return _Columns(find_column(cells, CONTIG_HEADINGS), pos, distance)


def _guess_columns(path: Path, rows: list[list[str]]) -> _Columns:
    """Without a header, the layout whose positions are whole numbers that vary, and exceed its cM."""
    layouts = {
        3: [_Columns(1, 0, 2), _Columns(0, 1, 2)],
        4: [_Columns(0, 3, 2), _Columns(0, 1, 3)],
        6: [_Columns(0, 3, 2)],
    }.get(len(rows[0]), [])
    sample = [cells for cells in rows[:: len(rows) // 200 + 1] if len(cells) == len(rows[0])]

    def spread(column: int) -> int:
        values = [value for cells in sample if (value := whole_number(cells[column])) is not None]
        return max(values) - min(values) if 2 * len(values) > len(sample) else -1

    best = max(layouts, key=lambda columns: spread(columns.pos), default=None)
    if best is None or spread(best.pos) < 0:
        raise DataError(f"{path}: the columns of this genetic map are not known. Give it as {_LAYOUTS}.")
    if best == _Columns(1, 0, 2) and any(
        whole_number(cells[1]) is None and "." in cells[1] for cells in sample
    ):
        return _Columns(None, 0, 2)  # IMPUTE's position, rate, cM
    return best
