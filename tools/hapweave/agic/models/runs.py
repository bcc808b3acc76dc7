"""The model for many haplotypes: alleles in the order of the positional Burrows-Wheeler transform.

In that order a site is a few long runs, and a run tends to end where two neighbours have not matched for long.
A table gives each place a rough chance of a change. Places are gathered into stretches of about equal chance, and
the mixer codes a whole stretch in one step, so the work follows the number of runs and not the number of alleles.
"""

import numpy as np
from numpy.typing import NDArray

from hapweave.agic.models.lanes import address, advance, bit_count, bit_length, copy
from hapweave.agic.models.mixer import (
    DECODING,
    REGISTERS,
    Pointer,
    code,
    code_chance,
    code_count,
    level,
    log2,
    mixer_at,
    new_mixers,
    step,
)
from hapweave.support.jit import kernel

CLASSES = 512  # of places, by how long they have matched their neighbours
KINDS = 48  # of sites, by the number and length of their runs
CERTAIN = 1 << 20  # a chance of one in the table
NEIGHBOURHOODS = 64
CLOCK, ROW, LAST_CHANGES, LAST_LENGTH, LAST_MAJOR, LAST_MINOR, SIDE = range(7)


class RunModel:
    """Codes rows of one byte a haplotype, and remembers them from one call to the next."""

    def __init__(self, columns: int) -> None:
        self._mixers = new_mixers(7)
        self._registers = np.zeros(8, np.int64)
        self._sorting = np.zeros((2, 3, columns + 2), np.int32)
        self._sorting[0, 0] = np.arange(columns + 2)
        self._hazards = np.zeros((KINDS, 3, 2 * CLASSES), np.int32)
        self._hazards[:, 0] = CERTAIN >> 7
        self._visits = np.zeros(KINDS, np.int64)
        self._haplotypes = np.zeros((4, columns + 2), np.int32)
        self._runs = np.zeros((2, columns + 2), np.int32)
        self._classes = np.zeros(columns + 2, np.uint16)
        self._sorted = np.zeros(columns + 8, np.uint8)
        self._counts = np.zeros(256, np.int64)

    def code(self, coder: NDArray[np.int64], rows: NDArray[np.uint8]) -> None:
        """Encode `rows`, or decode into them."""
        intact = _code_rows(
            coder,
            coder[REGISTERS:].view(np.uint8),
            rows,
            self._mixers,
            self._registers,
            self._sorting,
            self._hazards,
            self._visits,
            self._haplotypes,
            self._runs,
            self._classes,
            self._sorted,
            self._counts,
        )
        if not intact:
            raise ValueError("its runs do not fit the row")


@step
def _find_runs(
    row: Pointer,
    order: Pointer,
    width: int,
    line: Pointer,
    starts: Pointer,
    symbols: Pointer,
    counts: Pointer,
) -> tuple[int, int]:
    """List the runs of a row. Run 0 has the commonest symbol and may be empty. Give the changes and the other alleles."""
    for place in range(width):
        line[place] = row[order[place]]
    starts[1], symbols[1] = 0, line[0]
    runs, place = 1, 1
    while place < width:
        end = min(place + 32, width)
        differs = np.uint8(end - place < 32)
        if not differs:
            for offset in range(32):
                differs = np.uint8(differs | (line[place + offset] ^ line[place + offset - 1]))
        if differs:
            for inner in range(place, end):
                starts[runs + 1], symbols[runs + 1] = inner, line[inner]
                runs += line[inner] != line[inner - 1]
        place = end
    starts[runs + 1] = width
    major = symbols[1]
    for run in range(1, runs + 1):
        counts[symbols[run]] = 0
    for run in range(1, runs + 1):
        counts[symbols[run]] += starts[run + 1] - starts[run]
        if counts[symbols[run]] > counts[major]:
            major = symbols[run]
    starts[0], symbols[0] = 0, major
    if symbols[1] == major:
        copy(starts, advance(starts, 1), runs + 1)
        copy(symbols, advance(symbols, 1), runs)
        runs -= 1
    return runs, width - counts[major]


@step
def _classify(classes: Pointer, differed: Pointer, differed_rare: Pointer, width: int, clock: int) -> None:
    for place in range(width):
        above = min(bit_length(np.int32(clock - differed[place])), np.int32(15))
        below = min(bit_length(np.int32(clock - differed[place + 1])), np.int32(15))
        rare = min(bit_length(np.int32(clock - differed_rare[place])), np.int32(15))
        classes[place] = above << 5 | below >> 1 << 2 | rare >> 2


@step
def _update_hazards(
    table: Pointer, classes: Pointer, starts: Pointer, symbols: Pointer, changes: int, width: int
) -> None:
    seen, changed = advance(table, 2 * CLASSES), advance(table, 4 * CLASSES)
    for run in range(changes + 1):
        side = CLASSES * (symbols[run] != symbols[0])
        for place in range(starts[run] + (run > 0), min(starts[run + 1] + 1, width)):
            seen[side + classes[place]] += 1
        if run < changes:
            changed[side + classes[starts[run + 1]]] += 1
    for cell in range(2 * CLASSES):
        if seen[cell] > 0:
            table[cell] = (changed[cell] * 8 + 1) * CERTAIN // (seen[cell] * 8 + 64) + 1
            if seen[cell] > 1 << 28:
                seen[cell] >>= 1
                changed[cell] >>= 1


@step
def _sort(
    old: Pointer, new: Pointer, stride: int, starts: Pointer, symbols: Pointer, changes: int, clock: int
) -> None:
    """Move the other alleles behind the commonest, and note when each new pair of neighbours last differed."""
    filled = 0
    for side in range(2):
        latest, latest_rare = clock, clock
        for run in range(changes + 1):
            start, length = starts[run], starts[run + 1] - starts[run]
            if length == 0:
                continue
            differed, differed_rare = advance(old, stride + start), advance(old, 2 * stride + start)
            if (symbols[run] != symbols[0]) == side:
                for plane in range(3):
                    copy(advance(new, plane * stride + filled), advance(old, plane * stride + start), length)
                new[stride + filled] = max(latest, differed[0])
                new[2 * stride + filled] = max(latest_rare, differed_rare[0])
                latest, latest_rare = 0, 0
                filled += length
            else:
                most = np.int32(latest)
                for place in range(length):
                    most = max(most, differed[place])
                latest, latest_rare = np.int64(most), max(latest_rare, differed_rare[0])


@kernel
def _code_rows(
    coder_array: NDArray[np.int64],
    data_array: NDArray[np.uint8],
    rows: NDArray[np.uint8],
    mixer_array: NDArray[np.int32],
    registers: NDArray[np.int64],
    sorting: NDArray[np.int32],
    hazards: NDArray[np.int32],
    visits: NDArray[np.int64],
    haplotypes: NDArray[np.int32],
    runs: NDArray[np.int32],
    class_array: NDArray[np.uint16],
    line: NDArray[np.uint8],
    count_array: NDArray[np.int64],
) -> bool:
    coder, data, mixers = address(coder_array), address(data_array), address(mixer_array)
    classes, counts = address(class_array), address(count_array)
    K = advance(mixers, 32)
    width = rows.shape[1]
    stride = width + 2
    starts = address(runs)
    symbols = advance(starts, stride)
    history = address(haplotypes)  # the last 32 common sites, a bit each
    carried, changed_at, loner = (
        advance(history, stride),
        advance(history, 2 * stride),
        advance(history, 3 * stride),
    )
    decoding = coder[DECODING]
    to_neighbourhood = (NEIGHBOURHOODS << 32) // width
    for number in range(rows.shape[0]):
        row = advance(address(rows), number * width)
        order = advance(address(sorting), registers[SIDE] * 3 * stride)
        differed, differed_rare = advance(order, stride), advance(order, 2 * stride)
        registers[ROW] += 1
        clock, stamp = registers[CLOCK], registers[ROW]
        changes, length, several = 0, 0, 0
        if not decoding:
            changes, minors = _find_runs(row, order, width, address(line), starts, symbols, counts)
            length = min(bit_length(minors // ((changes + 1) // 2 + (changes == 0))), 11) // 2
            for run in range(2, changes + 1):
                several |= symbols[run] != symbols[run & 1]
        major = (
            code_count(coder, data, mixer_at(mixers, 2), 0, registers[LAST_MAJOR], np.int64(symbols[0])) & 255
        )
        changes = code_count(coder, data, mixer_at(mixers, 3), registers[LAST_CHANGES], major, changes)
        if changes > width:
            return False
        symbols[0], starts[0] = major, 0
        if changes:
            shape = code_count(
                coder,
                data,
                mixer_at(mixers, 4),
                level(changes) * 4 + (major >> 1 & 3),
                registers[LAST_LENGTH],
                length + 6 * several,
            )
            length, several = shape % 6, shape // 6
            _classify(classes, differed, differed_rare, width, clock)
        registers[LAST_MAJOR], registers[LAST_CHANGES], registers[LAST_LENGTH] = major, level(changes), length
        kind = min(bit_length(changes >> 1), 7) * 6 + length
        table = advance(address(hazards), kind * 6 * CLASSES)

        for cell in range(NEIGHBOURHOODS):
            counts[cell] = 0
        place, minors, previous_length, opening, other = 0, 0, 0, 0, 0
        always, ever, shared = -1, 0, 0
        for run in range(changes):
            target = starts[run + 1]
            minor = np.int64(symbols[run] != major)
            hazard = advance(table, minor * CLASSES)
            flag = minor << 7
            left = log2(changes - run)
            weakest = 1 << 20  # the shortest match within this run
            end, mass, inside = place, 0, 0
            while True:
                if place >= width:
                    return False
                if not inside:
                    mass, end = np.int64(hazard[classes[place]]), place + 1
                    if mass < K[0] << 10:
                        while end < width and mass < K[1] << 10:
                            more = hazard[classes[end]]
                            if more >= K[0] << 10:
                                break
                            mass += more
                            end += 1
                pace = flag | max(0, min(127, 100 + (left - log2(width - place) >> 6)))
                so_far = flag | level(place - starts[run])
                if not inside and end > place + 1:
                    odds = log2(mass) - 20 * 256
                    features = (
                        flag | (odds + 21 * 256) >> 6,
                        pace,
                        so_far,
                        flag | kind,
                        flag | opening,
                        flag | level(weakest),
                        flag | previous_length,
                        flag | level(end - place),
                        flag | min(changes - run, 7) << 4 | place * 16 // width,
                        flag | min(bit_count((history[order[place]] ^ other) & 0xFFFFFFFF), 31),
                        flag
                        | min(
                            bit_count(
                                (always & ~history[order[place]] | ~ever & history[order[place]]) & 0xFFFFFFFF
                            ),
                            15,
                        )
                        << 3
                        | min(shared, 7),
                        flag | level(clock - differed[place]),
                    )
                    if not code(
                        coder, data, mixer_at(mixers, 0), features, minor, odds, np.int64(target < end)
                    ):
                        place = end
                        continue
                    inside = 1
                    while end - place > K[2]:
                        middle, part = (place + end) >> 1, 0
                        for inner in range(place, middle):
                            part += hazard[classes[inner]]
                        chance = max(64, min(65472, (part << 16) // mass))
                        if code_chance(coder, data, chance, np.int64(target < middle)):
                            end, mass = middle, part
                        else:
                            place, mass = middle, mass - part
                    continue
                if inside and end == place + 1:
                    break
                own = np.int64(hazard[classes[place]])
                odds = log2(own) - log2((mass if inside else CERTAIN + 1) - own)
                column = np.int64(order[place])
                past = np.int64(history[column])
                above = clock - differed[place]
                near = counts[column * to_neighbourhood >> 32]
                single = (
                    flag | inside << 6 | max(0, min(63, (odds >> 7) + 40)),
                    pace if not inside else flag,
                    so_far,
                    flag | inside << 6 | kind,
                    flag | opening,
                    flag | level(weakest),
                    flag | previous_length,
                    flag | inside << 6 | level(above),
                    flag | level(clock - differed[place + 1]),
                    flag | level(clock - differed_rare[place]),
                    flag | level(clock - differed_rare[place + 1]),
                    flag | min(bit_count((past ^ other) & 0xFFFFFFFF), 31) | (run > 0) << 5,
                    flag | min(bit_count((past ^ history[order[max(place - 1, 0)]]) & 0xFFFFFFFF), 31),
                    flag
                    | min(bit_count((always & ~past | ~ever & past) & 0xFFFFFFFF), 15) << 3
                    | min(shared, 7),
                    flag | min(level(near), 7) << 4 | min(level(minors), 15),
                    flag | (carried[column ^ 1] == stamp) << 6 | level(stamp - carried[column]),
                    flag | level(stamp - changed_at[column]),
                    flag | level(loner[column] * 4096 // (stamp + 256)),
                    flag | min(changes - run, 7) << 4 | place * 16 // width,
                    flag | level(stamp - changed_at[order[max(place - 1, 0)]]),
                )
                if code(
                    coder,
                    data,
                    mixer_at(mixers, 1),
                    single,
                    minor * 2 + inside,
                    odds,
                    np.int64(target == place),
                ):
                    break
                weakest = min(weakest, above)
                mass -= own
                place += 1

            starts[run + 1] = place
            previous_length, opening = level(place - starts[run]), level(clock - differed[place])
            changed_at[order[place]] = stamp
            if place:
                other = np.int64(history[order[place - 1]])
            if minor:
                loner[order[place - 1]] += place - starts[run] == 1
                minors += place - starts[run]
                shared += 1
                for inner in range(starts[run], place):
                    column = np.int64(order[inner])
                    carried[column] = stamp
                    counts[column * to_neighbourhood >> 32] += 1
                    always &= history[column]
                    ever |= history[column]
            if several or run == 0:
                before = np.int64(symbols[run - 1]) if run else 255
                symbol = np.int64(symbols[run + 1])
                same = (before, np.int64(symbols[run]), previous_length, opening)
                if run and code(coder, data, mixer_at(mixers, 6), same, minor, 0, np.int64(symbol == before)):
                    symbol = before
                else:
                    symbol = code_count(
                        coder, data, mixer_at(mixers, 5), np.int64(symbols[run]), before, symbol
                    )
                symbols[run + 1] = symbol & 255
            else:
                symbols[run + 1] = symbols[run - 1]
            place += 1
        starts[changes + 1] = width
        if symbols[changes] != major:
            minors += width - starts[changes]

        if decoding:
            for column in range(width):
                row[column] = major
            for run in range(1, changes + 1):
                symbol = symbols[run]
                if symbol != major:
                    for inner in range(starts[run], starts[run + 1]):
                        row[order[inner]] = symbol
        if changes == 0:
            continue
        visits[kind] += 1
        if visits[kind] < 64 or visits[kind] % K[4] == 0:
            _update_hazards(table, classes, starts, symbols, changes, width)
        registers[CLOCK] = clock = clock + 1
        if minors < K[3] or minors < changes * K[5] >> 4:
            for run in range(1, changes + 1):
                differed_rare[starts[run]] = clock
        else:
            registers[SIDE] ^= 1
            _sort(
                order,
                advance(address(sorting), registers[SIDE] * 3 * stride),
                stride,
                starts,
                symbols,
                changes,
                clock,
            )
        if minors * K[6] > width:
            for column in range(width):
                history[column] = history[column] << 1 | (row[column] != major)
    return True
