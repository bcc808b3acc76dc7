"""Lists of sites, of samples and of their sexes."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.detect import detect_format, open_file
from hapweave.formats.text import (
    CONTIG_HEADINGS,
    POSITION_HEADINGS,
    SAMPLE_HEADINGS,
    contig_name,
    find_column,
    heading,
    read_rows,
    whole_number,
    with_row_names,
)
from hapweave.formats.vcf_reader import read_header_text
from hapweave.genome.contigs import spellings_of
from hapweave.support.errors import DataError

log = logging.getLogger("hapweave")

Stretch = tuple[str, int, int]
_SITE_LAYOUTS = "a VCF, a BCF, a PLINK .bim, a BED file, or a table of contig and position"
_PLACE = re.compile(r"(.+?)[:_](\d[\d,]{0,17})(?:-(\d[\d,]{0,17})|[:_][A-Za-z]+[:_/>][A-Za-z,]+)?")
_START_HEADINGS = frozenset(["start", "chromstart"])
_UNPLACED = frozenset(["", ".", "-", "---", "NA", "N/A", "#N/A"])
_SEXES = {
    **dict.fromkeys(["1", "1.0", "m", "male", "man", "xy"], 1),
    **dict.fromkeys(["2", "2.0", "f", "female", "woman", "xx"], 2),
    **dict.fromkeys(["0", "0.0", "-9", "", ".", "-", "?", "u", "na", "n/a", "nan", "unknown"], 0),
}
_NAME_HEADINGS = SAMPLE_HEADINGS | {"id", "name"}
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class SiteList:
    """For each contig, [first or last position, stretch], with neither row ever falling."""

    stretches: dict[str, NDArray[np.int64]]

    def mask(self, contig: str, pos: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which positions are listed, however the list spells the contig."""
        listed = np.zeros(np.shape(pos), bool)
        for name in spellings_of(contig, self.stretches):
            first, last = self.stretches[name]
            before = np.searchsorted(first, pos, "right") - 1
            listed |= (before >= 0) & (pos <= last[before])
        return listed


def read_site_list(path: Path) -> SiteList:
    """The sites of a genotype file, a .bim, .pvar or .map, a BED file or a table, in any order."""
    kind = detect_format(path)
    if kind == "vcf" and b"\tQUAL\tFILTER\tINFO" not in read_header_text(path).rsplit(b"\n", 1)[-1]:
        kind = "table"  # a .pvar
    parts: dict[str, list] = defaultdict(list)
    if kind == "table":
        for contig, first, last in _listed_stretches(path):
            parts[contig_name(contig)].append((first, last))
        found = {contig: np.array(pairs, np.int64).T for contig, pairs in parts.items()}
    else:
        for run in open_file(path).runs(None, 1):
            parts[run.contig].append(run.pos)
        found = {contig: np.tile(np.concatenate(pieces), (2, 1)) for contig, pieces in parts.items()}
    if not found:
        raise DataError(f"{path} lists no site. Give {_SITE_LAYOUTS}.")
    return SiteList(
        {c: np.maximum.accumulate(b.take(np.argsort(b[0]), axis=1), axis=1) for c, b in found.items()}
    )


def _listed_stretches(path: Path) -> list[Stretch]:
    rows = [(line, cells) for line, cells in read_rows(path) if cells[0] not in ("track", "browser")]
    data = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
    columns, header_line = _named_site_columns(rows)
    data = [(line, cells) for line, cells in data if line > header_line]
    some = [cells for _, cells in data[len(data) // 3 :: len(data) // 100 + 1]]
    parse = _site_parser(path, some, columns) if some else None
    stretches, unread, unplaced = [], [], 0
    for line, cells in data if parse else []:
        stretch = parse(cells) if parse else None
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
        f"{path}, line {line:,}: {' '.join(cells)[:60]!r} is not a contig with a whole position. Repair or remove "
        "the line."
    )


def _named_site_columns(rows: list[tuple[int, list[str]]]) -> tuple[tuple[int, ...], int]:
    """The columns of the contig and of the position, or of a start and an end, and the header's line."""
    rows = [row for row in rows if not row[1][0].startswith("##")]
    for nth, (line, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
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
) -> Callable[[list[str]], Stretch | None]:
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
                f"{path} gives no positions, as in {' '.join(some[0])[:40]!r}. Give {_SITE_LAYOUTS}."
            )
    is_bed = len(columns) == 3 and is_interval(*columns[1:])

    def parse(cells: list[str]) -> Stretch | None:
        try:
            contig, first = cells[columns[0]], whole_number(cells[columns[1]])
            last = whole_number(cells[columns[2]]) if is_bed else first
        except IndexError:
            return None
        return None if first is None or last is None else (contig, first + is_bed, last)

    return parse


def _parse_place(cells: list[str]) -> Stretch | None:
    match = _PLACE.fullmatch(cells[0])
    if not match:
        return None
    return match[1], int(match[2].replace(",", "")), int((match[3] or match[2]).replace(",", ""))


def _sample_rows(path: Path) -> list[tuple[int, list[str]]]:
    return [
        row
        for row in read_rows(path)
        if not row[1][0].startswith("#") or heading(row[1][0]) in ("fid", "iid", "sample")
    ]


def _name_column(cells: list[str]) -> int | None:
    column = find_column(cells, frozenset(["iid"]))
    return find_column(cells, _NAME_HEADINGS) if column is None else column


def read_sample_list(path: Path, known: Collection[str] = ()) -> list[str]:
    """Names, one a line or in a column of a table or a .fam. The `known` names show which column it is."""
    known = set(known)
    rows = [cells for _, cells in _sample_rows(path)]
    column = 0
    for nth, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        if known.intersection([*cells, " ".join(cells)]):
            break
        if (named := _name_column(cells)) is not None:
            column, rows = named, rows[nth + 1 :]
            break
    if len(rows) == 1 and len(rows[0]) > 1 and known.issuperset(rows[0]):
        return list(dict.fromkeys(rows[0]))
    width = min(max(map(len, rows), default=1), 8)
    readings = [
        [cells[n] if n < len(cells) else " ".join(cells) for cells in rows] for n in (column, *range(width))
    ]
    readings += [
        [mark.join(cells[:stop]) for cells in rows]
        for mark, stop in ((" ", None), (", ", None), (",", None), ("_", 2))
    ]
    best = max(readings, key=lambda names: len(known.intersection(names)))
    return list(dict.fromkeys(best))


def read_sex(path: Path) -> dict[str, int]:
    """1 for male, 2 for female and 0 for unknown, from a table of name and sex, a .fam or a .psam."""
    rows = _sample_rows(path)
    name = sex = family = None
    for nth, (_, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        cells = with_row_names(cells, [below for _, below in rows[nth + 1 : nth + 50]])
        sex = find_column(cells, frozenset(["sex", "gender", "sexcode", "ploidy"]))
        if sex is not None and len(cells) > 1:
            name, family, rows = (
                _name_column(cells) or int(not cells[0] and sex > 1),
                find_column(cells, frozenset(["fid"])),
                rows[nth + 1 :],
            )
            break
    if name is None or sex is None:
        width = len(rows[len(rows) // 2][1]) if rows else 0
        if width < 2:
            raise DataError(
                f"{path} does not give sexes. Give a line of name and sex (M or F, 1 or 2) a sample."
            )
        name, sex, family = (0, 1, None) if width == 2 else (1, 4 if width > 4 else width - 1, 0)
        if (
            width > 2
            and all(cells[1].lower() in _SEXES for _, cells in rows if len(cells) > 1)
            and len({c[1] for _, c in rows if len(c) > 1}) < len(rows)
        ):
            name, sex, family = 0, 1, None
    sexes: dict[str, int] = {}
    clashes = set()
    for line, cells in rows:
        text = cells[sex] if sex < len(cells) else ""
        code = _SEXES.get(text.lower())
        if code is None or name >= len(cells) or not cells[name]:
            raise DataError(
                f"{path}, line {line:,}: {' '.join(cells)[:60]!r} is not a name with a sex. Write M or F, 1 or 2, or 0 for unknown."
            )
        own = cells[name] if family is None else f"{cells[family]}_{cells[name]}"  # PLINK's VCF joins the two
        if sexes.setdefault(own, code) != code:
            raise DataError(
                f"{path}, line {line:,}: the sample {own!r} has been given another sex above. Keep one."
            )
        if sexes.setdefault(cells[name], code) != code:
            clashes.add(cells[name])
    return {sample: code for sample, code in sexes.items() if sample not in clashes}
