"""HapMap, CSV, TSV and Excel tables as genotype files."""

import logging
import re
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.grid import read_grid
from hapweave.formats.source import CALLS_PER_RUN, Calls, ListedFile, Request, Rows, calls_only
from hapweave.formats.table_codes import (
    DOSAGE_CODINGS,
    GAP,
    NO_CALL,
    UNKNOWN,
    Call,
    Spelling,
    guess_dosage_coding,
    parse_call,
    small_number,
)
from hapweave.formats.table_layout import ALLELE_HEADINGS, ALT_HEADINGS, REF_HEADINGS, find_body
from hapweave.formats.table_options import TableLayout
from hapweave.formats.table_order import (
    DISTANCE_HEADINGS,
    MARKER_HEADINGS,
    UNPLACED,
    Places,
    alleles_in_name,
    places_in_names,
    places_of,
    read_marker_map,
)
from hapweave.formats.table_orientation import samples_in_rows
from hapweave.formats.text import CONTIG_HEADINGS, POSITION_HEADINGS, SAMPLE_HEADINGS
from hapweave.genome.calls import MISSING, CallBlock
from hapweave.genome.sites import Sites
from hapweave.support.errors import DataError

log = logging.getLogger("hapweave")

_PLACEHOLDER_ALLELES = "ACGT"  # for codings that do not say what the alleles are
_VCF_ALLELES = {"+": "<INS>", GAP: "<DEL>"}
_DOUBTFUL_CODINGS = {
    "01": "with no 2, 0 and 1 are read as homozygotes. If 1 is a heterozygote, give --coding 012",
    "-101": "-1, 0 and 1 are read as three genotypes. If -1 is a missing call, give --missing-code=-1",
}


class TableFile(ListedFile):
    """The whole table is held in memory, at one to four bytes a cell."""

    def __init__(self, path: Path, layout: TableLayout) -> None:
        self.grid = read_grid(path)
        self._body = body = find_body(path, self.grid, layout)
        mapped = read_marker_map(layout.map) if layout.map else {}
        self.samples_in_rows = samples_in_rows(path, self.grid, body, layout, set(mapped))
        self._samples, self._markers = (body.rows, body.columns)[:: 1 if self.samples_in_rows else -1]
        names = self._samples.names(SAMPLE_HEADINGS) or [""] * len(self._samples.indexes)
        super().__init__(path, "table", _distinct(path, names))
        self.paths += [layout.map] if layout.map else []
        self._ids = self._markers.names(MARKER_HEADINGS) or ["."] * len(self._markers.indexes)
        self._parse_words(layout)
        self._declared = self._declared_alleles()
        self.marker_symbols = [symbols for rows in self._batches() for symbols in self._find_alleles(rows)]
        places, self.order_source = self._places(layout, mapped)
        self._list_sites(*places, contig_key=None if self.order_source == "its columns" else _natural_order)
        titles = [name for name, _ in [*body.rows.labels, *body.columns.labels][:12] if name]
        log.info(
            "%s: %s samples in %s, %s markers coded as %s, in the order of %s%s",
            path,
            f"{len(self.samples):,}",
            "rows" if self.samples_in_rows else "columns",
            f"{len(self._ids):,}",
            self.coding,
            self.order_source,
            f"; read as labels: {', '.join(titles)}" if titles else "",
        )

    def cells(self, markers: Rows) -> NDArray[np.unsignedinteger]:
        """[marker, sample] codes of the grid's words."""
        codes = self.grid.codes.T if self.samples_in_rows else self.grid.codes
        return codes[self._markers.indexes[markers]][:, self._samples.indexes]

    def address(self, marker: int, samples: Rows) -> tuple[Rows, Rows]:
        """The grid's rows and columns of some calls."""
        along, across = self._markers.indexes[marker], self._samples.indexes[samples]
        return (across, along) if self.samples_in_rows else (along, across)

    def _batches(self) -> list[Rows]:
        count = len(self._markers.indexes)
        return np.array_split(np.arange(count), min(count, count * len(self.samples) // CALLS_PER_RUN + 1))

    def _parse_words(self, layout: TableLayout) -> None:
        texts = self._body.texts
        counts = np.zeros(len(texts), np.int64)
        for rows in self._batches():
            counts += np.bincount(self.cells(rows).ravel("K"), minlength=len(texts))
        used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        self.coding = self._body.family
        if self.coding == "012" and not layout.coding:
            self.coding = guess_dosage_coding(texts[code] for code in used)
        calls: dict[int, Call] = {}
        for code in used:
            minus_one_is_missing = self.coding in ("012", "01") and small_number(texts[code]) == -1
            call = NO_CALL if minus_one_is_missing else parse_call(texts[code], self.coding)
            if call is None:
                raise self._unreadable(code)
            calls[code] = call
        if self.coding in _DOUBTFUL_CODINGS and not layout.coding:
            plain = self.coding == "-101" and NO_CALL in calls.values()
            log.log(
                logging.DEBUG if plain else logging.WARNING,
                "%s: %s.",
                self.path,
                _DOUBTFUL_CODINGS[self.coding],
            )
        self._symbols = sorted({UNKNOWN, *(symbol for call in calls.values() for symbol in call)})
        self._word_symbols = np.zeros((len(texts), 2), np.uint8)
        self._word_phased = np.zeros(len(texts), bool)
        for code, call in calls.items():
            self._word_symbols[code] = [self._symbols.index(symbol) for symbol in call]
            self._word_phased[code] = "|" in texts[code]
        whole = [code for code, call in calls.items() if not {UNKNOWN, GAP} & set(call)] or used
        seen = {calls[code]: self.grid.words[code].rstrip("\r") for code in reversed(whole)}
        self.spelling = Spelling(self.coding, seen, self.grid.words[whole[0]].rstrip("\r"), texts[whole[0]])

    def _unreadable(self, code: int) -> DataError:
        rows, columns = self._body.rows.indexes, self._body.columns.indexes
        row = next(row for row in rows if (self.grid.codes[row, columns] == code).any())
        column = columns[np.argmax(self.grid.codes[row, columns] == code)]
        text = self._body.texts[code]
        number = small_number(text) if self.coding in DOSAGE_CODINGS else None
        place = f"{self.path}, row {row - self._body.first_row + 1:,}, column {column + 1:,}: {text[:40]!r}"
        if number is not None and not number.is_integer():
            return DataError(
                f"{place} is a fractional dosage. Such a table can only be compressed: give whole calls."
            )
        if number is not None and number > 2:
            return DataError(
                f"{place} is a polyploid dosage. Such a table can only be compressed. If it marks a missing "
                f"call, give --missing-code {text}; if the codes are 1, 2 and 3, give --coding 123."
            )
        if self.coding == "letters" and re.fullmatch(r"[ACGT]([/|]?[ACGT]){2,7}", text):
            return DataError(f"{place} is a polyploid call. Such a table can only be compressed.")
        return DataError(
            f"{place} is not a call in the coding {self.coding!r}. Correct the cell, or give --missing-code "
            "if it marks a missing call, or --coding."
        )

    def _declared_alleles(self) -> list[list[str]]:
        both = self._markers.label(ALLELE_HEADINGS)
        ref, alt = self._markers.label(REF_HEADINGS), self._markers.label(ALT_HEADINGS)
        if both is None and ref and alt:
            both = [f"{first}/{second}" for first, second in zip(ref, alt, strict=True)]
        if both is None:
            return [alleles_in_name(name) for name in self._ids]
        found = (re.findall(r"[A-Z]+|[-+]", text.upper()) for text in both)
        return [
            [a for a in dict.fromkeys(alleles) if re.fullmatch(r"[ACGT]+|[-+ID]", a)] for alleles in found
        ]

    def _find_alleles(self, markers: Rows) -> list[list[str]]:
        """The symbols of each marker's alleles: the declared ones, then the others by frequency."""
        if self.coding != "letters":
            most = max([1, *(int(symbol) for symbol in self._symbols if symbol)])
            return [list(map(str, range(most + 1)))] * len(markers)
        symbols = self._word_symbols.take(self.cells(markers), axis=0).reshape(len(markers), -1)
        counts = np.stack([np.count_nonzero(symbols == n, axis=1) for n in range(len(self._symbols))], axis=1)
        found = []
        for marker, ranked, count in zip(
            markers, np.argsort(-counts, kind="stable").tolist(), counts, strict=True
        ):
            seen = [self._symbols[n] for n in ranked if n and count[n]]
            declared = [allele for allele in self._declared[marker] if len(allele) == 1]
            found.append(list(dict.fromkeys(declared + [s for s in seen if s != GAP or "+" in seen])))
        return found

    def _places(self, layout: TableLayout, mapped: dict[str, tuple[str, str]]) -> tuple[Places, str]:
        if mapped:
            absent = [name for name in self._ids if name not in mapped]
            if len(absent) == len(self._ids):
                raise DataError(
                    f"{layout.map} has none of the markers of {self.path}: it has names like "
                    f"{next(iter(mapped))!r}, and the table like {absent[0]!r}. Give the map of this table."
                )
            if absent:
                log.warning(
                    "%s lacks %d markers, such as %r; they stay unplaced.", layout.map, len(absent), absent[0]
                )
            return places_of(
                *zip(*(mapped.get(name, ("", "")) for name in self._ids), strict=True)
            ), "the map"
        contigs = self._markers.label(CONTIG_HEADINGS)
        positions = self._markers.label(POSITION_HEADINGS) or self._markers.label(DISTANCE_HEADINGS)
        count = len(self._ids)
        named = places_in_names(self._ids)
        if named and not (contigs and positions):
            return named, "their names"
        in_file = [str(row + 1) for row in range(count)]
        if not contigs and positions and (np.diff(places_of([UNPLACED] * count, positions).pos) < 0).any():
            positions = None  # they start anew on contigs that are not named
        places = places_of(contigs or [UNPLACED] * count, positions or in_file)
        return places, "its columns" if contigs or positions else "the file"

    def calls(self, markers: Rows) -> Calls:
        cells = self.cells(markers)
        alleles = self._word_symbols.take(cells, axis=0).view(np.int8)
        for row, marker in zip(alleles, markers.tolist(), strict=True):
            symbols = self.marker_symbols[marker]
            allele_of = [symbols.index(symbol) if symbol in symbols else MISSING for symbol in self._symbols]
            row[:] = np.array(allele_of, np.int8).take(row)
        return alleles, self._word_phased.take(cells)

    def _read(self, contig: str, rows: Rows, request: Request) -> CallBlock:
        names = [self._allele_names(marker) for marker in rows.tolist()]
        ids = [re.sub(r"[\s;]", "_", self._ids[marker]) or "." for marker in rows.tolist()]
        alts = [",".join(found[1:]) or "." for found in names]
        sites = Sites.of(contig, self._pos[rows], [found[0] for found in names], alts, ids)
        return calls_only(sites, self.calls(rows), request)

    def _allele_names(self, marker: int) -> list[str]:
        symbols, names = self.marker_symbols[marker], self._declared[marker]
        if self.coding == "letters":
            names = symbols or ["N"]
        elif len(names) < len(symbols):
            names = [_PLACEHOLDER_ALLELES[n % 4] * (n // 4 + 1) for n in range(len(symbols))]
        else:
            names = names[: len(symbols)]
        return [_VCF_ALLELES.get(name, name) for name in names]


def _natural_order(contig: str) -> list:
    parts = re.split(r"(\d{1,18})", contig)
    return [contig == UNPLACED, *(int(part) if nth % 2 else part for nth, part in enumerate(parts))]


def _distinct(path: Path, names: list[str]) -> list[str]:
    """Breeders repeat check lines under one name, so repeats are numbered rather than refused."""
    names = [re.sub(r"[\t\r\n]", " ", name) or f"sample{nth}" for nth, name in enumerate(names, 1)]
    taken, uses, distinct = set(names), Counter[str](), []
    for name in names:
        unique = name
        while uses[name] and unique in taken:
            uses[name] += 1
            unique = f"{name}_{uses[name]}"
        uses[name] = uses[name] or 1
        taken.add(unique)
        distinct.append(unique)
    repeated = [name for name, count in uses.items() if count > 1]
    if repeated:
        log.warning(
            "%s repeats %d sample name(s), such as %r. Each is a sample of its own.",
            path,
            len(repeated),
            repeated[0],
        )
    return distinct
