"""Phasing and low-pass imputation: Gibbs sampling of one sample's two paths through the groups.

The lanes hold eight independent chains; a lane and its partner are a chain's two haplotypes. A sweep visits
the blocks in turn. At each it draws the pair of patterns, and which way round the pair continues, given the
messages from both sides. It then reveals to each haplotype as few alleles as make the two independent, so
that weak evidence, such as one read, does not pin both paths.
"""

from typing import Any

import numpy as np

from hapweave.haplotypes.chain import Chain, Floats, Patterns
from hapweave.haplotypes.forward_backward import (
    LEAST_EMISSION,
    Workspace,
    approach,
    arriving,
    backward,
    emit,
    spread_emission,
    write_dosages,
)
from hapweave.haplotypes.lanes import (
    HALF,
    first_half,
    if_less,
    load,
    load_rough,
    partner,
    splat,
    store,
    store_rough,
)
from hapweave.haplotypes.pairs import NOISE_ROWS, Pairs, list_pairs
from hapweave.haplotypes.posterior import CERTAIN
from hapweave.support.jit import lean_kernel


@lean_kernel
def _emit_unpaired(chain: Chain, patterns: Patterns, block: int, pairs: Pairs, space: Workspace) -> None:
    """Each pattern's likelihood if the other haplotype came from the panel at random."""
    prior, row_pattern = pairs.prior, patterns.of_row[chain.row_start[block] :]
    for pattern in range(patterns.pattern_start[block + 1] - patterns.pattern_start[block]):
        prior[pattern] = 0
    for group in range(chain.block_groups[block], chain.block_groups[block + 1]):
        prior[row_pattern[chain.row[group]]] += chain.share[group]
    for pattern in range(patterns.pattern_start[block], patterns.pattern_start[block + 1]):
        total = LEAST_EMISSION
        for pair in range(np.uint32(pairs.pair_start[pattern]), np.uint32(pairs.pair_start[pattern + 1])):
            total += pairs.pair_likelihood[pair] * prior[pairs.pair_pattern[pair]]
        store(space.emission, pattern, total)


@lean_kernel
def _meet(
    chain: Chain, patterns: Patterns, block: int, neighbour: int, total: Any, pairs: Pairs, space: Workspace
) -> None:
    """Sum the two messages' product by row and pattern, and store the arriving one for the next sweep."""
    step = approach(
        chain, chain.from_left if neighbour < block else chain.from_right, block, neighbour, total, space
    )
    start, stop = chain.block_groups[block], chain.block_groups[block + 1]
    stored, share, row, same_row = (
        space.messages[start:],
        chain.share[start:stop],
        chain.row[start:],
        chain.same_row[start:],
    )
    messages, straight_rows, crossed_rows = space.weighted[block % 2], pairs.straight_rows, pairs.crossed_rows
    same, exchanged = splat(0), splat(0)
    for group in range(len(share)):
        message, opposite = arriving(step, group), load_rough(stored, group)
        store(messages, group, message)
        store_rough(stored, group, message)
        message *= share[group]
        same = same * same_row[group] + message * opposite
        exchanged = exchanged * same_row[group] + message * partner(opposite)
        store(straight_rows, row[group], same)
        store(crossed_rows, row[group], exchanged)

    straight, crossed = pairs.straight, pairs.crossed
    for pattern in range(patterns.pattern_start[block + 1] - patterns.pattern_start[block]):
        store(straight, pattern, 0)
        store(crossed, pattern, 0)
    for index, pattern in enumerate(patterns.of_row[chain.row_start[block] : chain.row_start[block + 1]]):
        store(straight, pattern, load(straight, pattern) + load(straight_rows, index))
        store(crossed, pattern, load(crossed, pattern) + load(crossed_rows, index))


@lean_kernel
def _weigh(chain: Chain, patterns: Patterns, block: int, space: Workspace) -> Any:
    """Multiply the block's messages and row masses by its emission. Returns the messages' mean."""
    spread_emission(chain, patterns, block, space)
    weighted, emission = space.weighted[block % 2], space.row_emission
    for index in range(chain.row_start[block + 1] - chain.row_start[block]):
        store(space.row_mass, index, load(space.row_mass, index) * load(emission, index))
    start, stop = chain.block_groups[block], chain.block_groups[block + 1]
    share, row = chain.share[start:stop], chain.row[start:]
    total, other_total = splat(0), splat(0)
    for group in range(len(share)):
        message = load(weighted, group) * load(emission, row[group])
        store(weighted, group, message)
        total, other_total = other_total, total + message * share[group]
    return total + other_total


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

    typed_count = patterns.typed_start[block + 1] - patterns.typed_start[block]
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
            other = int(pair_pattern[pair])
            left -= pair_likelihood[pair] * mass[other, lane + HALF]
            if left <= 0:
                break
        for typed in range(typed_count):
            chances[typed, lane] = table[pattern * typed_count + typed]
            chances[typed, lane + HALF] = table[other * typed_count + typed]
        pairs.drawn[0, lane] = pairs.drawn[0, lane + HALF] = is_crossed
    crossing = load(pairs.drawn, 0)
    for row in range(chain.row_start[block + 1] - chain.row_start[block]):
        store(
            space.row_mass,
            row,
            if_less(crossing, 0.5, load(pairs.straight_rows, row), load(pairs.crossed_rows, row)),
        )


@lean_kernel
def _reveal(likelihood: Floats, error: Floats, noise: Floats, odds: Floats, alleles: Floats) -> None:
    """Draw the alleles at the typed sites, and turn `odds` from their chances into each haplotype's evidence.

    A site's likelihood is a sum of products: a constant, terms that name one haplotype's allele, and a rest
    that names both. One term is drawn, and only the alleles that it names become evidence.
    """
    leading = first_half()
    for typed in range(len(alleles)):
        none, one, two = likelihood[typed, 0], likelihood[typed, 1], likelihood[typed, 2]
        certain = np.float32(min((1 - error[typed]) / error[typed], CERTAIN))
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
    stage: int,
    evidence: Floats,
    alleles: Floats,
    dosages: Floats,
) -> None:
    """Fill `alleles`, [sweep, typed site, LANES], and for the last sweeps `dosages`, [sweep, site, LANES].

    `likelihood` is [typed site, copies of the minor allele], with a greatest value of 1 at each site.
    `evidence`, [typed site, LANES], is the chains' state, from which a `stage` after the first resumes.
    """
    list_pairs(patterns, likelihood, pairs)
    blocks, used = len(chain.site_start) - 1, stage * 5003 % NOISE_ROWS
    for block in range(blocks):
        if stage:
            emit(patterns, block, evidence[patterns.typed_start[block] :], space)
        else:
            _emit_unpaired(chain, patterns, block, pairs, space)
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
            _reveal(likelihood[first:stop], pairs.error[first:], noise[1:], odds, alleles[sweep, first:stop])
            emit(patterns, block, odds, space)
            total = _weigh(chain, patterns, block, space)
            if kept >= 0:
                write_dosages(chain, block, space, 0, dosages[kept])
                sites = dosages[kept, chain.site_start[block] :]
                for typed in range(stop - first):
                    site, told = patterns.typed_site[first + typed], load(odds, typed)
                    store(sites, site, if_less(told, 1, 0, if_less(1, told, 1, load(sites, site))))
