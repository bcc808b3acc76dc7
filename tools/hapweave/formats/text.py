"""Small text files as people save them: any separator, comments, blank lines, quotes."""

import csv
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from hapweave.formats import bgzf
from hapweave.support.errors import DataError

MOST_TITLE_ROWS = 30
ZIP_MAGIC = b"PK\3\4"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MOST_UNZIPPED_BYTES = 1 << 30
_WHOLE_NUMBER = re.compile(r"\d{1,3}([,' \u00a0\u202f]\d{3})+|\d{1,3}(\.\d{3}){2,}")
_CONTIG_AS_FLOAT = re.compile(r"\d{1,4}\.0+|\d(\.\d+)?[eE]\+0?[0-3]")
_WITH_ZERO_FRACTION = re.compile(r"(\d{1,18})[.,]0{1,2}")
_SIGNED_VALUE = re.compile(r"[-+][-+/|:. ACGTN0]*|[-+]\d*[.,]?\d*([eE][-+]?\d+)?")  # a call or a number
_WITH_EXPONENT = re.compile(r"\d(\.\d{1,15})?e\+\d\d")  # as R prints round numbers; Excel's E has lost digits


def _unpacked(path: Path, data: bytes) -> bytes:
    """PLINK 2 compresses with zstd, and 23andMe delivers a zip archive of one file."""
    if data.startswith(_ZSTD_MAGIC):
        import zstandard

        try:
            return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
        except zstandard.ZstdError as error:
            raise DataError(f"{path} is corrupt: {error}. Copy or make the file again.") from None
    if data.startswith(ZIP_MAGIC):
        import zipfile

        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                members = [
                    member for member in archive.infolist() if not member.filename.startswith("__MACOSX")
                ]
                if len(members) == 1 and members[0].file_size < _MOST_UNZIPPED_BYTES:
                    return archive.read(members[0])
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError) as error:
            raise DataError(f"{path} is a damaged zip archive ({error}). Copy the file again.") from None
        raise DataError(f"{path} is a workbook or a zip archive, not text. Unpack it, or save it as CSV.")
    return data


def unpacked_head(path: Path, head: bytes) -> bytes:
    """The start of the text, given the start of a file that may be a zip archive but no workbook."""
    if not head.startswith(ZIP_MAGIC) or not re.search(rb"(?i)\.(txt|csv|tsv)", head[30:300]):
        return head
    return _unpacked(path, path.read_bytes())[: len(head)]


def read_text(path: Path) -> str:
    """The content of a UTF-8 file, which may be gzipped."""
    if bgzf.is_bgzf(path):
        bgzf.require_end_marker(path)
    try:
        return _unpacked(path, b"".join(bgzf.read_chunks(path))).decode("utf-8-sig")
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
    some = [line for line in lines[:: len(lines) // 200 + 1] if line and line[0] != "#"]
    separator = find_separator(some)
    margin = min((len(line) - len(line.lstrip(separator)) for line in some), default=0) if separator else 0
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
            yield number, cells[margin:] if margin and not any(cells[:margin]) else cells


def with_row_names(header: list[str], rows: list[list[str]]) -> list[str]:
    """The header with the heading that R leaves out above its row names."""
    is_short = all(len(cells) == len(header) + 1 for cells in rows)
    return ["", *header] if is_short and len({cells[0] for cells in rows}) == len(rows) > 1 else header


def contig_name(text: str) -> str:
    """A cell as a contig's name, even if it was saved as a number such as 20.0."""
    return str(int(float(text))) if _CONTIG_AS_FLOAT.fullmatch(text) else text.replace(" ", "_")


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


def without_formula(text: str) -> str:
    """With a leading quote if a spreadsheet would run the text."""
    runs = text.startswith(tuple("=@+-\t\r")) and not _SIGNED_VALUE.fullmatch(text)
    return f"'{text}" if runs else text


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
SAMPLE_HEADINGS = frozenset(
    [
        "iid",
        "sample",
        "samples",
        "sampleid",
        "samplename",
        "taxa",
        "taxon",
        "strain",
        "line",
        "lines",
        "lineid",
        "individual",
        "individuals",
        "ind",
        "accession",
        "accessions",
        "genotype",
        "gid",
        "germplasm",
        "germplasmname",
        "variety",
        "cultivar",
        "entry",
        "animal",
    ]
)
