"""Phasing and low-pass imputation: Gibbs sampling of one sample's two paths through the groups.

The lanes hold eight independent chains; a lane and its partner are a chain's two haplotypes. A sweep visits
the blocks in turn. At each it draws the pair of patterns, and which way round the pair continues, given the
messages from both sides. It then reveals to each haplotype as few alleles as make the two independent, so
that weak evidence, such as one read, does not pin both paths.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Chain, Floats, Patterns, Unsigned
from hapweave.haplotypes.forward_backward import (
    LEAST_EMISSION,
    Workspace,
    approach,
    arriving,
    backward,
    emit,
    times_odds,
    write_dosages,
)
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.lanes import (
    HALF,
    LANES,
    any_above,
    first_half,
    if_less,
    load,
    load_rough,
    partner,
    rows,
    splat,
    splat_double,
    store,
    store_rough,
)
from hapweave.haplotypes.posterior import CERTAIN, ERROR
from hapweave.support.jit import lean_kernel

PLAUSIBLE = 1e-4  # pairs of patterns less likely than this, relative to the best pair, are not considered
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
    square: NDArray[np.float64]  # [pattern, padded pattern] of a block, and one more row
    straight_rows: Floats  # [row of a block, LANES] mass if each haplotype continues as before
    crossed_rows: Floats  # and if the two exchange their continuations
    straight: Floats  # [pattern of a block, LANES]
    crossed: Floats
    weight: Floats  # [2 x pattern of a block, LANES]
    drawn: Floats  # [1, LANES]
    odds: Floats  # [typed site of a block, LANES]


def prepare_pairs(chain: Chain, patterns: Patterns, seed: int) -> Pairs:
    counts, typed = np.diff(patterns.pattern_start).astype(np.int64), np.diff(patterns.typed_start)
    padded = -(-counts // LANES) * LANES
    table_start = np.concatenate([[0], np.cumsum(padded * typed)]).astype(np.int32)
    pattern = np.repeat(np.arange(counts.sum()), np.diff(patterns.entry_start))
    block = np.repeat(np.arange(len(counts)), counts)[pattern]
    table = np.full(table_start[-1], ERROR, np.float32)
    cell = table_start[block] + patterns.entry_typed * padded[block] + pattern - patterns.pattern_start[block]
    table[cell] += (1 - 2 * ERROR) * patterns.entry_frequency
    for first, stop, count, width in zip(table_start, table_start[1:], counts, padded, strict=False):
        by_site = table[first:stop].reshape(-1, width)
        by_site[:, count:] = by_site[:, :1]  # the padding repeats a real pattern, so it is never the best
    row_pattern = patterns.of_row + np.repeat(patterns.pattern_start[:-1], np.diff(chain.row_start))
    row_ends = chain.row_stop + np.repeat(chain.block_groups[:-1], np.diff(chain.row_start))
    row_share = np.add.reduceat(chain.share, np.concatenate([[0], row_ends[:-1]]))
    noise = np.random.default_rng(seed).random((NOISE_ROWS + 2 * typed.max() + 2, LANES), np.float32)
    most, block_rows = int(padded.max()), int(np.diff(chain.row_start).max())
    return Pairs(
        table_start,
        table,
        np.bincount(row_pattern, row_share).astype(np.float32),
        noise,
        np.zeros(counts.sum() + 1, np.int32),
        np.empty((counts**2).sum() + 1, np.uint32),
        np.empty((counts**2).sum() + 1, np.float32),
        np.zeros(most * most + LANES),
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
    listed, square, odds = 0, pairs.square, pairs.odds
    for block in range(len(patterns.typed_start) - 1):
        first = patterns.pattern_start[block]
        count = patterns.pattern_start[block + 1] - first
        vectors = -(-count // LANES)
        table, genotypes = pairs.table[pairs.table_start[block] :], likelihood[patterns.typed_start[block] :]
        top = splat_double(0)
        for vector in range(vectors):
            # Each lane takes one pattern for the other haplotype, which makes the genotypes evidence on this.
            all_major = splat_double(1e280)  # high, so that a long run of minor alleles does not reach 0
            for typed in range(patterns.typed_start[block + 1] - patterns.typed_start[block]):
                none, one, two = genotypes[typed, 0], genotypes[typed, 1], genotypes[typed, 2]
                other = load(table, typed * vectors + vector)
                if_major, if_minor = other * (one - none) + none, other * (two - one) + one
                shift = (if_minor - if_major) * ERROR
                all_major *= if_major + shift
                store(odds, typed, (if_minor - shift) / (if_major + shift))
            for pattern in range(count):
                product = times_odds(all_major, patterns, first + pattern, odds) + 1e-300
                store(square, pattern * vectors + vector, product)
                top = if_less(top, product, product, top)
        store(square, count * vectors, top)
        best = 0.0
        for lane in range(LANES):
            best = max(best, square[count * vectors * LANES + lane])
        for pattern in range(count):
            row = square[pattern * vectors * LANES :]
            for vector in range(vectors):
                if any_above(load(row, vector), PLAUSIBLE * best):
                    for other in range(vector * LANES, min((vector + 1) * LANES, count)):
                        pairs.pair_pattern[np.uint32(listed)] = other
                        listed += row[other] > PLAUSIBLE * best
            for pair in range(np.uint32(pairs.pair_start[first + pattern]), np.uint32(listed)):
                pairs.pair_likelihood[pair] = row[pairs.pair_pattern[pair]] * (1 / best)
            pairs.pair_start[first + pattern + 1] = listed


@lean_kernel
def _emit_unpaired(patterns: Patterns, pairs: Pairs, emission: Floats) -> None:
    """Each pattern's likelihood if the other haplotype came from the panel at random."""
    for block in range(len(patterns.pattern_start) - 1):
        prior = pairs.prior[patterns.pattern_start[block] :]
        for pattern in range(patterns.pattern_start[block], patterns.pattern_start[block + 1]):
            total = LEAST_EMISSION
            for pair in range(np.uint32(pairs.pair_start[pattern]), np.uint32(pairs.pair_start[pattern + 1])):
                total += pairs.pair_likelihood[pair] * prior[pairs.pair_pattern[pair]]
            store(emission, pattern, total)


@lean_kernel
def _meet(
    chain: Chain, patterns: Patterns, block: int, neighbour: int, total: Any, pairs: Pairs, space: Workspace
) -> None:
    """Sum the two messages' product by row and pattern, and store the arriving one for the next sweep."""
    step = approach(
        chain, chain.from_left if neighbour < block else chain.from_right, block, neighbour, total, space
    )
    straight, crossed, messages = pairs.straight, pairs.crossed, space.weighted[block % 2]
    stored, share = space.messages[chain.block_groups[block] :], chain.share[chain.block_groups[block] :]
    row_stop, row_pattern = (
        chain.row_stop[chain.row_start[block] :],
        patterns.of_row[chain.row_start[block] :],
    )
    for pattern in range(patterns.pattern_start[block + 1] - patterns.pattern_start[block]):
        store(straight, pattern, 0)
        store(crossed, pattern, 0)
    start = np.uint32(0)
    for row in range(chain.row_start[block + 1] - chain.row_start[block]):
        same, exchanged = splat(0), splat(0)
        for group in range(start, row_stop[row]):
            message, opposite = arriving(step, group), load_rough(stored, group)
            store(messages, group, message)
            store_rough(stored, group, message)
            message *= share[group]
            same += message * opposite
            exchanged += message * partner(opposite)
        start = row_stop[row]
        store(pairs.straight_rows, row, same)
        store(pairs.crossed_rows, row, exchanged)
        store(straight, row_pattern[row], load(straight, row_pattern[row]) + same)
        store(crossed, row_pattern[row], load(crossed, row_pattern[row]) + exchanged)


@lean_kernel
def _weigh(chain: Chain, patterns: Patterns, block: int, space: Workspace) -> Any:
    """Multiply the block's messages by its emission, and return their mean over the panel."""
    weighted, emission = space.weighted[block % 2], space.emission[patterns.pattern_start[block] :]
    share, total, start = chain.share[chain.block_groups[block] :], splat(0), np.uint32(0)
    for row in range(np.uint32(chain.row_start[block]), np.uint32(chain.row_start[block + 1])):
        likelihood, mass = load(emission, patterns.of_row[row]), splat(0)
        for group in range(start, chain.row_stop[row]):
            value = load(weighted, group) * likelihood
            store(weighted, group, value)
            mass += value * share[group]
        total += mass
        start = chain.row_stop[row]
    return total


@lean_kernel
def _draw_pair(
    chain: Chain,
    patterns: Patterns,
    block: int,
    pairs: Pairs,
    noise: Floats,
    space: Workspace,
    chances: Floats,
) -> None:
    """Draw each chain's patterns. Leaves their `chances` of the minor allele, and the rows' masses."""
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
            chances[typed, lane] = table[typed * width + pattern]
            chances[typed, lane + HALF] = table[typed * width + other]
        pairs.drawn[0, lane] = pairs.drawn[0, lane + HALF] = is_crossed
    crossing = load(pairs.drawn, 0)
    for row in range(chain.row_start[block + 1] - chain.row_start[block]):
        store(
            space.row_mass,
            row,
            if_less(crossing, 0.5, load(pairs.straight_rows, row), load(pairs.crossed_rows, row)),
        )


@lean_kernel
def _reveal(likelihood: Floats, noise: Floats, odds: Floats, alleles: Floats) -> None:
    """Draw the alleles at the typed sites, and turn `odds` from their chances into each haplotype's evidence.

    A site's likelihood is a sum of products: a constant, terms that name one haplotype's allele, and a rest
    that names both. One term is drawn, and only the alleles that it names become evidence.
    """
    leading, certain = first_half(), np.float32(CERTAIN)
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
    resume: bool,
    evidence: Floats,
    alleles: Floats,
    dosages: Floats,
) -> None:
    """Fill `alleles`, [sweep, typed site, LANES], and for the last sweeps `dosages`, [sweep, site, LANES].

    `likelihood` is [typed site, copies of the minor allele], with a greatest value of 1 at each site.
    `evidence`, [typed site, LANES], is the chains' state, from which another set of groups can `resume`.
    """
    _list_pairs(patterns, likelihood, pairs)
    blocks, used = len(chain.site_start) - 1, 0
    if resume:
        for block in range(blocks):
            emit(patterns, block, evidence[patterns.typed_start[block] :], space)
    else:
        _emit_unpaired(patterns, pairs, space.emission)
    backward(chain, patterns, 0, space)
    for sweep in range(len(alleles)):
        step, kept = 1 - sweep % 2 * 2, sweep + len(dosages) - len(alleles)
        total = splat(1)
        for visit in range(blocks):
            block = visit if step > 0 else blocks - 1 - visit
            first, stop = patterns.typed_start[block], patterns.typed_start[block + 1]
            noise, odds = pairs.noise[used:], evidence[first:stop]
            used = (used + 2 * (stop - first) + 1) % NOISE_ROWS
            _meet(chain, patterns, block, block - step, total, pairs, space)
            _draw_pair(chain, patterns, block, pairs, noise, space, odds)
            _reveal(likelihood[first:stop], noise[1:], odds, alleles[sweep, first:stop])
            emit(patterns, block, odds, space)
            if kept >= 0:
                write_dosages(chain, patterns, block, space, dosages[kept])
                sites = dosages[kept, chain.site_start[block] :]
                for typed in range(stop - first):
                    site, told = patterns.typed_site[first + typed], load(odds, typed)
                    store(sites, site, if_less(told, 1, 0, if_less(1, told, 1, load(sites, site))))
            total = _weigh(chain, patterns, block, space)
