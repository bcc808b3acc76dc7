"""BCF records as lines of VCF. Both the writer and merge-regions make their text here."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.bcf_layout import CHAR, FLOAT, FLOAT_END, INT8, INT16, Records
from hapweave.support.arrays import Bytes, wide
from hapweave.support.errors import DataError
from hapweave.support.jit import kernel

_TAB, _NEWLINE, _COMMA, _COLON, _SEMICOLON, _EQUALS, _BAR, _SLASH = b"\t\n,:;=|/"
_DOT, _MINUS, _PLUS, _ZERO, _E = b".-+0e"
_MISSING, _END = -(2**31), -(2**31) + 1
_MOST_TEXT_A_BYTE = 5  # "-120,"


def _spelling(text: str) -> int:
    """Up to seven letters in one number, with their count in its top byte."""
    return int.from_bytes(text.encode(), "little") | len(text) << 56


def _call_spellings() -> NDArray[np.int64]:
    names = ".0123456789"
    table = np.zeros((2 * len(names), 256), np.int64)
    for first in range(len(table)):
        table[first, 0x81] = _spelling(f"\t{names[first >> 1]}")
        for second in range(len(table)):
            table[first, second] = _spelling(f"\t{names[first >> 1]}{'/|'[second & 1]}{names[second >> 1]}")
    return table


# The text of the usual calls and of 0 to 2 in thousandths, each after its separator; 0 stands for no entry.
_CALL_SPELLINGS = _call_spellings()
_FLOAT_SPELLINGS = np.array([_spelling(f":{thousandths / 1000:g}") for thousandths in range(2001)])
_FLOAT_BITS = (np.arange(2001, dtype=np.float32) / np.float32(1000)).view(np.uint32)
_TWO_BITS = int(_FLOAT_BITS[-1])


class VcfFormatter:
    def __init__(self, dictionary: Sequence[str], samples: int) -> None:
        """`dictionary` has the FILTER, INFO and FORMAT keys in the order by which records number them."""
        names = [name.encode(errors="surrogateescape") for name in dictionary]
        self._names = np.frombuffer(b"".join(names), np.uint8)
        self._name_starts = np.cumsum([0, *map(len, names)])
        self._genotype_key = dictionary.index("GT") if "GT" in dictionary else -1
        self._samples = samples

    def format(self, records: Records) -> Records:
        data = np.frombuffer(records.data, np.uint8)
        data.flags.writeable = False  # one signature, so one compilation
        contig = np.frombuffer(records.contig.encode(errors="surrogateescape"), np.uint8)
        offsets = np.zeros(len(records.offsets), np.int64)
        size = _MOST_TEXT_A_BYTE * len(data) + 4096
        while True:
            text = np.empty(size, np.uint8)
            done = _format_records(
                data, records.offsets, contig, self._names, self._name_starts,
                self._genotype_key, self._samples, text, offsets,
            )  # fmt: skip
            if done == len(records.pos):
                return Records(records.contig, text[: offsets[-1]].data, offsets, records.pos, records.length)
            if done < 0:
                raise DataError(
                    f"The BCF record at {records.contig}:{records.pos[~done]} is malformed. Remake its file."
                )
            size *= 2


@kernel
def _width(kind: int) -> int:
    return 0 if kind == 0 else 1 if kind in (INT8, CHAR) else 2 if kind == INT16 else 4


@kernel
def _word(data: Bytes, at: int) -> int:
    i = np.uint64(at)
    one = np.uint64(1)
    low = wide(data[i]) | wide(data[i + one]) << 8
    return low | wide(data[i + one + one]) << 16 | wide(data[i + one + one + one]) << 24


@kernel
def _integer(data: Bytes, at: int, kind: int) -> int:
    """Missing and end-of-vector come back as their 32-bit codes."""
    if kind == INT8:
        value, lowest = wide(np.int8(data[at])), -(2**7)
    elif kind == INT16:
        value, lowest = wide(np.int16(wide(data[at]) | wide(data[at + 1]) << 8)), -(2**15)
    else:
        return wide(np.int32(_word(data, at)))
    return value if value > lowest + 1 else value - lowest + _MISSING


@kernel
def _vector(data: Bytes, at: int, end: int, repeats: int) -> tuple[int, int, int, int]:
    """Kind, count, start and end of the vector at `at`; its end is past `end` if it does not fit."""
    if at >= end:
        return 0, 0, end, end + 1
    kind, count = wide(data[at] & 15), wide(data[at] >> 4)
    at += 1
    if count == 15:
        count_kind = wide(data[at] & 15) if at < end else 0
        if count_kind == 0 or at + 1 + _width(count_kind) > end:
            return 0, 0, end, end + 1
        count = _integer(data, at + 1, count_kind)
        at += 1 + _width(count_kind)
    after = at + count * _width(kind) * repeats
    if count < 0 or after > end:
        return 0, 0, end, end + 1
    return kind, count if kind else 0, at, after


@kernel
def _put_digits(text: Bytes, to: int, value: int, decimals: int) -> int:
    """Write value / 10^decimals without trailing zeros."""
    while decimals > 0 and value % 10 == 0:
        value //= 10
        decimals -= 1
    digits, rest = 1, value // 10
    while rest > 0:
        digits += 1
        rest //= 10
    end = to + max(digits, decimals + 1) + (decimals > 0)
    for place in range(end - 1, to - 1, -1):
        if decimals > 0 and place == end - 1 - decimals:
            text[place] = _DOT
        else:
            text[place] = _ZERO + value % 10
            value //= 10
    return end


@kernel
def _put_float(text: Bytes, to: int, bits: int) -> int:
    """Six significant digits, as htslib writes."""
    if bits & 0x7F800000 == 0x7F800000:
        text[to] = _DOT
        return to + 1
    value = np.float64(np.uint32(bits & 0x7FFFFFFF).view(np.float32))
    if bits >> 31 and value > 0:
        text[to] = _MINUS
        to += 1
    exponent = int(np.floor(np.log10(value))) if value > 0 else 0
    digits = int(value * 10.0 ** (5 - exponent) + 0.5)
    if digits == 10**6:
        digits, exponent = 10**5, exponent + 1
    if -5 < exponent < 6:
        return _put_digits(text, to, digits, 5 - exponent)
    to = _put_digits(text, to, digits, wide(5))
    text[to] = _E
    text[to + 1] = _MINUS if exponent < 0 else _PLUS
    text[to + 2] = _ZERO + abs(exponent) // 10
    text[to + 3] = _ZERO + abs(exponent) % 10
    return to + 4


@kernel
def _put_values(text: Bytes, to: int, data: Bytes, at: int, kind: int, count: int, genotype: bool) -> int:
    first = to
    for i in range(count):
        if kind == CHAR:
            if data[at + i] == 0:
                break
            text[to] = data[at + i]
            to += 1
            continue
        value = _word(data, at + 4 * i) if kind == FLOAT else _integer(data, at + i * _width(kind), kind)
        if value == (FLOAT_END if kind == FLOAT else _END):
            break
        if i > 0:
            text[to] = (_BAR if value & 1 else _SLASH) if genotype else _COMMA
            to += 1
        if genotype:
            value = (value >> 1) - 1 if value > 1 else _MISSING
        if kind == FLOAT:
            to = _put_float(text, to, value)
        elif value == _MISSING:
            text[to] = _DOT
            to += 1
        else:
            text[to] = _MINUS
            to = _put_digits(text, to + (value < 0), abs(value), wide(0))
    if to == first:
        text[to] = _DOT
        to += 1
    return to


@kernel
def _put_spelling(text: Bytes, to: int, spelling: int) -> int:
    """The compiler makes one store of these eight; what lies past the spelling's end is overwritten later."""
    for byte in range(8):
        text[np.uint64(to) + np.uint64(byte)] = spelling >> 8 * byte
    return to + (spelling >> 56)


@kernel
def _float_spelling(bits: int) -> int:
    thousandths = np.uint64(
        np.uint32(min(bits, _TWO_BITS)).view(np.float32) * np.float32(1000) + np.float32(0.5)
    )
    return _FLOAT_SPELLINGS[thousandths] if _FLOAT_BITS[thousandths] == bits else 0


@kernel
def _call_spelling(data: Bytes, at: int) -> int:
    first, second = data[np.uint64(at)], data[np.uint64(at + 1)]
    return _CALL_SPELLINGS[first, second] if first < len(_CALL_SPELLINGS) else 0


@kernel
def _put_samples(text: Bytes, to: int, data: Bytes, fields: NDArray[np.int64], samples: int) -> int:
    """`fields` is [field, 4]: start, kind, count, whether it is GT."""
    plain_calls = len(fields) > 0 and fields[0, 3] == 1 and fields[0, 1] == INT8 and fields[0, 2] == 2
    with_dosage = len(fields) == 2 and fields[1, 1] == FLOAT and fields[1, 2] == 1
    sample = wide(0)
    while sample < samples:
        if plain_calls and (with_dosage or len(fields) == 1):
            sample, to = _put_usual_samples(text, to, data, fields[0, 0], fields[-1, 0], sample, samples)
            if sample == samples:
                break
        for f in range(len(fields)):
            kind, count, genotype = fields[f, 1], fields[f, 2], fields[f, 3] == 1
            at = fields[f, 0] + sample * count * _width(kind)
            spelling = _call_spelling(data, at) if f == 0 and plain_calls else 0
            if spelling != 0:
                to = _put_spelling(text, to, spelling)
                continue
            start = to
            spelled = 0
            while kind == FLOAT and spelled < count:
                spelling = _float_spelling(_word(data, at + 4 * spelled))
                if spelling == 0:
                    break
                to = _put_spelling(text, to, spelling + _COMMA - _COLON)
                spelled += 1
            if spelled < max(count, 1):
                to = _put_values(text, start + 1, data, at, kind, count, genotype)
            text[start] = _COLON if f else _TAB
        sample += 1
    return to


@kernel
def _put_usual_samples(
    text: Bytes, to: int, data: Bytes, calls: int, dosages: int, sample: int, samples: int
) -> tuple[int, int]:
    """Write GT, or GT:DS where `dosages` start elsewhere than `calls`, up to a value that no table spells."""
    while sample < samples:
        call = _call_spelling(data, calls + 2 * sample)
        dosage = _float_spelling(_word(data, dosages + 4 * sample)) if dosages != calls else 1
        if call == 0 or dosage == 0:
            break
        to = _put_spelling(text, _put_spelling(text, to, call), dosage)
        sample += 1
    return sample, to


@kernel
def _put_key(text: Bytes, to: int, key: int, names: Bytes, name_starts: NDArray[np.int64]) -> int:
    if 0 <= key < len(name_starts) - 1:
        for i in range(name_starts[key], name_starts[key + 1]):
            text[to] = names[i]
            to += 1
    return to


@kernel
def _format_records(
    data: Bytes,
    starts: NDArray[np.int64],
    contig: Bytes,
    names: Bytes,
    name_starts: NDArray[np.int64],
    genotype_key: int,
    samples: int,
    text: Bytes,
    text_starts: NDArray[np.int64],
) -> int:
    """Return the number of records that fitted into `text`, or the complement of a malformed one's number."""
    fields = np.empty((256, 4), np.int64)
    zero, one = wide(0), wide(1)  # a literal argument would compile its callee once more
    longest_name = zero
    for key in range(len(name_starts) - 1):
        longest_name = max(longest_name, name_starts[key + 1] - name_starts[key])
    to = zero
    for record in range(len(starts) - 1):
        at, record_end = starts[record], starts[record + 1]
        shared_size, counts, field_count = _word(data, at), _word(data, at + 24), wide(data[at + 31])
        info_count, allele_count = counts & 0xFFFF, counts >> 16
        room = _MOST_TEXT_A_BYTE * (record_end - at) + longest_name * (shared_size + field_count)
        if to + room + len(contig) + 2 * samples * field_count > len(text):
            return record
        for byte in contig:
            text[to] = byte
            to += 1
        text[to] = _TAB
        to = _put_digits(text, to + 1, (_word(data, at + 12) + 1) & 0xFFFFFFFF, zero)
        quality = _word(data, at + 20)
        end = min(at + 8 + shared_size, record_end)  # of the part being read
        at += 32
        for column in range(1 + max(allele_count, 2)):  # ID, REF and each ALT
            text[to] = _COMMA if column > 2 else _TAB
            kind = count = start = zero
            if column <= allele_count:
                kind, count, start, at = _vector(data, at, end, one)
            if at > end:
                return ~record
            to = _put_values(text, to + 1, data, start, kind, count, at < 0)
        text[to] = _TAB
        to = _put_float(text, to + 1, quality)
        kind, count, start, at = _vector(data, at, end, one)
        for i in range(count):
            text[to] = _SEMICOLON if i else _TAB
            to = _put_key(text, to + 1, _integer(data, start + i * _width(kind), kind), names, name_starts)
        for _ in range((count == 0) + (info_count == 0)):
            text[to], text[to + 1] = _TAB, _DOT
            to += 2
        for entry in range(info_count + field_count):
            field = entry - info_count
            if field == 0 and at <= end:
                at, end = end, record_end
            kind, count, start, at = _vector(data, at, end, one)
            if count != 1:
                return ~record
            key = _integer(data, start, kind)
            text[to] = _TAB if entry == 0 or field == 0 else _SEMICOLON if field < 0 else _COLON
            to = _put_key(text, to + 1, key, names, name_starts)
            kind, count, start, at = _vector(data, at, end, one if field < 0 else samples)
            if field >= 0:
                fields[field, 0], fields[field, 1], fields[field, 2] = start, kind, count
                fields[field, 3] = key == genotype_key
            elif count > 0:
                text[to] = _EQUALS
                to = _put_values(text, to + 1, data, start, kind, count, at < 0)
        if at > end:
            return ~record
        to = _put_samples(text, to, data, fields[:field_count], samples)
        text[to] = _NEWLINE
        to += 1
        text_starts[record + 1] = to
    return len(starts) - 1
