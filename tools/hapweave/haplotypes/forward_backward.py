"""The forward-backward pass over the groups, for 16 haplotypes at once.

A message holds, for each group of a block, how much likelier the evidence on one side of the block makes
that group than its share of the panel. In this form both directions take the same step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Chain, Floats, Patterns
from hapweave.haplotypes.lanes import LANES, if_less, load, rows, splat, store
from hapweave.support.jit import lean_kernel

LEAST_EMISSION = 1e-12  # keeps products clear of denormal numbers, which are slow


class Workspace(NamedTuple):
    """One thread's buffers, each [rows, LANES]."""

    messages: Floats  # [group of the region]
    message: Floats  # [group of a block]
    weighted: Floats  # [group of a block]
    emission: Floats  # [pattern of a block]
    row_mass: Floats  # [row of a block]
    products: NDArray[np.float64]  # [pattern of a block]


def workspace(chain: Chain) -> Workspace:
    groups, block_rows = int(np.diff(chain.block_groups).max()), int(np.diff(chain.row_start).max())
    return Workspace(
        rows(len(chain.share)),
        rows(groups),
        rows(groups),
        rows(block_rows),
        rows(block_rows),
        np.zeros((block_rows + 1, LANES)),
    )


@lean_kernel
def fill(array: Floats, value: float) -> None:
    for row in range(len(array)):
        store(array, row, value)


@lean_kernel
def emit(
    patterns: Patterns, block: int, odds: Floats, products: NDArray[np.float64], emission: Floats
) -> None:
    """Each pattern's likelihood, given the `odds` of the minor allele at the block's typed sites."""
    first, count = (
        patterns.pattern_start[block],
        patterns.pattern_start[block + 1] - patterns.pattern_start[block],
    )
    # Doubles, because a block's product of odds can pass the range of a float.
    best = products[len(products) - 1]
    for lane in range(LANES):
        best[lane] = 0
    for pattern in range(count):
        for lane in range(LANES):
            products[pattern, lane] = 1
        for entry in range(patterns.entry_start[first + pattern], patterns.entry_start[first + pattern + 1]):
            typed, frequency = patterns.entry_typed[entry], patterns.entry_frequency[entry]
            for lane in range(LANES):
                products[pattern, lane] *= 1 - frequency + frequency * odds[typed, lane]
        for lane in range(LANES):
            best[lane] = max(best[lane], products[pattern, lane])
    for lane in range(LANES):
        best[lane] = 1 / best[lane]
    for pattern in range(count):
        for lane in range(LANES):
            emission[pattern, lane] = max(products[pattern, lane] * best[lane], LEAST_EMISSION)


@lean_kernel
def advance(
    chain: Chain, patterns: Patterns, block: int, step: int, message: Floats, space: Workspace, out: Floats
) -> None:
    """Pass `message` through the block's emission and on to the block `step` (1 or -1) away."""
    weighted, emission = space.weighted, space.emission
    first, stop = chain.block_groups[block], chain.block_groups[block + 1]
    pattern, share = patterns.of_group[first:stop], chain.share[first:stop]
    total, other_total = splat(0), splat(0)  # two sums, so that neither waits for the last addition
    for group in range(len(share)):
        value = load(message, group) * load(emission, pattern[group])
        store(weighted, group, value)
        total, other_total = other_total, total + value * share[group]

    jump = chain.jump[min(block, block + step)]
    scale = (1 - jump) / (total + other_total)
    links = chain.from_left if step > 0 else chain.from_right
    first, stop = chain.block_groups[block + step], chain.block_groups[block + step + 1]
    source, weight = links.source[first:stop], links.weight[first:stop]
    for group in range(len(source)):
        store(out, group, load(weighted, source[group]) * (scale * weight[group]) + jump)
    first, stop = links.extra_start[block + step], links.extra_start[block + step + 1]
    into, source, weight = (
        links.extra_group[first:stop],
        links.extra_source[first:stop],
        links.extra_weight[first:stop],
    )
    for link in range(len(into)):
        store(out, into[link], load(out, into[link]) + load(weighted, source[link]) * (scale * weight[link]))


@lean_kernel
def write_dosages(chain: Chain, patterns: Patterns, block: int, space: Workspace, dosage: Floats) -> None:
    """The block's minor allele dosages, from each row's mass before the block's own emission."""
    mass, emission = space.row_mass, space.emission
    pattern = patterns.of_row[chain.row_start[block] : chain.row_start[block + 1]]
    total = splat(0)
    for row in range(len(pattern)):
        value = load(mass, row) * load(emission, pattern[row])
        store(mass, row, value)
        total += value
    scale = 1 / total
    for row in range(len(pattern)):
        value = load(mass, row) * scale
        store(mass, row, if_less(value, LEAST_EMISSION, 0, value))
    sites = dosage[chain.site_start[block] : chain.site_start[block + 1]]
    fill(sites, 0.0)
    first, stop = chain.entry_start[block], chain.entry_start[block + 1]
    entry_row, entry_site = chain.entry_row[first:stop], chain.entry_site[first:stop]
    frequency = chain.entry_frequency[first:stop]
    for entry in range(len(frequency)):
        site = entry_site[entry]
        store(sites, site, load(sites, site) + load(mass, entry_row[entry]) * frequency[entry])


@lean_kernel
def forward_backward(
    chain: Chain, patterns: Patterns, odds: Floats, first: int, stop: int, space: Workspace, dosage: Floats
) -> None:
    """Fill `dosage`, [site, LANES], in blocks `first` to `stop`.

    `odds`, [typed site, LANES], is the likelihood of the minor allele over that of the major.
    """
    blocks, bounds = len(chain.site_start) - 1, chain.block_groups
    stored, message = space.messages, space.message
    # Messages are stored only where dosages are wanted; the flanks reuse one buffer.
    incoming = stored[bounds[blocks - 1] : bounds[blocks]] if stop == blocks else message
    fill(incoming, 1.0)
    for block in range(blocks - 1, first, -1):
        emit(patterns, block, odds[patterns.typed_start[block] :], space.products, space.emission)
        out = stored[bounds[block - 1] : bounds[block]] if block <= stop else message
        advance(chain, patterns, block, -1, incoming, space, out)
        incoming = out

    fill(message, 1.0)
    for block in range(stop):
        emit(patterns, block, odds[patterns.typed_start[block] :], space.products, space.emission)
        if block >= first:
            opposite, share = stored[bounds[block] :], chain.share[bounds[block] :]
            row_groups = chain.group_start[chain.row_start[block] : chain.row_start[block + 1] + 1]
            for row in range(len(row_groups) - 1):
                mass = splat(0)
                for group in range(
                    np.uint32(row_groups[row] - bounds[block]), np.uint32(row_groups[row + 1] - bounds[block])
                ):
                    mass += load(message, group) * load(opposite, group) * share[group]
                store(space.row_mass, row, mass)
            write_dosages(chain, patterns, block, space, dosage)
        if block + 1 < stop:
            advance(chain, patterns, block, 1, message, space, message)
