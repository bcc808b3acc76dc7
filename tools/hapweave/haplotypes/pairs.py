"""Drawing the pair of patterns that a sample has in one block.

The passes hold eight samples side by side. Here they take turns, and the lanes hold one sample's candidates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Floats, Patterns, Unsigned
from hapweave.haplotypes.forward_backward import times_odds
from hapweave.haplotypes.lanes import (
    LANES,
    greater,
    if_less,
    lane_sum,
    leading,
    lesser,
    load,
    partner,
    rows,
    splat,
    splat_double,
    store,
    tagged,
)
from hapweave.support.jit import lean_kernel

LEAST_SCORE = 1e-30  # a tag would make 0 a denormal number
NO_CANDIDATE = -1.0
STRAIGHT, CROSSED = range(2)  # each haplotype continues as before, or the two exchange their continuations


class Pairs(NamedTuple):
    """One thread's buffers, each in rows of LANES."""

    mass: Floats  # [pattern of a block x STRAIGHT or CROSSED] from the messages on both sides
    score: Floats  # [pattern of a block]
    ranked: Floats  # [rank] tagged scores
    candidates: Unsigned  # [LANES] one sample's patterns
    candidate_mass: Floats  # [haplotype x STRAIGHT or CROSSED]
    chance: Floats  # [typed site of a block] of each candidate's minor allele
    odds: Floats  # [typed site of a block]
    running: NDArray[np.float64]  # [candidate x STRAIGHT or CROSSED] sum of the weights so far
    crossed: Floats  # [1] what was drawn


def room_for_pairs(patterns: int, typed: int) -> Pairs:
    """For blocks of up to so many patterns and typed sites."""
    return Pairs(
        rows(2 * patterns),
        rows(patterns + 1),
        rows(LANES // 2),
        np.zeros(LANES, np.uint32),
        rows(4),
        rows(typed),
        rows(typed),
        np.zeros((2 * LANES, LANES)),
        rows(1),
    )


@lean_kernel
def _rank(count: int, fit: Floats, pairs: Pairs) -> int:
    """Rank a sample's even patterns in its first lane, and the odd in its second. Returns the tags' mask."""
    mass, score, ranked = pairs.mass, pairs.score, pairs.ranked
    total = splat(0)
    for pattern in range(count):
        value = (load(mass, 2 * pattern) + load(mass, 2 * pattern + 1)) * load(fit, pattern)
        store(score, pattern, value)
        total += value
    store(score, count, NO_CANDIDATE * total)
    mask, scale = 1, 1 / total
    while 2 * mask < count:
        mask += mask + 1
    for rank in range(len(ranked)):
        store(ranked, rank, NO_CANDIDATE)
    for tag in range((count + 1) // 2):
        even, odd = load(score, 2 * tag) * scale, load(score, 2 * tag + 1) * scale
        value = if_less(0.5, leading(), even + partner(even), odd + partner(odd))
        value = tagged(value + LEAST_SCORE, tag, mask)
        for rank in range(LANES // 2):
            held = load(ranked, rank)
            store(ranked, rank, greater(held, value))
            value = lesser(held, value)
    return mask


@lean_kernel
def _gather(patterns: Patterns, first: int, sites: int, lane: int, mask: int, pairs: Pairs) -> None:
    """The masses and allele frequencies of one sample's candidates. Places that are left over weigh 0."""
    tags, chance = pairs.ranked.view(np.uint32), pairs.chance
    for typed in range(sites):
        store(chance, typed, 0)
    for candidate in range(LANES):
        rank, odd = candidate >> 1, candidate & 1
        real = pairs.ranked[rank, lane + odd] > 0
        pattern = np.uint32(2 * (tags[rank, lane + odd] & mask) + odd if real else 0)
        pairs.candidates[candidate] = first + pattern
        for haplotype in range(2):
            for way in (STRAIGHT, CROSSED):
                mass = pairs.mass[np.uint32(2 * pattern + way), np.uint32(lane + haplotype)]
                pairs.candidate_mass[2 * haplotype + way, candidate] = mass if real else 0
        start = patterns.entry_start[first + pattern :]
        for entry in range(np.uint32(start[0]), np.uint32(start[1])):
            chance[patterns.entry_typed[entry], candidate] = patterns.entry_frequency[entry]


@lean_kernel
def _weigh(patterns: Patterns, likelihood: Floats, error: Floats, lane: int, pairs: Pairs) -> None:
    """Sum up the pairs' weights: a row a candidate for the first haplotype, a lane for the second."""
    all_major = splat_double(1e280)  # high, so that a long run of minor alleles does not reach 0
    at = np.uint32(lane)
    for typed in range(len(likelihood)):
        none, one, two = likelihood[typed, 0, at], likelihood[typed, 1, at], likelihood[typed, 2, at]
        # Given the second haplotype, the genotype is evidence on the first.
        other = load(pairs.chance, typed) * (np.float32(1) - error[typed] - error[typed]) + error[typed]
        store(pairs.chance, typed, other)
        if_major, if_minor = other * (one - none) + none, other * (two - one) + one
        shift = (if_minor - if_major) * error[typed]
        all_major *= if_major + shift
        store(pairs.odds, typed, (if_minor - shift) / (if_major + shift))
    mass, total = pairs.candidate_mass, splat_double(0)
    for candidate in range(LANES):
        fit = times_odds(all_major, patterns, pairs.candidates[candidate], pairs.odds) + 1e-250
        for way in (STRAIGHT, CROSSED):
            total += fit * load(mass, 2 + way) * mass[way, candidate]
            store(pairs.running, 2 * candidate + way, total)


@lean_kernel
def draw_pairs(
    patterns: Patterns,
    block: int,
    fit: Floats,
    likelihood: Floats,
    error: Floats,
    noise: Floats,
    samples: int,
    pairs: Pairs,
    chances: Floats,
) -> None:
    """Draw each sample's patterns from its likeliest, and give their `chances` of the minor allele.

    `fit`, [pattern of the block, LANES], is the likelihood if the other haplotype were just as needed.
    """
    first, running = patterns.pattern_start[block], pairs.running
    mask = _rank(patterns.pattern_start[block + 1] - first, fit, pairs)
    store(pairs.crossed, 0, 0)
    for lane in range(0, 2 * samples, 2):
        _gather(patterns, first, len(chances), lane, mask, pairs)
        _weigh(patterns, likelihood, error, lane, pairs)
        left, second = lane_sum(load(running, 2 * LANES - 1)) * noise[0] * 0.999999, 0
        for candidate in range(LANES - 1):
            left -= running[-1, candidate]
            second += left >= 0
        bound, choice = running[-1, second] * noise[1] * 0.999999, 0
        for index in range(2 * LANES - 1):
            choice += running[index, np.uint32(second)] <= bound
        pairs.crossed[0, lane] = pairs.crossed[0, lane + 1] = choice & 1
        for typed in range(len(chances)):
            chances[typed, np.uint32(lane)] = pairs.chance[typed, np.uint32(choice >> 1)]
            chances[typed, np.uint32(lane + 1)] = pairs.chance[typed, np.uint32(second)]
