"""Kernels that sort the bytes of BCF and VCF records into streams, a stream a field, and put them back.

One walk over the records serves three passes: COUNT sizes the streams, SPLIT fills them, and JOIN rebuilds
the records. It only ever reads what it has already moved, so the passes cannot disagree. Genotypes go to a
matrix of BCF's GT bytes. Any that do not fit it, such as those of a site with a hundred alleles, take a
stream like any field.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.agic.models.calls import END_OF_CALL
from hapweave.agic.models.lanes import address, advance, copy
from hapweave.agic.models.mixer import Pointer, routine, step, widen
from hapweave.agic.models.votes import LONGEST_CALL
from hapweave.formats.bcf_layout import CHAR, INT8, INT16
from hapweave.support.jit import kernel

COUNT, SPLIT, JOIN = range(3)
# The streams. The first five become cells. INFO and FORMAT values follow, by key.
CONTIG, POSITION, ID, REF, ALT, QUALITY, FILTER, INFO_KEYS, FORMAT_KEYS, SHAPE = range(10)
FIRST_INFO, FIRST_FORMAT, STREAMS = 10, 137, 168
INFOS, FORMATS = FIRST_FORMAT - FIRST_INFO, STREAMS - FIRST_FORMAT - 2
LINE_SHAPE, AFTER_CALL = STREAMS - 2, STREAMS - 1  # of text only
# The walk's registers. Each stream's cursor and end follow them, and then the order of the values.
PASS, AT, LIMIT, BROKEN, PLOIDY, VALUES, LAST_STREAM, CURSORS = range(8)
ENDS, ORDER = CURSORS + STREAMS, CURSORS + 2 * STREAMS

TAB, NEWLINE, COLON, SEMICOLON, EQUALS, BAR, SLASH, DOT, ZERO = b"\t\n:;=|/.0"
MOST_ALLELE = 62  # in a signed GT byte
NO_CALLS, ONLY_CALLS, CALLS_AND_MORE = range(3)  # what the samples' columns of a line hold


class MalformedRecord(ValueError):
    def __init__(self, row: int) -> None:
        super().__init__("a record is malformed")
        self.row = row


@dataclass
class Streams:
    streams: list[bytes]
    calls: NDArray[np.uint8] | None
    order: NDArray[np.int64]  # size << 8 | stream - QUALITY, of each value from QUAL to the FORMAT keys
    marks: NDArray[
        np.int64
    ]  # [row + 1, 4]: where the record starts; for BCF, also its ID, REF and ALT in their streams


def split_records(data: memoryview, rows: int, samples: int, genotype_key: int | None) -> Streams:
    """`genotype_key` is the number of GT in a BCF header (-1 if it has none), or None for VCF text."""
    records = np.frombuffer(data, np.uint8)
    marks = np.zeros((rows + 1, 4), np.int64)
    walk = _new_walk(COUNT, len(records), np.zeros(STREAMS + 1, np.int64))
    _walk(walk, records, np.empty(0, np.uint8), np.empty((0, samples, 0), np.uint8), marks, genotype_key)
    bounds = np.cumsum([0, *walk[CURSORS:ENDS]])
    store, calls = np.empty(bounds[-1], np.uint8), np.empty((rows, samples, walk[PLOIDY]), np.uint8)
    walk = _new_walk(SPLIT, len(records), bounds, walk[VALUES])
    _walk(walk, records, store, calls, marks, genotype_key)
    marks[:, 1:] -= bounds[ID : ALT + 1]
    streams = [store[bounds[stream] : bounds[stream + 1]].tobytes() for stream in range(STREAMS)]
    return Streams(streams, calls if calls.size else None, walk[ORDER:], marks)


def join_records(
    streams: list[bytes], calls: NDArray[np.uint8] | None, rows: int, samples: int, genotype_key: int | None
) -> tuple[memoryview, NDArray[np.int64]]:
    """The records, and where each starts."""
    if len(streams) != STREAMS:
        raise ValueError("a stream is missing")
    calls = np.empty((rows, samples, 0), np.uint8) if calls is None else calls
    store = np.frombuffer(bytearray().join(streams), np.uint8)
    records = np.empty(len(store) + 8 * rows + calls.size * (1 if genotype_key is not None else 3), np.uint8)
    marks = np.zeros((rows + 1, 4), np.int64)
    walk = _new_walk(JOIN, len(records), np.cumsum([0, *map(len, streams)]))
    _walk(walk, records, store, calls, marks, genotype_key)
    return records[: walk[AT]].data, marks[:, 0].copy()


def _new_walk(direction: int, limit: int, bounds: NDArray[np.int64], values: int = 0) -> NDArray[np.int64]:
    return np.concatenate(
        [[direction, 0, limit, 0, 0, 0, 0], bounds[:-1], bounds[1:], np.zeros(values, np.int64)]
    )


def _walk(
    walk: NDArray, records: NDArray, store: NDArray, calls: NDArray, marks: NDArray, genotype_key: int | None
) -> None:
    records = records.view()
    records.flags.writeable = False  # one signature, so one compilation
    if genotype_key is None:
        done = _walk_text(walk, records, store, calls, marks, np.zeros(64, np.int64))
    else:
        done = _walk_binary(walk, records, store, calls, marks, genotype_key)
    if done < len(marks) - 1:
        raise MalformedRecord(done)
    marks[-1] = walk[AT], *(walk[CURSORS + stream] for stream in (ID, REF, ALT))


@routine
def _move(route: tuple, stream: int, size: int) -> int:
    """Move bytes between the records and a stream. Return where they are in the records, or -1."""
    walk, records, store = route
    at, cursor = walk[AT], walk[CURSORS + stream]
    if (
        walk[BROKEN]
        or not 0 <= size <= walk[LIMIT] - at
        or (walk[PASS] != COUNT and cursor + size > walk[ENDS + stream])
    ):
        walk[BROKEN] = 1
        return -1
    if QUALITY <= stream < FIRST_FORMAT:
        walk[VALUES] += stream != walk[LAST_STREAM]
        walk[LAST_STREAM] = stream
        if walk[PASS] == SPLIT:
            value = ORDER + walk[VALUES] - 1
            walk[value] = walk[value] + (size << 8) | stream - QUALITY
    if walk[PASS] == SPLIT:
        copy(advance(store, cursor), advance(records, at), size)
    elif walk[PASS] == JOIN:
        copy(advance(records, at), advance(store, cursor), size)
    walk[AT], walk[CURSORS + stream] = at + size, cursor + size
    return at


@routine
def _move_number(route: tuple, stream: int, size: int) -> int:
    at, value = _move(route, stream, size), 0
    for place in range(size if at >= 0 else 0):
        value |= widen(route[1][at + place]) << 8 * place
    return value


@step
def _item_size(kind: int) -> int:
    return 0 if kind == 0 else 1 if kind in (INT8, CHAR) else 2 if kind == INT16 else 4


@routine
def _move_descriptor(route: tuple, stream: int) -> tuple[int, int]:
    """The type of the values that follow, and the bytes of one vector of them."""
    byte = _move_number(route, stream, 1)
    count = byte >> 4
    if count == 15:
        count = _move_number(route, stream, _item_size(_move_number(route, stream, 1) & 15))
    return byte & 15, count * _item_size(byte & 15)


@step
def _move_key(route: tuple, stream: int) -> int:
    return _move_number(route, stream, _item_size(_move_number(route, stream, 1) & 15))


@step
def _move_vector(route: tuple, stream: int) -> None:
    _move(route, stream, _move_descriptor(route, stream)[1])


@step
def _settle_size(route: tuple, field: int, size: int) -> None:
    """Write one of a BCF record's two sizes, or check it."""
    walk, records, _ = route
    for place in range(4):
        if walk[PASS] == JOIN:
            records[field + place] = size >> 8 * place & 255
        elif records[field + place] != size >> 8 * place & 255:
            walk[BROKEN] = 1


@step
def _move_calls(route: tuple, row: Pointer, samples: int, ploidy: int, size: int) -> None:
    walk, records, _ = route
    field = advance(records, walk[AT])
    if walk[BROKEN] or samples * size > walk[LIMIT] - walk[AT] or (walk[PASS] != COUNT and size > ploidy):
        walk[BROKEN] = 1
        return
    walk[AT] += samples * size
    walk[PLOIDY] = max(walk[PLOIDY], size)
    if walk[PASS] == COUNT:
        return
    if size == ploidy:
        target, source = (row, field) if walk[PASS] == SPLIT else (field, row)
        copy(target, source, samples * size)
        return
    for sample in range(samples):
        for part in range(ploidy):
            if walk[PASS] == SPLIT:
                row[sample * ploidy + part] = field[sample * size + part] if part < size else END_OF_CALL
            elif part < size:
                field[sample * size + part] = row[sample * ploidy + part]


@kernel
def _walk_binary(
    walk_array: NDArray[np.int64],
    records: NDArray[np.uint8],
    store: NDArray[np.uint8],
    calls: NDArray[np.uint8],
    marks: NDArray[np.int64],
    genotype_key: int,
) -> int:
    """Return the number of sound records."""
    walk = address(walk_array)
    route = (walk, address(records), address(store))
    _, samples, ploidy = calls.shape
    for number in range(len(marks) - 1):
        start = walk[AT]
        marks[number, 0] = start
        for stream in range(ID, ALT + 1):
            marks[number, stream - ID + 1] = walk[CURSORS + stream]
        walk[AT] += 8
        _move(route, CONTIG, 4)
        _move(route, POSITION, 8)
        _move(route, QUALITY, 4)
        counts = _move_number(route, SHAPE, 8)
        if walk[BROKEN]:
            return number
        _move_vector(route, ID)
        for allele in range(counts >> 16 & 0xFFFF):
            _move_vector(route, ALT if allele else REF)
        _move_vector(route, FILTER)
        for _ in range(counts & 0xFFFF):
            _move_vector(route, FIRST_INFO + _move_key(route, INFO_KEYS) % INFOS)
        middle = walk[AT]
        row = advance(address(calls), number * samples * ploidy)
        held, placed = counts >> 32 & 0xFFFFFF, False
        for _ in range(counts >> 56 & 255):
            key = _move_key(route, FORMAT_KEYS)
            kind, size = _move_descriptor(route, FORMAT_KEYS)
            if (
                key == genotype_key
                and kind == INT8
                and 0 < size <= LONGEST_CALL
                and held == samples
                and not placed
            ):
                _move_calls(route, row, samples, ploidy, size)
                placed = True
            else:
                _move(route, FIRST_FORMAT + key % FORMATS, size * held)
        if walk[PASS] == SPLIT and not placed:
            for place in range(samples * ploidy):
                row[place] = 0
        _settle_size(route, start, middle - start - 8)
        _settle_size(route, start + 4, walk[AT] - middle)
        if walk[BROKEN]:
            return number
    return len(marks) - 1


@routine
def _move_cell(route: tuple, stream: int, first_stop: int, second_stop: int) -> tuple[int, int]:
    """Move text up to and with a tab, a newline or another stop. Return that and a hash of the text."""
    walk, records, store = route
    source, at, limit = records, walk[AT], walk[LIMIT]
    if walk[PASS] == JOIN:
        source, at, limit = store, walk[CURSORS + stream], walk[ENDS + stream]
    key = 0
    for place in range(at, limit):
        byte = widen(source[place])
        if byte in (TAB, NEWLINE, first_stop, second_stop):
            return (byte if _move(route, stream, place + 1 - at) >= 0 else NEWLINE), key
        key = (key * 31 + byte) & 0xFFFFFF
    walk[BROKEN] = 1
    return NEWLINE, 0


@step
def _read_call(text: Pointer, at: int, call: Pointer, ploidy: int) -> tuple[int, int]:
    """Parse a GT into `ploidy` bytes. Return its end and its length, 0 if it would print otherwise."""
    length, phased = 0, 0
    while True:
        allele = widen(text[at]) - ZERO
        if allele == DOT - ZERO:
            allele = -1
        elif not 0 <= allele <= 9:
            return at, 0
        elif allele and 0 <= text[at + 1] - ZERO <= 9:
            at += 1
            allele = allele * 10 + text[at] - ZERO
        if allele > MOST_ALLELE or length == LONGEST_CALL:
            return at, 0
        if length < ploidy:
            call[length] = 2 * allele + 2 + phased
        length, at = length + 1, at + 1
        after = text[at]
        if after != BAR and after != SLASH:
            for part in range(length, ploidy):
                call[part] = END_OF_CALL
            return at, (length if after in (TAB, COLON, NEWLINE) else 0)
        phased, at = widen(after == BAR), at + 1


@step
def _write_call(text: Pointer, at: int, call: Pointer, ploidy: int) -> int:
    for part in range(ploidy):
        byte = widen(call[part])
        if byte > 127:
            break
        if part:
            text[at] = BAR if byte & 1 else SLASH
            at += 1
        allele = (byte >> 1) - 1
        if allele > 9:
            text[at] = ZERO + allele // 10
            allele, at = allele % 10, at + 1
        text[at] = DOT if allele < 0 else ZERO + allele
        at += 1
    return at


@step
def _survey(route: tuple, samples: int, has_calls: bool) -> int:
    """Say what the samples' columns hold, or -1 if some are missing. The text ends with a newline."""
    walk, text, _ = route
    at, shape, ploidy = walk[AT], ONLY_CALLS if has_calls else NO_CALLS, 0
    for sample in range(samples):
        if shape != NO_CALLS:
            at, length = _read_call(text, at, text, 0)
            ploidy = max(ploidy, length)
            shape = NO_CALLS if length == 0 else CALLS_AND_MORE if text[at] == COLON else shape
        while text[at] != TAB and text[at] != NEWLINE:
            at += 1
        if (text[at] == NEWLINE) != (sample == samples - 1):
            return -1 if text[at] == NEWLINE else NO_CALLS
        at += 1
    if shape != NO_CALLS:
        walk[PLOIDY] = max(walk[PLOIDY], ploidy)
    return shape


@kernel
def _walk_text(
    walk_array: NDArray[np.int64],
    records: NDArray[np.uint8],
    store: NDArray[np.uint8],
    calls: NDArray[np.uint8],
    marks: NDArray[np.int64],
    field_array: NDArray[np.int64],
) -> int:
    """Return the number of sound lines."""
    walk, text, stored, fields = address(walk_array), address(records), address(store), address(field_array)
    route = (walk, text, stored)
    _, samples, ploidy = calls.shape
    direction = walk[PASS]
    for number in range(len(marks) - 1):
        marks[number, 0] = walk[AT]
        for stream in range(FILTER + 1):
            if _move_cell(route, stream, TAB, TAB)[0] != TAB:
                return number
        stop = SEMICOLON
        while stop == SEMICOLON:
            stop, key = _move_cell(route, INFO_KEYS, SEMICOLON, EQUALS)
            if stop == EQUALS:
                stop = _move_cell(route, FIRST_INFO + key % INFOS, SEMICOLON, TAB)[0]
        keys, has_calls = 0, False
        while stop == COLON or (stop == TAB and keys == 0):
            start = walk[AT]
            stop, key = _move_cell(route, FORMAT_KEYS, COLON, TAB)
            has_calls |= keys == 0 and walk[AT] == start + 3 and key == ord("G") * 31 + ord("T")
            fields[keys & 63] = FIRST_FORMAT + key % FORMATS
            keys += 1
        for spare in range(keys, 64):
            fields[spare] = FIRST_FORMAT

        if direction == COUNT:
            marks[number, 1] = (
                _survey(route, samples, has_calls and samples > 0) if stop == TAB else -(samples > 0)
            )
        shape, cursor = marks[number, 1], walk[CURSORS + LINE_SHAPE]
        if shape < 0 or (direction != COUNT and cursor >= walk[ENDS + LINE_SHAPE]):
            return number
        if direction == SPLIT:
            stored[cursor] = shape
        elif direction == JOIN:
            shape = widen(stored[cursor])
        walk[CURSORS + LINE_SHAPE] += 1

        row = advance(address(calls), number * samples * ploidy)
        if shape == NO_CALLS and direction == SPLIT:
            for place in range(samples * ploidy):
                row[place] = 0
        if shape == ONLY_CALLS:
            at = walk[AT]
            if direction == JOIN:
                if ploidy == 0 or at + 3 * samples * ploidy > walk[LIMIT]:
                    return number
                for sample in range(samples):
                    at = _write_call(text, at, advance(row, sample * ploidy), ploidy) + 1
                    text[at - 1] = TAB
                text[at - 1] = NEWLINE
            elif direction == SPLIT:
                for sample in range(samples):
                    at = _read_call(text, at, advance(row, sample * ploidy), ploidy)[0] + 1
            else:
                at += 2 * samples - 1
                while text[at] != NEWLINE:
                    at += 1
                at += 1
            walk[AT], stop = at, NEWLINE
        sample, field = 0, 0
        while stop != NEWLINE:
            stream = fields[field & 63]
            if field == 0 and shape != NO_CALLS:
                if sample >= samples or (direction == JOIN and walk[AT] + 3 * ploidy > walk[LIMIT]):
                    return number
                call = advance(row, sample * ploidy)
                if direction == JOIN:
                    walk[AT] = _write_call(text, walk[AT], call, ploidy)
                else:
                    walk[AT] = _read_call(text, walk[AT], call, ploidy)[0]
                stream = AFTER_CALL
            stop = _move_cell(route, stream, COLON, TAB)[0]
            sample, field = (sample, field + 1) if stop == COLON else (sample + 1, 0)
        if walk[BROKEN]:
            return number
    return len(marks) - 1
