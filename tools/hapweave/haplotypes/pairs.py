"""Phasing and low-pass imputation: Gibbs sampling of one sample's two paths through the groups.

The lanes hold eight independent chains; a lane and its partner are a chain's two haplotypes. A sweep visits
the blocks in turn. At each it draws the pair of patterns, and which way round the pair continues, given the
messages from both sides. It then reveals to each haplotype as few alleles as make the two independent, so
that weak evidence, such as one read, does not pin both paths.
"""

from typing import NamedTuple

import numpy as np

from hapweave.haplotypes.chain import Chain, Floats, Patterns, Unsigned
from hapweave.haplotypes.forward_backward import LEAST_EMISSION, Workspace, advance, emit, fill, write_dosages
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.lanes import HALF, LANES, first_half, if_less, load, partner, rows, splat, store
from hapweave.support.jit import lean_kernel

PLAUSIBLE = 1e-4  # pairs of patterns less likely than this, relative to the best pair, are not considered
SMALLEST = 1e-30
NOISE_ROWS = 16381


class Pairs(NamedTuple):
    """The tables and buffers for sampling one sample after another."""

    table_start: Indexes  # [block]
    table: Floats  # each block's [typed site, pattern] chance of the minor allele, padded to whole LANES
    prior: Floats  # [pattern] share of the panel
    noise: Floats  # [NOISE_ROWS and a margin, LANES] uniform; the same for every sample
    pair_start: Indexes  # [pattern] for this sample, the plausible partners of each pattern
    pair_pattern: Unsigned
    pair_likelihood: Floats
    square: Floats  # [pattern, padded pattern] of a block
    straight_rows: Floats  # [row of a block, LANES] mass if each haplotype continues as before
    crossed_rows: Floats  # and if the two exchange their continuations
    straight: Floats  # [pattern of a block, LANES]
    crossed: Floats
    weight: Floats  # [2 x pattern of a block, LANES]
    drawn: Floats  # [1, LANES]
    odds: Floats  # [typed site of a block, LANES]


def prepare_pairs(chain: Chain, patterns: Patterns, error: float, seed: int) -> Pairs:
    counts, typed = np.diff(patterns.pattern_start).astype(np.int64), np.diff(patterns.typed_start)
    padded = -(-counts // LANES) * LANES
    table_start = np.concatenate([[0], np.cumsum(padded * typed)]).astype(np.int32)
    pattern = np.repeat(np.arange(counts.sum()), np.diff(patterns.entry_start))
    block = np.repeat(np.arange(len(counts)), counts)[pattern]
    table = np.full(table_start[-1], error, np.float32)
    cell = table_start[block] + patterns.entry_typed * padded[block] + pattern - patterns.pattern_start[block]
    table[cell] += (1 - 2 * error) * patterns.entry_frequency
    group_pattern = patterns.of_group + np.repeat(patterns.pattern_start[:-1], np.diff(chain.block_groups))
    noise = np.random.default_rng(seed).random((NOISE_ROWS + 2 * typed.max() + 2, LANES), np.float32)
    most, block_rows = int(padded.max()), int(np.diff(chain.row_start).max())
    return Pairs(
        table_start,
        table,
        np.bincount(group_pattern, chain.share).astype(np.float32),
        noise,
        np.zeros(counts.sum() + 1, np.int32),
        np.empty((counts**2).sum() + 1, np.uint32),
        np.empty((counts**2).sum() + 1, np.float32),
        rows(most * most // LANES).reshape(most, most),
        rows(block_rows),
        rows(block_rows),
        rows(most),
        rows(most),
        rows(2 * most),
        rows(1),
        rows(int(typed.max())),
    )


@lean_kernel
def _list_pairs(patterns: Patterns, likelihood: Floats, pairs: Pairs) -> None:
    """For each block, the pairs of patterns that could give this sample's genotypes."""
    listed, square = 0, pairs.square
    for block in range(len(patterns.typed_start) - 1):
        first, count = (
            patterns.pattern_start[block],
            patterns.pattern_start[block + 1] - patterns.pattern_start[block],
        )
        vectors = -(-count // LANES)
        table, genotypes = pairs.table[pairs.table_start[block] :], likelihood[patterns.typed_start[block] :]
        top = splat(0)
        for pattern in range(count):
            row = square[pattern]
            for vector in range(vectors):
                store(row, vector, 1)
            for typed in range(patterns.typed_start[block + 1] - patterns.typed_start[block]):
                none, one, two = genotypes[typed, 0], genotypes[typed, 1], genotypes[typed, 2]
                if none == one == two:
                    continue
                own = table[typed * vectors * LANES + pattern]
                if_major, if_minor = none + own * (one - none), one + own * (two - one)
                for vector in range(vectors):
                    other = load(table, typed * vectors + vector)
                    value = load(row, vector) * (other * (if_minor - if_major) + if_major)
                    store(row, vector, if_less(value, SMALLEST, SMALLEST, value))
            for padding in range(count, vectors * LANES):
                row[padding] = 0
            for vector in range(vectors):
                top = if_less(top, load(row, vector), load(row, vector), top)
        store(pairs.drawn, 0, top)
        best = np.float32(0)
        for lane in range(LANES):
            best = max(best, pairs.drawn[0, lane])
        scale = np.float32(1) / best
        for pattern in range(count):
            for other in range(count):
                value = square[pattern, other] * scale
                pairs.pair_pattern[listed], pairs.pair_likelihood[listed] = other, value
                listed += value >= PLAUSIBLE
            pairs.pair_start[first + pattern + 1] = listed


@lean_kernel
def _emit_unpaired(patterns: Patterns, block: int, pairs: Pairs, emission: Floats) -> None:
    """Each pattern's likelihood if the other haplotype came from the panel at random."""
    first = patterns.pattern_start[block]
    for pattern in range(first, patterns.pattern_start[block + 1]):
        total = LEAST_EMISSION
        for pair in range(pairs.pair_start[pattern], pairs.pair_start[pattern + 1]):
            total += pairs.pair_likelihood[pair] * pairs.prior[first + pairs.pair_pattern[pair]]
        store(emission, pattern - first, total)


@lean_kernel
def _meet(chain: Chain, patterns: Patterns, block: int, pairs: Pairs, space: Workspace) -> None:
    """Sum the two messages' product by row and pattern, and store the arriving one for the next sweep."""
    message, straight, crossed = space.message, pairs.straight, pairs.crossed
    first_group = chain.block_groups[block]
    opposite, share = space.messages[first_group:], chain.share[first_group:]
    for pattern in range(patterns.pattern_start[block + 1] - patterns.pattern_start[block]):
        store(straight, pattern, 0)
        store(crossed, pattern, 0)
    first_row = chain.row_start[block]
    row_groups, row_pattern = chain.group_start[first_row:], patterns.of_row[first_row:]
    for row in range(chain.row_start[block + 1] - first_row):
        same, exchanged = splat(0), splat(0)
        for group in range(
            np.uint32(row_groups[row] - first_group), np.uint32(row_groups[row + 1] - first_group)
        ):
            arriving, leaving = load(message, group), load(opposite, group)
            store(opposite, group, arriving)
            arriving = arriving * share[group]
            same += arriving * leaving
            exchanged += arriving * partner(leaving)
        store(pairs.straight_rows, row, same)
        store(pairs.crossed_rows, row, exchanged)
        store(straight, row_pattern[row], load(straight, row_pattern[row]) + same)
        store(crossed, row_pattern[row], load(crossed, row_pattern[row]) + exchanged)


@lean_kernel
def _draw_pair(
    chain: Chain, patterns: Patterns, block: int, pairs: Pairs, noise: Floats, space: Workspace
) -> None:
    """Draw each chain's patterns. Leaves their allele chances in `pairs.odds`, and the rows' masses."""
    first, count = (
        patterns.pattern_start[block],
        patterns.pattern_start[block + 1] - patterns.pattern_start[block],
    )
    pair_start, pair_pattern, pair_likelihood = (
        pairs.pair_start[first:],
        pairs.pair_pattern,
        pairs.pair_likelihood,
    )
    straight, crossed, weight = pairs.straight, pairs.crossed, pairs.weight
    total = splat(0)
    for pattern in range(count):
        same, exchanged = splat(0), splat(0)
        for pair in range(np.uint32(pair_start[pattern]), np.uint32(pair_start[pattern + 1])):
            same += load(straight, pair_pattern[pair]) * pair_likelihood[pair]
            exchanged += load(crossed, pair_pattern[pair]) * pair_likelihood[pair]
        total += load(straight, pattern) * partner(same)
        store(weight, 2 * pattern, total)
        total += load(crossed, pattern) * partner(exchanged)
        store(weight, 2 * pattern + 1, total)
    threshold, passed = total * load(noise, 0) * np.float32(0.999999), splat(0)
    for choice in range(2 * count - 1):
        passed += if_less(threshold, load(weight, choice), 0, 1)
    store(pairs.drawn, 0, passed)

    typed_count, width = (
        patterns.typed_start[block + 1] - patterns.typed_start[block],
        -(-count // LANES) * LANES,
    )
    table = pairs.table[pairs.table_start[block] :]
    for lane in range(HALF):
        pattern, is_crossed = divmod(int(pairs.drawn[0, lane]), 2)
        mass = crossed if is_crossed else straight
        left = 0.0
        for pair in range(pair_start[pattern], pair_start[pattern + 1]):
            left += pair_likelihood[pair] * mass[pair_pattern[pair], lane + HALF]
        left *= noise[0, lane + HALF]
        other = pattern
        for pair in range(pair_start[pattern], pair_start[pattern + 1]):
            other = np.int64(pair_pattern[pair])
            left -= pair_likelihood[pair] * mass[other, lane + HALF]
            if left <= 0:
                break
        for typed in range(typed_count):
            pairs.odds[typed, lane] = table[typed * width + pattern]
            pairs.odds[typed, lane + HALF] = table[typed * width + other]
        pairs.drawn[0, lane] = pairs.drawn[0, lane + HALF] = is_crossed
    crossing = load(pairs.drawn, 0)
    for row in range(chain.row_start[block + 1] - chain.row_start[block]):
        store(
            space.row_mass,
            row,
            if_less(crossing, 0.5, load(pairs.straight_rows, row), load(pairs.crossed_rows, row)),
        )


@lean_kernel
def _reveal(likelihood: Floats, error: float, noise: Floats, odds: Floats, alleles: Floats) -> None:
    """Draw the alleles at the typed sites, and turn `odds` from their chances into each haplotype's evidence.

    A site's likelihood is a sum of products: a constant, terms that name one haplotype's allele, and a rest
    that names both. One term is drawn, and only the alleles that it names become evidence.
    """
    leading, certain = first_half(), np.float32((1 - error) / error)
    for typed in range(len(alleles)):
        none, one, two = likelihood[typed, 0], likelihood[typed, 1], likelihood[typed, 2]
        own = load(odds, typed)
        other = partner(own)
        neither = (1 - own) * (1 - other) * none
        second = neither + (1 - own) * other * one
        first = second + own * (1 - other) * one
        draw = load(noise, 2 * typed) * (first + own * other * two)
        minor = if_less(draw, second, 0, 1)
        other_minor = if_less(draw, neither, 0, if_less(draw, second, 1, if_less(draw, first, 0, 1)))
        minor = if_less(leading, 0.5, partner(other_minor), minor)
        other_minor = partner(minor)
        store(alleles, typed, minor)

        constant = min(none, one, two)
        names_major = min(one - constant, (none - constant) / 2)
        names_minor = min(one - constant - names_major, (two - constant) / 2)
        whole = if_less(minor + other_minor, 0.5, none, if_less(minor + other_minor, 1.5, one, two))
        only_own = if_less(minor, 0.5, names_major, names_minor)
        draw = load(noise, 2 * typed + 1)
        draw = if_less(leading, 0.5, partner(draw), draw) * whole - constant
        # In order: the constant, the term for the leading haplotype alone, that for the other, the rest.
        hidden_from = if_less(leading, 0.5, 0, only_own)
        hidden = if_less(
            draw, 0, 1, if_less(draw, hidden_from, 0, if_less(draw, hidden_from + partner(only_own), 1, 0))
        )
        store(odds, typed, if_less(hidden, 0.5, if_less(minor, 0.5, 1 / certain, certain), 1))


@lean_kernel
def sample_pairs(
    chain: Chain,
    patterns: Patterns,
    pairs: Pairs,
    space: Workspace,
    likelihood: Floats,
    error: float,
    burn_in: int,
    alleles: Floats,
    dosages: Floats,
) -> None:
    """Fill `alleles`, [sweep, typed site, LANES], and `dosages`, [sweep, site, LANES], after `burn_in` sweeps.

    `likelihood` is [typed site, copies of the minor allele], with a greatest value of 1 at each site.
    """
    _list_pairs(patterns, likelihood, pairs)
    blocks, bounds, message = len(chain.site_start) - 1, chain.block_groups, space.message
    fill(space.messages[bounds[blocks - 1] :], 1.0)
    for block in range(blocks - 1, 0, -1):
        _emit_unpaired(patterns, block, pairs, space.emission)
        advance(
            chain,
            patterns,
            block,
            -1,
            space.messages[bounds[block] :],
            space,
            space.messages[bounds[block - 1] :],
        )

    used = 0
    for sweep in range(burn_in + len(alleles)):
        step, kept = 1 - sweep % 2 * 2, max(sweep - burn_in, 0)
        fill(message, 1.0)
        for visit in range(blocks):
            block = visit if step > 0 else blocks - 1 - visit
            first, stop = patterns.typed_start[block], patterns.typed_start[block + 1]
            noise = pairs.noise[used:]
            used = (used + 2 * (stop - first) + 1) % NOISE_ROWS
            _meet(chain, patterns, block, pairs, space)
            _draw_pair(chain, patterns, block, pairs, noise, space)
            _reveal(likelihood[first:stop], error, noise[1:], pairs.odds, alleles[kept, first:stop])
            emit(patterns, block, pairs.odds, space.products, space.emission)
            if sweep >= burn_in:
                write_dosages(chain, patterns, block, space, dosages[kept])
                sites = dosages[kept, chain.site_start[block] :]
                for typed in range(stop - first):
                    site, odds = patterns.typed_site[first + typed], load(pairs.odds, typed)
                    store(sites, site, if_less(odds, 1, 0, if_less(1, odds, 1, load(sites, site))))
            if visit + 1 < blocks:
                advance(chain, patterns, block, step, message, space, message)
