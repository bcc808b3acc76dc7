"""The model for unphased, gappy or few genotypes: each call in turn, in the order of the samples.

Two panels vote on a call. Earlier samples vote with their call at this site, and gain weight by agreeing with
this sample along the genome. Earlier sites vote with this sample's call there, and gain weight by agreeing
with this site along the samples. The mixer adds what samples with the same recent calls had here.
"""

import numpy as np
from numpy.typing import NDArray

from hapweave.agic.models.lanes import VOTERS, address, advance, bit_length, reweigh, tally
from hapweave.agic.models.mixer import (
    DECODING,
    REGISTERS,
    Pointer,
    code,
    code_count,
    level,
    log2,
    mixer_at,
    new_mixers,
    step,
    widen,
)
from hapweave.support.jit import kernel

MAJOR, MINOR, HETEROZYGOUS, UNCALLED, OTHER = range(5)  # the roles of a call at its site
LONGEST_CALL = 6  # bytes
SITES = 64  # earlier sites that vote, each once as it is and once with its alleles exchanged
WINDOW = 256  # earlier samples that vote
CELLS = 1 << 12  # of a table of contexts
TABLES = 6
MOST_DISTINCT = 16  # calls of a site that compete for a role
ROW, HAD_OTHERS = 4, 5  # registers 0 to 3 hold the last site's calls by role
IS_MINOR, IS_HETEROZYGOUS, IS_GAP, PALETTE, ANY_OTHER, IS_OTHER, OTHER_BYTE = range(7)  # the mixers
HISTORY, GAPS, GAP_RATE, MISS_RATE, HET_RATE, MISSES, LAST_OTHER, SLOW_GAP_RATE = range(8)


class VoteModel:
    """Codes rows of calls, `ploidy` bytes each, and remembers them from one call to the next.

    `roles` gives the likely role of a call (MAJOR for any homozygote) by its first two bytes.
    Only encoding uses it.
    """

    def __init__(self, columns: int, ploidy: int, roles: NDArray[np.uint8]) -> None:
        self._ploidy = ploidy
        self._roles = roles
        window = min(-(-columns // VOTERS) * VOTERS, WINDOW)
        self._mixers = new_mixers(OTHER_BYTE + 1)
        self._registers = np.zeros(8, np.int64)
        self._sample_weights = np.full((columns, window), 32768 // window, np.uint16)
        self._site_votes = np.zeros((columns, 2 * SITES), np.uint8)
        self._site_weights = np.zeros(2 * SITES, np.uint16)
        self._sample_votes = np.zeros(window + columns, np.uint8)
        self._samples = np.zeros((columns, 8), np.int64)
        self._tables = np.zeros(TABLES * CELLS, np.int32)
        self._calls = np.zeros(columns + 2 * MOST_DISTINCT + 4, np.int64)

    def code(self, coder: NDArray[np.int64], rows: NDArray[np.uint8]) -> None:
        """Encode `rows`, or decode into them."""
        _code_rows(
            coder,
            coder[REGISTERS:].view(np.uint8),
            rows,
            self._ploidy,
            self._roles,
            self._mixers,
            self._registers,
            self._sample_weights,
            self._sample_votes,
            self._site_weights,
            self._site_votes,
            self._samples,
            self._tables,
            self._calls,
        )


@step
def _assign_roles(calls: Pointer, columns: int, roles: Pointer, palette: Pointer) -> int:
    """Fill `palette` with the commonest call for each role, or -1. Say whether any call has none."""
    distinct, counts = advance(palette, 4), advance(palette, 4 + MOST_DISTINCT)
    found, placed = 0, 0
    for column in range(columns):
        at = 0
        while at < found and distinct[at] != calls[column]:
            at += 1
        if at == found < MOST_DISTINCT:
            distinct[at], counts[at] = calls[column], 0
            found += 1
        if at < found:
            counts[at] += 1
    for turn in range(8):  # in the second round a free role takes a call of any kind
        role, best = turn & 3, -1
        if turn < 4:
            palette[role] = -1
        for at in range(found):
            fits = turn >= 4 or roles[distinct[at] & 0xFFFF] == (role if role > MINOR else MAJOR)
            if fits and palette[role] < 0 and counts[at] > (counts[best] if best >= 0 else 0):
                best = at
        if best >= 0:
            palette[role] = distinct[best]
            placed += counts[best]
            counts[best] = 0
    return widen(placed < columns)


@step
def _odds(ones: int, zeros: int) -> int:
    return log2(ones + 1) - log2(zeros + 1)


@step
def _byte(odds: int) -> int:
    """Log odds as a feature, in steps of half a bit."""
    return (odds >> 7) + 64


@step
def _recent(tables: Pointer, table: int, context: int, stamp: int) -> tuple[int, int]:
    """The cell of a context, and the last four calls that followed it at this site, two bits each."""
    cell = table * CELLS + (context * 0x2545F491 >> 20 & CELLS - 1)
    return cell, (tables[cell] & 255 if tables[cell] >> 8 == stamp else 0)


@step
def _settle(
    weights: Pointer, votes: Pointer, steps: int, sums: tuple, role: int, doubt: int, floor: int
) -> None:
    """Bayes' rule for a panel. A wrong voter keeps 1 / 2**doubt of its weight; all get `floor`."""
    right = sums[0] if role == 0 else sums[1] if role == 1 else sums[2]
    evidence = right + ((sums[0] + sums[1] + sums[2] - right) >> doubt) + 1
    factor = widen(np.uint32((65535 - steps * VOTERS * floor) << 14) // np.uint32(evidence))
    reweigh(weights, votes, steps, 1 << role, factor, factor >> doubt, floor)


@kernel
def _code_rows(
    coder_array: NDArray[np.int64],
    data_array: NDArray[np.uint8],
    rows: NDArray[np.uint8],
    ploidy: int,
    roles: NDArray[np.uint8],
    mixer_array: NDArray[np.int32],
    registers: NDArray[np.int64],
    sample_weights: NDArray[np.uint16],
    sample_vote_array: NDArray[np.uint8],
    site_weight_array: NDArray[np.uint16],
    site_vote_array: NDArray[np.uint8],
    samples: NDArray[np.int64],
    table_array: NDArray[np.int32],
    call_array: NDArray[np.int64],
) -> None:
    coder, data, mixers = address(coder_array), address(data_array), address(mixer_array)
    tables, calls, site_weights = address(table_array), address(call_array), address(site_weight_array)
    columns, window = sample_weights.shape
    sample_votes = advance(address(sample_vote_array), window)
    palette = advance(calls, columns)
    decoding = coder[DECODING]
    for number in range(rows.shape[0]):
        row = advance(address(rows), number * rows.shape[1])
        others = 0
        if not decoding:
            for column in range(columns):
                call = 0
                for part in range(ploidy):
                    call |= widen(row[column * ploidy + part]) << 8 * part
                calls[column] = call
            others = _assign_roles(calls, columns, address(roles), palette)
        above, present = 0, 0
        for role in range(4):
            call = 0
            for part in range(ploidy):  # 0 stands for no call in this role
                byte = (palette[role] >> 8 * part & 255) + 1 if palette[role] >= 0 else 0
                context = role + 4 * part + 8 * (above if part == 0 else call >> 8 * part - 8)
                byte = code_count(
                    coder,
                    data,
                    mixer_at(mixers, PALETTE),
                    context,
                    (registers[role] & 63) * 4 + role + part * 128,
                    byte,
                )
                call = call | (byte - 1 & 255) << 8 * part if byte else -1
                if byte == 0:
                    break
            palette[role], registers[role], above = call, call, above * 3 + call + 1 & 31
            present |= (call >= 0) << role
        others = code_count(coder, data, mixer_at(mixers, ANY_OTHER), present, registers[HAD_OTHERS], others)
        registers[HAD_OTHERS] = others
        varies = present & 6 != 0
        registers[ROW] += varies
        stamp = registers[ROW] & 0x7FFFFF
        slot = stamp % SITES
        for age in range(SITES):
            at = (slot - 1 - age) % SITES * 2
            site_weights[at] = site_weights[at + 1] = 6000 // (age + 1)

        gaps, recent_gaps, gap_run = 0, 0, 0
        minors, hets, misses, recent_misses, lately = 0, 0, 0, 0, 0
        last_other, seen_others = 0, 0
        for column in range(columns):
            sample = advance(address(samples), column * 8)
            call = calls[column]
            role = OTHER
            for candidate in range(4):
                role = candidate if call == palette[candidate] else role
            steps = (min(column, window) + VOTERS - 1) // VOTERS
            weights = advance(address(sample_weights), (column + 1) * window - steps * VOTERS)
            votes = advance(sample_votes, column - steps * VOTERS)
            site_votes = advance(address(site_vote_array), column * 2 * SITES)
            by_sample = tally(weights, votes, steps)
            by_site = tally(site_weights, site_votes, 2 * SITES // VOTERS)
            allele_sample, allele_site = _odds(by_sample[1], by_sample[0]), _odds(by_site[1], by_site[0])
            seen = min(level(column), 15)

            known = True
            if present & 8:
                odds = _odds(gaps * 4, (column - gaps) * 4 + 32)
                gap_features = (
                    _byte(odds),
                    sample[GAPS] & 255,
                    level(sample[GAP_RATE] >> 4),
                    gap_run & 255,
                    level(recent_gaps >> 6),
                    _byte(_odds(by_sample[3], 65535 - by_sample[3])),
                    _byte(_odds(by_site[3], 65535 - by_site[3])),
                    _byte(allele_sample),
                    level(by_sample[2] + by_site[2] >> 4),
                    level(sample[HET_RATE] >> 8),
                    level(sample[SLOW_GAP_RATE] >> 4),
                )
                known = not code(
                    coder,
                    data,
                    mixer_at(mixers, IS_GAP),
                    gap_features,
                    seen,
                    odds,
                    widen(role == UNCALLED),
                )
                role = role if known else UNCALLED
                gap = widen(not known)
                gaps += gap
                gap_run = gap_run << 1 | gap
                recent_gaps += (gap << 16) - recent_gaps >> 5
                sample[GAPS] = sample[GAPS] << 1 | gap
                sample[GAP_RATE] += (gap << 16) - sample[GAP_RATE] >> 5
                sample[SLOW_GAP_RATE] += (gap << 20) - sample[SLOW_GAP_RATE] >> 9
            if known and others:
                left = calls[column - 1] if column else 0
                other_features = (
                    level(seen_others * 256 // (column + 1)),
                    left + (left >> 8) * 16,
                    widen(sample[LAST_OTHER] >> 48 == stamp - 1 & 0x7FFF),
                    _byte(allele_sample),
                )
                if code(coder, data, mixer_at(mixers, IS_OTHER), other_features, 0, 0, widen(role == OTHER)):
                    value = 0
                    for part in range(ploidy):
                        byte = code_count(
                            coder,
                            data,
                            mixer_at(mixers, OTHER_BYTE),
                            (last_other >> 8 * part) + part * 64,
                            value >> 8 * part - 8 if part else sample[LAST_OTHER],
                            call >> 8 * part & 255,
                        )
                        value |= (byte & 255) << 8 * part
                    known, role, call, last_other = False, OTHER, value, value
                    sample[LAST_OTHER] = value | (stamp & 0x7FFF) << 48
                    seen_others += 1

            guess = widen(allele_sample + allele_site > 0)
            if by_sample[2] + by_site[2] > by_sample[guess] + by_site[guess]:
                guess = HETEROZYGOUS
            if known and varies:
                history = sample[HISTORY]
                cell0, recent0 = _recent(tables, 0, history & 0x3, stamp)
                cell1, recent1 = _recent(tables, 1, history & 0x3F, stamp)
                cell2, recent2 = _recent(tables, 2, history & 0xFFF, stamp)
                cell3, recent3 = _recent(tables, 3, (history & 0xFFFFFF) * 0x9E3779B1 >> 24, stamp)
                cell4, recent4 = _recent(
                    tables, 4, (history & 0xFFFFFFFFFFFF) * 0x1E3779B97F4A7C15 >> 40, stamp
                )
                cell5, recent5 = _recent(tables, 5, (allele_sample >> 9) * 64 + (allele_site >> 9), stamp)
                het_sample = _odds(by_sample[2], by_sample[0] + by_sample[1])
                het_site = _odds(by_site[2], by_site[0] + by_site[1])
                features = (
                    _byte(allele_sample),
                    _byte(allele_site),
                    recent0,
                    recent1,
                    recent2,
                    recent3,
                    recent4,
                    recent5,
                    lately & 255,
                    _byte(_odds(2 * minors, 2 * (column - gaps - minors - hets))),
                    _byte(het_sample),
                    _byte(het_site),
                    level(misses * 512 // (column + 4)) | min(bit_length(column >> 2), 7) << 5,
                    level(sample[MISS_RATE] >> 6),
                    level(recent_misses >> 8) << 4 | sample[MISSES] & 15,
                    level(sample[HET_RATE] >> 8) << 2 | history & 3,
                    level(hets * 1024 // (column + 1)),
                    history & 255,
                )
                if present & 4 and code(
                    coder,
                    data,
                    mixer_at(mixers, IS_HETEROZYGOUS),
                    features,
                    seen,
                    het_sample + het_site >> 1,
                    widen(role == HETEROZYGOUS),
                ):
                    role = HETEROZYGOUS
                elif present & 2:
                    role = code(
                        coder,
                        data,
                        mixer_at(mixers, IS_MINOR),
                        features,
                        seen,
                        allele_sample + allele_site >> 1,
                        widen(role == MINOR),
                    )
                else:
                    role = MAJOR
                mark = stamp << 8 | role + 1
                tables[cell0] = mark | recent0 << 2 & 255
                tables[cell1] = mark | recent1 << 2 & 255
                tables[cell2] = mark | recent2 << 2 & 255
                tables[cell3] = mark | recent3 << 2 & 255
                tables[cell4] = mark | recent4 << 2 & 255
                tables[cell5] = mark | recent5 << 2 & 255
                _settle(weights, votes, steps, by_sample, role, 7, 8)
                _settle(site_weights, site_votes, 2 * SITES // VOTERS, by_site, role, 4, 16)
                miss = widen(role != guess)
                minors += role == MINOR
                hets += role == HETEROZYGOUS
                misses += miss
                lately = lately << 2 | role + 1
                recent_misses += (miss << 16) - recent_misses >> 4
                sample[MISSES] = sample[MISSES] << 1 | miss
                sample[MISS_RATE] += (miss << 16) - sample[MISS_RATE] >> 6
                sample[HET_RATE] += ((role == HETEROZYGOUS) << 16) - sample[HET_RATE] >> 4
                guess = role
            elif known:
                role = guess = MAJOR
            # A call that is not known votes with its guess.
            sample_votes[column] = 1 << guess | (not known) << 3
            if varies:
                sample[HISTORY] = sample[HISTORY] << 2 | guess
                site_votes[2 * slot] = 1 << guess | (not known) << 3
                site_votes[2 * slot + 1] = 1 << (guess ^ (guess < HETEROZYGOUS)) | (not known) << 3
            if decoding:
                calls[column] = call = call if role == OTHER else palette[role]
                for part in range(ploidy):
                    row[column * ploidy + part] = call >> 8 * part & 255
