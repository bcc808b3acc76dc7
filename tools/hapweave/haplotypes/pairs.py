"""The pairs of patterns that could give one sample's genotypes, block by block."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Chain, Floats, Patterns, Unsigned
from hapweave.haplotypes.forward_backward import (
    times_odds,
)
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.lanes import (
    LANES,
    if_less,
    lanes_above,
    load,
    rows,
    splat_double,
    store,
)
from hapweave.haplotypes.posterior import ERROR
from hapweave.support.jit import lean_kernel

PLAUSIBLE = 3e-4  # pairs of patterns less likely than this, relative to the best pair, are not drawn
NOISE_ROWS = 16381


class Pairs(NamedTuple):
    """The tables and buffers for sampling one sample after another."""

    error: Floats  # [typed site] chance that an allele differs from its group's
    table_start: Indexes  # [block]
    table: Floats  # each block's [pattern, typed site] chance of the minor allele
    prior: Floats  # [pattern of a block] share of the panel
    noise: Floats  # [NOISE_ROWS and a margin, LANES] uniform; the same for every sample
    pair_start: Indexes  # [pattern] for this sample, the plausible partners of each pattern
    pair_pattern: Unsigned
    pair_likelihood: Floats
    candidates: Unsigned  # [pattern of a block]
    square: NDArray[np.float64]  # [candidate, padded candidate] of a block, and one more row
    straight_rows: Floats  # [row of a block, LANES] mass if each haplotype continues as before
    crossed_rows: Floats  # and if the two exchange their continuations
    straight: Floats  # [pattern of a block, LANES]
    crossed: Floats
    weight: Floats  # [2 x pattern of a block, LANES]
    drawn: Floats  # [1, LANES]
    odds: Floats  # [typed site of a block, LANES]


def prepare_pairs(chains: Sequence[Chain], patterns: Sequence[Patterns], error: Floats, seed: int) -> Pairs:
    """Large enough for any of the sets of groups."""
    sizes = [(np.diff(own.pattern_start).astype(np.int64), np.diff(own.typed_start)) for own in patterns]
    most = max(int(-(-counts.max() // LANES) * LANES) for counts, _ in sizes)
    most_typed = max(int(typed.max()) for _, typed in sizes)
    most_pairs = max(int(counts @ counts) for counts, _ in sizes) + 1
    block_rows = max(int(np.diff(chain.row_start).max()) for chain in chains)
    return Pairs(
        error=error,
        table_start=np.zeros(max(len(chain.site_start) for chain in chains), np.int32),
        table=np.empty(max(int(counts @ typed) for counts, typed in sizes), np.float32),
        prior=np.empty(most, np.float32),
        noise=np.random.default_rng(seed).random((NOISE_ROWS + 2 * most_typed + 2, LANES), np.float32),
        pair_start=np.zeros(max(int(counts.sum()) for counts, _ in sizes) + 1, np.int32),
        pair_pattern=np.empty(most_pairs, np.uint32),
        pair_likelihood=np.empty(most_pairs, np.float32),
        candidates=np.zeros(most, np.uint32),
        square=np.zeros(most * most + LANES),
        straight_rows=rows(block_rows),
        crossed_rows=rows(block_rows),
        straight=rows(most),
        crossed=rows(most),
        weight=rows(2 * most),
        drawn=rows(1),
        odds=rows(most_typed),
    )


@lean_kernel
def _tabulate(patterns: Patterns, block: int, sites: int, pairs: Pairs) -> None:
    first, stop = patterns.pattern_start[block], patterns.pattern_start[block + 1]
    table = pairs.table[pairs.table_start[block] :]
    pairs.table_start[block + 1] = pairs.table_start[block] + (stop - first) * sites
    error = pairs.error[patterns.typed_start[block] :]
    for pattern in range(first, stop):
        chances = table[(pattern - first) * sites :]
        for typed in range(sites):
            chances[typed] = error[typed]
        for entry in range(patterns.entry_start[pattern], patterns.entry_start[pattern + 1]):
            site = patterns.entry_typed[entry]
            chances[site] += (1 - 2 * error[site]) * patterns.entry_frequency[entry]


@lean_kernel
def _find_candidates(patterns: Patterns, block: int, genotypes: Floats, pairs: Pairs) -> int:
    """List the block's patterns that would be plausible if the other haplotype were just as needed."""
    first, stop, bounds = patterns.pattern_start[block], patterns.pattern_start[block + 1], pairs.square
    for typed in range(len(genotypes)):
        if_major, if_minor = (
            max(genotypes[typed, 0], genotypes[typed, 1]),
            max(genotypes[typed, 1], genotypes[typed, 2]),
        )
        store(pairs.odds, typed, (if_minor + ERROR * if_major) / (if_major + ERROR * if_minor))
    best = 0.0
    for pattern in range(stop - first):
        store(bounds, pattern, times_odds(splat_double(1e-130), patterns, first + pattern, pairs.odds))
        best = max(best, bounds[pattern * LANES])
    count = 0
    for pattern in range(stop - first):
        pairs.candidates[count] = pattern
        count += bounds[pattern * LANES] >= PLAUSIBLE * best
    return count


@lean_kernel
def _weigh_candidates(patterns: Patterns, block: int, genotypes: Floats, count: int, pairs: Pairs) -> float:
    """Fill `pairs.square` with the likelihood of each pair of candidates, and return the greatest."""
    first, vectors, sites = patterns.pattern_start[block], -(-count // LANES), len(genotypes)
    square, odds, table = pairs.square, pairs.odds, pairs.table[pairs.table_start[block] :]
    error, top = pairs.error[patterns.typed_start[block] :], splat_double(0)
    for vector in range(vectors):
        # Each lane takes a candidate for the other haplotype, which makes the genotypes evidence on this one.
        for lane in range(LANES):
            chances = table[pairs.candidates[min(vector * LANES + lane, count - 1)] * sites :]
            for typed in range(sites):
                odds[typed, lane] = chances[typed]
        all_major = splat_double(1e280)  # high, so that a long run of minor alleles does not reach 0
        for typed in range(sites):
            none, one, two = genotypes[typed, 0], genotypes[typed, 1], genotypes[typed, 2]
            other = load(odds, typed)
            if_major, if_minor = other * (one - none) + none, other * (two - one) + one
            shift = (if_minor - if_major) * error[typed]
            all_major *= if_major + shift
            store(odds, typed, (if_minor - shift) / (if_major + shift))
        for index in range(count):
            product = times_odds(all_major, patterns, first + pairs.candidates[index], odds) + 1e-300
            store(square, index * vectors + vector, product)
            top = if_less(top, product, product, top)
    store(square, count * vectors, top)
    best = 0.0
    for lane in range(LANES):
        best = max(best, square[count * vectors * LANES + lane])
    return best


@lean_kernel
def list_pairs(patterns: Patterns, likelihood: Floats, pairs: Pairs) -> None:
    """For each block, the pairs of patterns that could give this sample's genotypes."""
    listed, candidates = 0, pairs.candidates
    for block in range(len(patterns.typed_start) - 1):
        genotypes = likelihood[patterns.typed_start[block] : patterns.typed_start[block + 1]]
        _tabulate(patterns, block, len(genotypes), pairs)
        count = _find_candidates(patterns, block, genotypes, pairs)
        scale = 1 / _weigh_candidates(patterns, block, genotypes, count, pairs)
        first, index, vectors = patterns.pattern_start[block], 0, -(-count // LANES)
        for pattern in range(patterns.pattern_start[block + 1] - first):
            if index < count and candidates[index] == pattern:
                row = pairs.square[index * vectors * LANES :]
                for vector in range(vectors):
                    if lanes_above(load(row, vector) * scale, PLAUSIBLE):
                        for other in range(vector * LANES, min((vector + 1) * LANES, count)):
                            pairs.pair_pattern[np.uint32(listed)] = candidates[other]
                            pairs.pair_likelihood[np.uint32(listed)] = value = row[other] * scale
                            listed += value > PLAUSIBLE
                index += 1
            pairs.pair_start[first + pattern + 1] = listed
