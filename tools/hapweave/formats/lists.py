"""Lists of sites, of samples and of their sexes."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.detect import detect_format, open_file
from hapweave.formats.site_list import SITE_LAYOUTS, listed_stretches
from hapweave.formats.text import (
    MOST_TITLE_ROWS,
    SAMPLE_HEADINGS,
    contig_name,
    find_column,
    heading,
    read_rows,
    with_row_names,
)
from hapweave.formats.vcf_reader import read_header_text
from hapweave.genome.contigs import spellings_of
from hapweave.support.errors import DataError

_SEXES = {
    **dict.fromkeys(["1", "1.0", "m", "male", "man", "xy"], 1),
    **dict.fromkeys(["2", "2.0", "f", "female", "woman", "xx"], 2),
    **dict.fromkeys(["0", "0.0", "-9", "", ".", "-", "?", "u", "na", "n/a", "nan", "unknown"], 0),
}
_NAME_HEADINGS = SAMPLE_HEADINGS | {"id", "name"}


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
        for contig, first, last in listed_stretches(path):
            parts[contig_name(contig)].append((first, last))
        found = {contig: np.array(pairs, np.int64).T for contig, pairs in parts.items()}
    else:
        for run in open_file(path).runs(None, 1):
            parts[run.contig].append(run.pos)
        found = {contig: np.tile(np.concatenate(pieces), (2, 1)) for contig, pieces in parts.items()}
    if not found:
        raise DataError(f"{path} lists no site. Give {SITE_LAYOUTS}.")
    return SiteList(
        {c: np.maximum.accumulate(b.take(np.argsort(b[0]), axis=1), axis=1) for c, b in found.items()}
    )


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
    for nth, cells in enumerate(rows[:MOST_TITLE_ROWS]):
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
    for nth, (_, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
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
                f"{path}, line {line:,}: {' '.join(cells)[:60]!r} is not a name with a sex. Write M or F, 1 "
                "or 2, or 0 for unknown."
            )
        own = cells[name] if family is None else f"{cells[family]}_{cells[name]}"  # PLINK's VCF joins the two
        if sexes.setdefault(own, code) != code:
            raise DataError(
                f"{path}, line {line:,}: the sample {own!r} has been given another sex above. Keep one."
            )
        if sexes.setdefault(cells[name], code) != code:
            clashes.add(cells[name])
    return {sample: code for sample, code in sexes.items() if sample not in clashes}
