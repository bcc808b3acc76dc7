"""VCF text: the fixed columns are split here, the samples' columns by kernels."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.formats import bgzf
from hapweave.formats.source import Calls, Request, Rows, Run
from hapweave.formats.variant_file import MOST_INT8_ALLELES, POLYPLOID, Records, VariantFile, contig_runs
from hapweave.formats.vcf_header import VcfHeader, parse_header
from hapweave.genome.calls import MISSING, CallBlock
from hapweave.support.errors import DataError

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_USUAL_FIXED_BYTES = 400  # only so much of a line is copied to split off its fixed columns
_NO_LINE_END = b"\n\0\0"  # stands in for one that the last line lacks
_CHROM, _POS, _ID, _REF, _ALT, _INFO, _FORMAT = 0, 1, 2, 3, 4, 7, 8


class _Line(NamedTuple):
    columns: list[bytes]  # up to FORMAT
    start: int  # of the first sample's column
    stop: int


def whole_lines(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, int]]:
    """Recut a stream into buffers, each with the length of the whole lines at its start."""
    pieces: list[bytes] = []
    for chunk in chunks:
        pieces.append(chunk)
        if b"\n" in chunk:
            data = b"".join(pieces)
            length = data.rfind(b"\n") + 1
            yield data, length
            pieces = [data[length:]]
    if rest := b"".join(pieces):
        yield rest + _NO_LINE_END, len(rest) + 1


def read_vcf_header(path: Path) -> tuple[VcfHeader, int]:
    """The header, and the number of bytes before the first record."""
    text = read_header_text(path)
    return parse_header(path, text.removeprefix(BYTE_ORDER_MARK)), len(text) + 1


def read_header_text(path: Path) -> bytes:
    """Up to the end of the first line that is no ## line."""
    lines = []
    for data, length in whole_lines(bgzf.read_chunks(path, size=1 << 16)):
        for line in data[: length - 1].split(b"\n"):
            lines.append(line)
            if line.strip() and not line.removeprefix(BYTE_ORDER_MARK).startswith(b"##"):
                return b"\n".join(lines)
    raise DataError(
        f"{path} ends before its #CHROM line: it is cut short (truncated). Copy or make it again."
    )


class VcfFile(VariantFile):
    def __init__(self, path: Path) -> None:
        header, self._header_bytes = read_vcf_header(path)
        super().__init__(path, "vcf", header)
        if header.samples:  # text need not declare its fields
            for _, lines in islice(self._lines(0, 1, 1 << 16), 1):
                self.fields.update(b":".join(lines[0].columns[_FORMAT:]).decode(errors="replace").split(":"))

    def _lines(self, start: int, threads: int, size: int) -> Iterator[tuple[bytes, list[_Line]]]:
        skip = 0 if start else self._header_bytes
        for data, length in whole_lines(bgzf.read_chunks(self.path, start, threads=threads, size=size)):
            lines = []
            at, skip = skip, max(0, skip - length)
            while at < length:
                after = data.index(b"\n", at) + 1
                stop = after - 1 - (data[after - 2] == 13)
                if stop > at:
                    lines.append(self._split(data, at, stop))
                at = after
            if lines and data.endswith(_NO_LINE_END):
                self._require_whole(data, lines[-1])
            if lines:
                yield data, lines

    def _require_whole(self, data: bytes, line: _Line) -> None:
        """A last line without its end is taken, unless its last call has fewer parts than the one before."""
        columns = data[line.start : line.stop].rsplit(b"\t", 2)[-2:]
        before, last = (sum(map(column.count, b"/|:,")) for column in (columns[0], columns[-1]))
        if self.samples and (last < before or not columns[-1]):
            raise DataError(
                f"{self.path} looks cut short (truncated) in its last line. Copy or make the file again, or end that line if it is whole."
            )

    def _split(self, data: bytes, start: int, stop: int) -> _Line:
        cut = min(stop, start + _USUAL_FIXED_BYTES)
        columns = data[start:cut].split(b"\t", 9)
        if len(columns) < 10 and cut < stop:
            cut = stop
            columns = data[start:stop].split(b"\t", 9)
        if len(columns) == 10:
            return _Line(columns, cut - len(columns.pop()), stop)
        if len(columns) < 8 or self.samples:
            raise DataError(
                f"{self.path}: the line that starts {data[start:cut][:40].decode(errors='replace')!r} has only "
                f"{len(columns)} tab-separated column(s). The file is cut short or malformed: make it again."
            )
        return _Line(columns, stop, stop)

    def _scan(self, start: int, threads: int, size: int) -> Iterator[Run]:
        for data, lines in self._lines(start, threads, size):
            contigs = np.array([line.columns[_CHROM] for line in lines], object)
            for first, stop in contig_runs(contigs):
                yield self._run(contigs[first].decode(errors="replace"), data, lines[first:stop])

    def _run(self, contig: str, data: bytes, lines: list[_Line]) -> Run:
        texts = [line.columns[_POS] for line in lines]
        for text in texts:
            if not text.removeprefix(b"+").isdigit() or len(text) > 18:
                raise DataError(
                    f"{self.path}: a record of contig {contig} has {text[:40].decode(errors='replace')!r} as its "
                    "POS, which is not a position. Repair or remove the record."
                )
        pos = np.array(list(map(int, texts)), np.int64)

        def decode(rows: Rows, request: Request) -> CallBlock:
            chosen = lines if len(rows) == len(lines) else [lines[row] for row in rows.tolist()]
            return _VcfRecords(self.path, self.header, contig, pos[rows], data, chosen).block(request)

        return Run(contig, pos, decode)


class _VcfRecords(Records):
    def __init__(
        self,
        path: Path,
        header: VcfHeader,
        contig: str,
        pos: NDArray[np.int64],
        data: bytes,
        lines: list[_Line],
    ) -> None:
        self.path, self.header, self.contig, self.pos = path, header, contig, pos
        self._data, self._lines = data, lines
        self._shape = len(pos), len(header.samples)
        self._alt = self._text(_ALT)
        self.allele_counts = np.array([1 if alt == "." else alt.count(",") + 2 for alt in self._alt])

    def subset(self, rows: Rows) -> Records:
        lines = [self._lines[row] for row in rows]
        return _VcfRecords(self.path, self.header, self.contig, self.pos[rows], self._data, lines)

    def _text(self, column: int) -> NDArray[np.object_]:
        joined = b"\t".join([line.columns[column] or b"." for line in self._lines])
        return np.array(joined.decode(errors="replace").split("\t"), object)

    def names(self) -> tuple[NDArray[np.object_], NDArray[np.object_], NDArray[np.object_]]:
        return self._text(_REF), self._alt, self._text(_ID)

    def info(self, key: str) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        present, first = np.zeros(len(self.pos), bool), np.full(len(self.pos), np.nan)
        flag, named = f";{key};".encode(), f";{key}=".encode()
        for row, line in enumerate(self._lines):
            text = b";%b;" % line.columns[_INFO]
            _, found, rest = text.partition(named)
            present[row] = bool(found) or flag in text
            if found:
                try:
                    first[row] = float(rest[: rest.index(b";")].partition(b",")[0])
                except ValueError:
                    continue  # "." or text
        return present, first

    @cached_property
    def _formats(self) -> tuple[list[list[bytes]], NDArray[np.intp]]:
        """The distinct FORMAT columns as lists of keys, and which one each record has."""
        distinct: dict[bytes, int] = {}
        if not self._shape[1]:
            return [[]], np.zeros(len(self.pos), np.intp)
        which = [distinct.setdefault(line.columns[_FORMAT], len(distinct)) for line in self._lines]
        return [text.split(b":") for text in distinct], np.array(which)

    def has(self, key: str) -> bool:
        return any(key.encode() in keys for keys in self._formats[0])

    def _parse(self, kernel_name: str, key: str, *outputs: NDArray) -> None:
        if not self.has(key):
            return
        from hapweave.formats import vcf_kernels as kernels  # numba takes long to import

        formats, which = self._formats
        slots = np.array([keys.index(key.encode()) if key.encode() in keys else -1 for keys in formats])[
            which
        ]
        bounds = np.array([(line.start, line.stop) for line in self._lines], np.uint64)
        data = np.frombuffer(self._data, np.uint8)
        problem, row, sample = getattr(kernels, kernel_name)(data, bounds, slots, *outputs)
        if problem == kernels.POLYPLOID:
            raise self.fault(row, POLYPLOID, sample)
        if problem:
            columns = self._data[bounds[row, 0] : bounds[row, 1]].decode(errors="replace").split("\t")
            if len(columns) != self._shape[1]:
                cause = f"has {len(columns):,} sample column(s), but the header names {self._shape[1]:,}"
                raise self.fault(row, f"{cause}. The file is cut short or malformed: make it again")
            raise self.fault(
                row, f"has an unreadable {key}: {columns[sample][:40]!r}. Repair the record", sample
            )

    def calls(self) -> Calls:
        dtype = np.int8 if self.allele_counts.max() <= MOST_INT8_ALLELES else np.int16
        alleles, phased = np.full((*self._shape, 2), MISSING, dtype), np.zeros(self._shape, bool)
        self._parse("parse_calls", "GT", alleles, phased, np.array([np.iinfo(dtype).max]))
        return alleles, phased

    def numbers(self, key: str, width: int) -> NDArray[np.float32]:
        numbers = np.full((*self._shape, width), np.nan, np.float32)
        self._parse("parse_numbers", key, numbers)
        return numbers

    def labels(self, key: str) -> NDArray[np.int32]:
        labels = np.zeros(self._shape, np.int32)
        self._parse("parse_labels", key, labels)
        return labels
