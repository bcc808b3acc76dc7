"""One record from those of several batches of samples."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hapweave.formats import bcf_layout as bcf
from hapweave.formats.bcf_record import DTYPES, Record, Vector
from hapweave.formats.merge.plan import Part
from hapweave.support.errors import DataError


@dataclass(frozen=True)
class Cell:
    """A record of one batch."""

    path: Path
    contig: str
    pos: int
    size: int
    record: Record

    @property
    def site(self) -> tuple[bytes, bytes]:
        return self.record.place[:12], self.record.alleles  # all of the place but QUAL


def require_same_site(row: Sequence[Cell | None], batches: Sequence[Sequence[Part]]) -> None:
    first = min(filter(None, row), key=lambda cell: cell.pos)
    for cell, parts in zip(row, batches, strict=True):
        if cell is None or cell.site != first.site:
            other = cell.path if cell else parts[-1].chunk.path if parts else "another chunk"
            raise DataError(
                f"The record at {first.contig}:{first.pos} of {first.path} has no match in the batch of "
                f"{other}. Every batch of samples needs the same sites: look for a missing chunk, and filter "
                "by R2 only when merging."
            )


def paste(records: Sequence[Record], keys: dict[str, int]) -> Record:
    """INFO keeps any flag, and any value on which the batches agree. AC, AN, AF and R2 are made anew."""
    info = {}
    for key, vector in {key: vector for record in records for key, vector in record.info.items()}.items():
        if not vector.length or all(record.info.get(key) == vector for record in records):
            info[key] = vector
    if keys.get("TYPED") in info:  # a batch without any call there has flagged it IMPUTED
        info.pop(keys.get("IMPUTED", -1), None)
    for name in ("AC", "AN"):
        counts = [record.info.get(keys.get(name, -1)) for record in records]
        if all(counts):
            total = sum(vector.values().astype("<i4") for vector in counts if vector)
            info[keys[name]] = Vector(bcf.INT32, np.size(total), np.asarray(total, "<i4").tobytes())
    for name, value in zip(("AF", "R2"), _frequency_and_r2(records, keys), strict=True):
        if np.isfinite(value):
            info[keys[name]] = Vector(bcf.FLOAT, 1, struct.pack("<f", value))
    fields = {
        key: _side_by_side(records, key, key == keys.get("GT"))
        for key in dict.fromkeys(key for record in records for key in record.fields)
    }
    samples = sum(record.samples for record in records)
    return replace(records[0], info=dict(sorted(info.items())), fields=fields, samples=samples)


def _frequency_and_r2(records: Sequence[Record], keys: dict[str, int]) -> tuple[float, float]:
    """A batch's AF and R2 give the mean and variance of its haplotype dosages, and these pool exactly."""
    none = Vector(0, 0, b"")
    batches = []
    for record in records:
        frequency, r2 = (record.info.get(keys.get(name, -1), none) for name in ("AF", "R2"))
        if haplotypes := _haplotypes(record, keys):
            batches.append((haplotypes, frequency.first() if frequency.length == 1 else np.nan, r2.first()))
    if not batches:
        return np.nan, np.nan
    total = sum(n for n, _, _ in batches)
    mean = sum(n * p for n, p, _ in batches) / total
    variance = sum(n * (r2 * p * (1 - p) + (p - mean) ** 2) for n, p, r2 in batches) / total
    return mean, min(variance / (mean * (1 - mean)), 1) if 0 < mean < 1 else 0 * variance


def _haplotypes(record: Record, keys: dict[str, int]) -> float:
    """How many have an allele. Without GT or AN, every sample is taken to have two."""
    if calls := record.fields.get(keys.get("GT", -1)):
        return int(np.count_nonzero(calls.values() > 1))
    count = record.info.get(keys.get("AN", -1))
    return count.first() if count else 2 * record.samples


def _side_by_side(records: Sequence[Record], key: int, is_genotype: bool) -> Vector:
    vectors = [record.fields.get(key, Vector(0, 0, b"")) for record in records]
    kind, length = max(vector.kind for vector in vectors), max(vector.length for vector in vectors)
    if all((vector.kind, vector.length) == (kind, length) for vector in vectors):
        return Vector(kind, length, b"".join(vector.data for vector in vectors))
    # htslib makes each vector as narrow and short as its values allow, so batches can differ.
    missing, end = _marks(kind)
    parts = []
    for record, vector in zip(records, vectors, strict=True):
        part = np.full((record.samples, length), end, DTYPES[kind])
        part[:, :1] = 0 if is_genotype else missing
        if vector.length:
            values = vector.values().reshape(record.samples, -1)
            own_missing, own_end = _marks(vector.kind)
            wide = values.astype(part.dtype)
            part[:, : vector.length] = np.where(
                values == own_missing, missing, np.where(values == own_end, end, wide)
            )
        parts.append(part)
    return Vector(kind, length, np.concatenate(parts).tobytes())


def _marks(kind: int) -> tuple[int, int]:
    """Those of a missing value and of the end of a vector."""
    if kind == bcf.FLOAT:
        return bcf.FLOAT_MISSING, bcf.FLOAT_END
    if kind in (0, bcf.CHAR):
        return ord("."), 0
    lowest = int(np.iinfo(DTYPES[kind]).min)
    return lowest, lowest + 1
