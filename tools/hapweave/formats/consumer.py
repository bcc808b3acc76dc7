"""One person's raw data from 23andMe or AncestryDNA, and the like layouts of MyHeritage and FamilyTreeDNA."""

import re
from pathlib import Path

import numpy as np

from hapweave.formats.source import ListedFile, Request, Rows, calls_only
from hapweave.formats.text import (
    CONTIG_HEADINGS,
    POSITION_HEADINGS,
    contig_name,
    find_column,
    heading,
    read_rows,
    whole_number,
)
from hapweave.genome.calls import ABSENT, MISSING, CallBlock
from hapweave.genome.sites import Sites
from hapweave.support.errors import DataError

_BARE_ROW = re.compile(
    r'"?(rs|i)\d+"?[\s,;]+"?\w{1,5}"?[\s,;]+"?\d+"?[\s,;]+"?[-ACGTDI0]{1,2}"?(\s+[ACGTDI0])?', re.I
)
_CALL = re.compile(r"[-0.NACGTDI]{1,2}")
_CONTIGS = {"23": "X", "24": "Y", "25": "X", "XY": "X", "26": "MT"}  # these files are always human


def _named_columns(cells: list[str]) -> list[int] | None:
    """Where a header has the marker, the contig, the position and the call's one or two parts."""
    names = [heading(cell) for cell in cells]
    place = [find_column(cells, found) for found in (frozenset(["rsid"]), CONTIG_HEADINGS, POSITION_HEADINGS)]
    call = [nth for nth, name in enumerate(names) if name in ("genotype", "result", "allele1", "allele2")]
    found = [column for column in place if column is not None] + call
    return found if call and None not in place and len(cells) <= len(found) + 1 else None


def is_consumer_text(head: str) -> bool:
    lines = [line.strip() for line in head.splitlines()[:200] if line.strip()]
    if any(_named_columns(re.findall(r"\w+", line[:200])) for line in lines):
        return True
    rows = [line for line in lines if not line.startswith("#")][:20]
    return len(rows) > 1 and all(_BARE_ROW.fullmatch(row) for row in rows[:-1])


class ConsumerFile(ListedFile):
    """The file names no REF: a site's first letter stands in, and a homozygote has no ALT."""

    def __init__(self, path: Path) -> None:
        stem = re.sub(r"(\.(txt|csv|tsv|dat|gz|zip))+$", "", path.name, flags=re.IGNORECASE)
        super().__init__(path, "consumer", [re.sub(r"\s", "_", stem) or "sample"])
        ids: list[str] = []
        contigs, positions, calls = [], [], []
        numbers: dict[str, int] = {}
        columns = None
        for line, row in read_rows(path):
            cells = [row[column] for column in columns if column < len(row)] if columns else row
            pos = whole_number(cells[2]) if len(cells) > 2 else None
            if pos is None and (named := _named_columns(row)):
                columns = named
                continue
            if row[0].startswith("#") or (pos is None and not ids and not columns):
                continue
            call = "".join(cells[3:]).upper().replace("/", "")
            if (
                pos is None
                or not cells[1]
                or (columns and len(cells) < len(columns))
                or (call not in numbers and not _CALL.fullmatch(call))
            ):
                raise DataError(
                    f"{path}, line {line:,}: {' '.join(cells)[:60]!r} is not a marker, a chromosome, a "
                    "position and a genotype. Repair the line, or download the file again."
                )
            ids.append(cells[0])
            contigs.append(cells[1])
            positions.append(pos)
            calls.append(numbers.setdefault(call, len(numbers)))
        if not ids:
            raise DataError(f"{path} has a header but no genotypes. Download the file again.")
        self._ids, self._calls = np.array(ids, object), np.array(calls)
        refs, alts, alleles = zip(*map(_decode, numbers), strict=True)
        self._ref, self._alt, self._alleles = (
            np.array(refs, object),
            np.array(alts, object),
            np.array(alleles, np.int8),
        )
        names = {name: _CONTIGS.get(contig_name(name), contig_name(name)) for name in set(contigs)}
        self._list_sites([names[name] for name in contigs], np.array(positions, np.int64))
        self.sex = np.array([self._guess_sex()], np.int8)

    def _guess_sex(self) -> int:
        """A male has next to no heterozygous calls on X; some vendors write his calls twice."""
        alleles = self._alleles[self._calls[self._rows.get("X", [])]]
        called = alleles[alleles[:, 0] >= 0]
        if len(called) and np.mean(called[:, 1] == ABSENT) > 0.5:
            return 1
        if len(called) < 2000:
            return 0
        mixed = np.mean(called[:, 1] == 1)
        return 1 if mixed < 0.03 else 2 if mixed > 0.08 else 0

    def _read(self, contig: str, rows: Rows, request: Request) -> CallBlock:
        calls = self._calls[rows]
        ends = np.zeros(len(rows), np.int64)
        sites = Sites(contig, self._pos[rows], self._ref[calls], self._alt[calls], self._ids[rows], ends)
        return calls_only(sites, (self._alleles[calls, None], np.zeros((len(rows), 1), bool)), request)


def _decode(call: str) -> tuple[str, str, list[int]]:
    letters = [letter for letter in dict.fromkeys(call) if letter in "ACGTDI"]
    alleles = [letters.index(letter) if letter in letters else MISSING for letter in call]
    return (letters or ["N"])[0], "".join(letters[1:]) or ".", [*alleles, ABSENT][:2]
