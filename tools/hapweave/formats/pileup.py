"""The bases that BAM records show at given positions, and the genotype likelihoods that follow."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.support.arrays import Bytes, wide
from hapweave.support.jit import kernel

MORE, PAST_END, MALFORMED = 0, 1, 2
POSITION, BASE, QUALITY, RECORD, FRAGMENT = range(5)  # the columns of an observation
NO_BASE = 4
MOST_QUALITY = 60
_BASE_OF_CODE = np.array([4, 0, 1, 4, 2, 4, 4, 4, 3, 4, 4, 4, 4, 4, 4, 4])  # A, C, G, T from BAM's four bits
_PAIRED, _PROPER_PAIR = 1, 2
_SKIPPED_FLAGS = 0x4 | 0x100 | 0x200 | 0x400 | 0x800  # unmapped, secondary, failed, duplicate, supplementary
_ON_READ, _ON_REFERENCE = 0b110010011, 0b110001101  # a bit for each CIGAR operation, MIDNSHP=X from the right
_FIXED_BYTES = 36
_UNKNOWN_QUALITY, _ASSUMED_QUALITY = 255, 20

# What a base adds, in phred units, to a genotype with two or with one copy of it, over one with none.
_ERROR = np.minimum(10 ** (-np.arange(MOST_QUALITY + 1) / 10), 0.75)
_HOMOZYGOTE_GAIN = 10 * np.log10((1 - _ERROR) / (_ERROR / 3))
_HETEROZYGOTE_GAIN = 10 * np.log10((1 - _ERROR + _ERROR / 3) / 2 / (_ERROR / 3))


class Filters(NamedTuple):
    base_quality: int
    mapping_quality: int


@kernel
def _unsigned(data: Bytes, at: int, size: int) -> int:
    value = 0
    for nth in range(size):
        value |= wide(data[at + nth]) << (8 * nth)
    return value


@kernel
def _observe(
    data: Bytes,
    contig: int,
    pos: NDArray[np.int64],
    least_base: int,
    least_mapping: int,
    seen: NDArray,
) -> tuple[int, int, int]:
    """Fill `seen` from the whole records of `data`. Return the state, the bytes used and the rows filled."""
    at = count = 0
    while at + _FIXED_BYTES <= len(data):
        record, stop = at, at + 4 + _unsigned(data, at, 4)
        operations, length = _unsigned(data, at + 16, 2), _unsigned(data, at + 20, 4)
        cigar = at + _FIXED_BYTES + wide(data[at + 12])
        bases = cigar + 4 * operations
        qualities = bases + (length + 1) // 2
        if qualities + length > stop:
            return MALFORMED, at, count
        place = _unsigned(data, at + 8, 4) + 1
        if _unsigned(data, at + 4, 4) != contig or place > pos[-1]:
            return PAST_END, at, count
        if stop > len(data):
            break
        at = stop
        mapping, flag = wide(data[record + 13]), _unsigned(data, record + 18, 2)
        if flag & _SKIPPED_FLAGS or (flag & _PAIRED and not flag & _PROPER_PAIR) or mapping < least_mapping:
            continue
        fragment = 0
        if flag & _PAIRED:
            for byte in range(record + _FIXED_BYTES, cigar):
                fragment = (fragment ^ wide(data[byte])) * 1099511628211
        site, offset = wide(np.searchsorted(pos, place)), 0
        for nth in range(operations):
            code = _unsigned(data, cigar + 4 * nth, 4)
            on_read, span = _ON_READ >> (code & 15) & 1, code >> 4
            if _ON_REFERENCE >> (code & 15) & 1:
                while site < len(pos) and pos[site] < place + span:
                    index = offset + pos[site] - place
                    if on_read and index < length:
                        base = _BASE_OF_CODE[data[bases + index // 2] >> (4 - 4 * (index & 1)) & 15]
                        quality = wide(data[qualities + index])
                        quality = _ASSUMED_QUALITY if quality == _UNKNOWN_QUALITY else quality
                        if base != NO_BASE and quality >= least_base:
                            seen[count, POSITION], seen[count, BASE] = site, base
                            seen[count, QUALITY] = min(quality, mapping, MOST_QUALITY)
                            seen[count, RECORD], seen[count, FRAGMENT] = qualities + length, fragment
                            count += 1
                    site += 1
                place += span
            offset += span * on_read
    return MORE, at, count


def observations(
    chunks: Iterator[bytes], contig: int, pos: NDArray[np.int64], filters: Filters
) -> Iterator[tuple[bytes, NDArray[np.int64]]]:
    """Buffers of BAM records, each with a row for every usable base at one of the distinct, rising `pos`.

    RECORD is where the read's tags start in the buffer. Malformed records raise ValueError.
    """
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        seen = np.empty((len(data), 5), np.int64)  # a base takes over a byte; untouched pages cost nothing
        state, used, count = _observe(np.frombuffer(data, np.uint8), contig, pos, *filters, seen)
        if state == MALFORMED:
            raise ValueError("a record is malformed")
        yield data, seen[:count].copy()
        if state == PAST_END:
            return
        rest = data[used:]
    if rest:
        raise ValueError("it ends inside a record")


def once_a_fragment(seen: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where mates overlap, keep the better base; if they disagree, at the difference of their qualities."""
    paired = np.flatnonzero(seen[:, FRAGMENT])
    keys = seen[paired, FRAGMENT] + seen[paired, POSITION]
    order = np.argsort(keys)
    twice = np.flatnonzero(np.diff(keys[order]) == 0)
    first, second = paired[order[twice]], paired[order[twice + 1]]
    swapped = seen[second, QUALITY] > seen[first, QUALITY]
    better, worse = np.where(swapped, second, first), np.where(swapped, first, second)
    seen[better, QUALITY] -= seen[worse, QUALITY] * (seen[better, BASE] != seen[worse, BASE])
    keep = seen[:, QUALITY] > 0
    keep[worse] = False
    return seen[keep]


def genotype_likelihoods(
    seen: NDArray[np.int64], positions: int, site_position: NDArray, ref: NDArray, alt: NDArray
) -> NDArray[np.float32]:
    """[site, 3] phred-scaled likelihoods of 0, 1 and 2 ALT copies; NaN where no base is REF or ALT."""
    cells = 4 * seen[:, POSITION] + seen[:, BASE]
    both, one = (
        np.bincount(cells, gain[seen[:, QUALITY]], 4 * positions)
        for gain in (_HOMOZYGOTE_GAIN, _HETEROZYGOTE_GAIN)
    )
    ref, alt = 4 * site_position + ref, 4 * site_position + alt
    gains = np.stack([both[ref], one[ref] + one[alt], both[alt]])
    best = gains.max(axis=0)
    return (np.where(best > 0, best, np.nan) - gains).T.astype(np.float32)
