"""One BCF record taken apart, so that it can be changed without decoding its values."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.formats import bcf_layout as bcf

Buffer = bytes | bytearray | memoryview
DTYPES = {0: "u1", bcf.INT8: "i1", bcf.INT16: "<i2", bcf.INT32: "<i4", bcf.FLOAT: "<u4", bcf.CHAR: "u1"}
_WIDTHS = {0: 0, bcf.INT8: 1, bcf.INT16: 2, bcf.INT32: 4, bcf.FLOAT: 4, bcf.CHAR: 1}
_FIXED = struct.Struct("<II16sHHI")  # the sizes, CHROM to QUAL, and the counts
MALFORMED = (IndexError, KeyError, ValueError, struct.error)  # what the functions here raise on bad bytes


class Vector(NamedTuple):
    kind: int
    length: int  # for each sample, in a FORMAT field
    data: Buffer

    def values(self) -> NDArray:
        """Floats come as their bits."""
        return np.frombuffer(self.data, DTYPES[self.kind])

    def first(self) -> float:
        """NaN if there is none."""
        if not self.length or self.kind == bcf.CHAR:
            return np.nan
        return float(
            np.frombuffer(self.data, "<f4" if self.kind == bcf.FLOAT else DTYPES[self.kind])[0].item()
        )

    def to_bytes(self) -> bytes:
        return bcf.descriptor(self.kind, self.length) + self.data


def _locate(data: Buffer, at: int, repeats: int = 1) -> tuple[int, int, int, int]:
    """Kind, length, start and end of the vector at `at`."""
    kind, length = data[at] & 15, data[at] >> 4
    at += 1
    if length == 15:
        length, at = _integer(data, at)
    end = at + length * _WIDTHS[kind] * repeats
    if end > len(data):
        raise ValueError("a vector is longer than its record")
    return kind, length, at, end


def _integer(data: Buffer, at: int) -> tuple[int, int]:
    if data[at] == 0x11:
        return data[at + 1], at + 2
    end = at + 1 + _WIDTHS[data[at] & 15]
    return int.from_bytes(data[at + 1 : end], "little"), end


def locate_entries(
    data: Buffer, at: int, count: int, repeats: int
) -> Iterator[tuple[int, int, int, int, int]]:
    """Key, kind, length, start and end of each INFO or FORMAT entry."""
    for _ in range(count):
        key, at = _integer(data, at)
        kind, length, start, at = _locate(data, at, repeats)
        yield key, kind, length, start, at


@dataclass
class Record:
    place: bytes  # CHROM, POS, length and QUAL
    name: bytes  # ID
    alleles: bytes
    allele_count: int
    filters: list[int]
    info: dict[int, Vector]
    fields: dict[int, Vector]
    samples: int

    @staticmethod
    def parse(data: Buffer) -> "Record":
        shared_size, _, place, info_count, allele_count, counts = _FIXED.unpack_from(data)
        samples = counts & 0xFFFFFF
        at = alleles_start = _locate(data, _FIXED.size)[3]
        for _ in range(allele_count):
            at = _locate(data, at)[3]
        kind, length, start, end = _locate(data, at)

        def entries(at: int, count: int, repeats: int) -> dict[int, Vector]:
            found = locate_entries(data, at, count, repeats)
            return {key: Vector(kind, length, data[start:end]) for key, kind, length, start, end in found}

        return Record(
            place,
            bytes(data[_FIXED.size : alleles_start]),
            bytes(data[alleles_start:at]),
            allele_count,
            Vector(kind, length, data[start:end]).values().tolist(),
            entries(end, info_count, 1),
            entries(8 + shared_size, counts >> 24, samples),
            samples,
        )

    def renumber(self, keys: Mapping[int, int]) -> None:
        self.filters = [keys[key] for key in self.filters]
        self.info = {keys[key]: vector for key, vector in self.info.items()}
        self.fields = {keys[key]: vector for key, vector in self.fields.items()}

    def to_bytes(self) -> bytes:
        kind = bcf.INT8 if max(self.filters, default=0) < 128 else bcf.INT32
        filters = Vector(kind, len(self.filters), np.array(self.filters, DTYPES[kind]).tobytes())
        info, fields = (
            [part for key, vector in entries.items() for part in (bcf.typed_integer(key), vector.to_bytes())]
            for entries in (self.info, self.fields)
        )
        shared = b"".join([self.name, self.alleles, filters.to_bytes(), *info])
        sizes = _FIXED.size - 8 + len(shared), sum(map(len, fields))
        counts = len(self.info), self.allele_count, len(self.fields) << 24 | self.samples
        return b"".join([_FIXED.pack(*sizes, self.place, *counts), shared, *fields])


def each_record(records: bcf.Records) -> Iterator[memoryview]:
    view = memoryview(records.data)
    return (view[start:end] for start, end in pairwise(records.offsets.tolist()))


def joined(contig: str, records: Sequence[bytes]) -> bcf.Records:
    data, offsets = b"".join(records), np.cumsum([0, *map(len, records)])
    fixed = bcf.fixed_parts(data, offsets[:-1])
    return bcf.Records(contig, data, offsets, fixed["start"] + np.int64(1), fixed["length"].astype(np.int64))
