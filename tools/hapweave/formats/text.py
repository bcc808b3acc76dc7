"""Small text files as people save them: any separator, comments, blank lines, quotes."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from hapweave.formats import bgzf
from hapweave.support.errors import DataError

_WHOLE_NUMBER = re.compile(r"\d{1,3}([,' \u00a0\u202f]\d{3})+|\d{1,3}(\.\d{3}){2,}")
_WITH_ZERO_FRACTION = re.compile(r"(\d{1,18})[.,]0{1,2}")
_WITH_EXPONENT = re.compile(r"\d(\.\d{1,15})?e\+\d\d")  # as R prints round numbers; Excel's E has lost digits


def read_text(path: Path) -> str:
    """The content of a UTF-8 file, which may be gzipped."""
    if bgzf.is_bgzf(path):
        bgzf.require_end_marker(path)
    try:
        return b"".join(bgzf.read_chunks(path)).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, line {line:,}: this is not UTF-8 text. Save the file as UTF-8.") from None


def read_lines(path: Path) -> list[str]:
    return read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")


def find_separator(lines: list[str]) -> str | None:
    """The separator that most of some lines have outside quotes; None stands for spaces."""
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines if line.strip() and not line.startswith("#")]
    return next((mark for mark in "\t;,|" if 2 * sum(mark in line for line in bare) > len(bare)), None)


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the trimmed cells of each line that holds something."""
    lines = read_lines(path)
    separator = find_separator(lines[:: len(lines) // 200 + 1])
    for number, line in enumerate(lines, 1):
        if '"' in line:
            try:
                cells = next(csv.reader([line.strip(" ")], delimiter=separator or " ", skipinitialspace=True))
            except csv.Error as error:
                raise DataError(f"{path}, line {number:,}: {error}. Repair the line.") from None
        else:
            cells = line.split(separator if separator and separator in line else None)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells if cells[0] else cells[next(n for n, cell in enumerate(cells) if cell) :]


def whole_number(text: str) -> int | None:
    """A count or a position as programs and spreadsheets write it, or None."""
    if text.isdecimal():
        return int(text) if len(text) <= 18 else None
    if _WHOLE_NUMBER.fullmatch(text):
        return whole_number(re.sub(r"\D", "", text))
    if match := _WITH_ZERO_FRACTION.fullmatch(text):
        return int(match[1])
    if _WITH_EXPONENT.fullmatch(text) and float(text) < 1e18 and float(text).is_integer():
        return int(float(text))
    return None


def heading(cell: str) -> str:
    """A column's name without its case, punctuation and spaces."""
    return re.sub(r"[^a-z0-9]", "", cell.lower())


def find_column(cells: list[str], names: frozenset[str]) -> int | None:
    return next((column for column, cell in enumerate(cells) if heading(cell) in names), None)


CONTIG_HEADINGS = frozenset(
    ["chr", "chrom", "chromosome", "contig", "chrid", "chrname", "seqname", "seqnames", "scaffold", "lg"]
)
POSITION_HEADINGS = frozenset(
    [
        "pos",
        "position",
        "bp",
        "posbp",
        "positionbp",
        "bpposition",
        "physicalposition",
        "physicalpos",
        "mapinfo",
    ]
)
