"""Leaving fields or samples out of single VCF and BCF records."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from hapweave.agic.variants import Edit, Header
from hapweave.formats.bcf_layout import CHAR, FLOAT_MISSING, ITEM_BYTES
from hapweave.support.errors import UsageError

_COLUMNS = {"ID": 2, "QUAL": 5, "FILTER": 6}


@dataclass(frozen=True)
class _Dropped:
    names: frozenset[str]

    def keeps(self, group: str, key: str) -> bool:
        whole = group in self.names and (group, key) != ("FORMAT", "GT")
        return not whole and f"{group}/{key}" not in self.names


def drop_fields(header: Header, fields: Sequence[str]) -> Edit:
    declared = {"INFO": header.parsed.info_types, "FORMAT": header.parsed.fields}
    names = set()
    for field in fields:
        group, slash, key = field.strip().partition("/")
        group = "FORMAT" if group.upper() == "FMT" else group.upper()
        if not (key in declared.get(group, ()) if slash else group in (*_COLUMNS, *declared)):
            raise UsageError(
                f"--drop-fields: {field!r} is not ID, QUAL, FILTER, INFO, FORMAT, or an INFO/KEY or "
                "FORMAT/KEY that the header declares."
            )
        names.add(group + slash + key)
    dropped = _Dropped(frozenset(names))
    keys = {number: key for key, number in header.parsed.keys.items()}
    if header.binary:
        return lambda record: _drop_from_binary(record, dropped, keys)
    return lambda line: _drop_from_text(line, dropped)


def keep_samples(header: Header, columns: Sequence[int]) -> Edit:
    """Keep the samples at `columns`, in that order."""
    if not header.binary:
        pick = itemgetter(*range(9), *(9 + column for column in columns))
        return lambda line: b"\t".join(pick(line[:-1].split(b"\t"))) + b"\n"
    chosen = np.array(columns)

    def edit(record: bytes) -> bytes:
        shared = record[8 : 8 + int.from_bytes(record[:4], "little")]
        samples = int.from_bytes(shared[20:23], "little")
        fields = [
            head + np.frombuffer(values, np.uint8).reshape(samples, -1)[chosen].tobytes() if values else head
            for _, head, values in entries(record, 8 + len(shared), shared[23], samples)
        ]
        return assemble(shared[:20] + len(chosen).to_bytes(3, "little") + shared[23:], fields)

    return edit


def _drop_from_text(line: bytes, dropped: _Dropped) -> bytes:
    columns = line[:-1].split(b"\t", 9)
    for name, column in _COLUMNS.items():
        if name in dropped.names:
            columns[column] = b"."
    pairs = columns[7].split(b";")
    info = [
        entry for entry in pairs if dropped.keeps("INFO", entry.partition(b"=")[0].decode(errors="replace"))
    ]
    columns[7] = b";".join(info) or b"."
    if len(columns) > 9:
        keys = columns[8].decode(errors="replace").split(":")
        kept = [place for place, key in enumerate(keys) if dropped.keeps("FORMAT", key)]
        if len(kept) < len(keys):
            cells = (cell.split(b":") for cell in (columns[8], *columns[9].split(b"\t")))
            columns[8:] = [
                b":".join([cell[place] for place in kept if place < len(cell)]) or b"." for cell in cells
            ]
    return b"\t".join(columns) + b"\n"


def vector(record: bytes, at: int, repeats: int = 1) -> tuple[int, int]:
    """Where the values of the typed vector at `at` start and stop."""
    count, start = record[at] >> 4, at + 1
    if count == 15:
        first, start = vector(record, start)
        count = int.from_bytes(record[first:start], "little")
    return start, start + count * repeats * ITEM_BYTES.get(record[at] & 15, 4)


def entries(record: bytes, at: int, count: int, repeats: int) -> Iterator[tuple[int, bytes, bytes]]:
    """The key, the bytes before the values, and the values, of each INFO or FORMAT entry."""
    for _ in range(count):
        key_start, key_stop = vector(record, at)
        start, stop = vector(record, key_stop, repeats)
        yield int.from_bytes(record[key_start:key_stop], "little"), record[at:start], record[start:stop]
        at = stop


def assemble(shared: bytes, fields: Sequence[bytes]) -> bytes:
    return b"".join([struct.pack("<II", len(shared), sum(map(len, fields))), shared, *fields])


def _drop_from_binary(record: bytes, dropped: _Dropped, keys: dict[int, str]) -> bytes:
    shared_size, quality, infos, alleles, counts = struct.unpack_from("<I16xIHHI", record)
    samples = counts & 0xFFFFFF
    id_stop = alleles_stop = vector(record, 32)[1]
    for _ in range(alleles):
        alleles_stop = vector(record, alleles_stop)[1]
    filter_stop = vector(record, alleles_stop)[1]
    info, fields = (
        [head + values for key, head, values in found if dropped.keeps(group, keys.get(key, ""))]
        for group, found in (
            ("INFO", entries(record, filter_stop, infos, 1)),
            ("FORMAT", entries(record, 8 + shared_size, counts >> 24, samples)),
        )
    )
    quality = FLOAT_MISSING if "QUAL" in dropped.names else quality
    shared = [
        record[8:20],
        struct.pack("<IHHI", quality, len(info), alleles, len(fields) << 24 | samples),
        bytes([CHAR]) if "ID" in dropped.names else record[32:id_stop],
        record[id_stop:alleles_stop],
        b"\0" if "FILTER" in dropped.names else record[alleles_stop:filter_stop],
        *info,
    ]
    return assemble(b"".join(shared), fields)
