"""The forward-backward pass over the groups, for 16 haplotypes at once.

A message holds, for each group of a block, how much likelier the evidence on one side of the block makes
that group than its share of the panel. In this form both directions take the same step.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Chain, Floats, Links, Patterns
from hapweave.haplotypes.lanes import (
    LANES,
    any_above,
    if_less,
    load,
    load_rough,
    rows,
    splat,
    splat_double,
    store,
    store_rough,
)
from hapweave.support.jit import inline_kernel, lean_kernel

LEAST_EMISSION = 1e-12  # keeps products clear of denormal numbers, which are slow
LEAST_CHANCE = 1e-5  # of a row, for it to count towards dosages


class Workspace(NamedTuple):
    """One thread's buffers, each in rows of LANES."""

    messages: NDArray[np.uint16]  # [group of the region] in bfloat16
    weighted: Floats  # [block % 2, group or merge of a block] message times emission
    emission: Floats  # [pattern of the region]
    row_mass: Floats  # [row of a block]
    products: NDArray[np.float64]  # [pattern of a block]


def workspace(chain: Chain) -> Workspace:
    block_rows = int(np.diff(chain.row_start).max())
    merges = max(np.diff(links.merge_start).max() for links in (chain.from_left, chain.from_right))
    sources = int(np.diff(chain.block_groups).max() + merges)
    return Workspace(
        rows(len(chain.share) // 2 + 1).view(np.uint16).reshape(-1, LANES),
        rows(2 * sources).reshape(2, sources, LANES),
        rows(len(chain.row_stop)),
        rows(block_rows),
        np.zeros((block_rows, LANES)),
    )


@inline_kernel
def times_odds(product: Any, patterns: Patterns, pattern: int, odds: Floats) -> Any:
    """`product` times the pattern's likelihood, relative to that of major alleles throughout."""
    for entry in range(
        np.uint32(patterns.entry_start[pattern]), np.uint32(patterns.entry_start[pattern + 1])
    ):
        frequency = patterns.entry_frequency[entry]
        product *= load(odds, patterns.entry_typed[entry]) * frequency + (np.float32(1) - frequency)
    return product


@lean_kernel
def emit(patterns: Patterns, block: int, odds: Floats, space: Workspace) -> None:
    """Each pattern's likelihood, given the `odds` of the minor allele at the block's typed sites."""
    first, stop = patterns.pattern_start[block], patterns.pattern_start[block + 1]
    # Doubles that start low, because a block's product of odds can pass the range of a float.
    best = splat_double(1e-300)
    for pattern in range(first, stop):
        product = times_odds(splat_double(1e-130), patterns, pattern, odds)
        store(space.products, pattern - first, product)
        best = if_less(best, product, product, best)
    scale = 1 / best
    for pattern in range(first, stop):
        product = load(space.products, pattern - first) * scale
        store(space.emission, pattern, if_less(product, LEAST_EMISSION, LEAST_EMISSION, product))


class Step(NamedTuple):
    """What the messages arriving at one block are made from."""

    source: NDArray[np.uint32]
    weight: Floats
    weighted: Floats
    scale: Any
    jump: np.float32


@inline_kernel
def approach(chain: Chain, links: Links, block: int, neighbour: int, total: Any, space: Workspace) -> Step:
    """Get ready to pass on the neighbour's weighted messages, whose mean over the panel is `total`."""
    weighted, bounds = space.weighted[neighbour % 2], chain.block_groups
    jump = np.float32(1)  # nothing is known beyond the region's ends
    if 0 <= neighbour < len(bounds) - 1:
        jump = chain.jump[min(block, neighbour)]
        first, stop = links.merge_start[block], links.merge_start[block + 1]
        source, weight = links.merge_source[first:stop], links.merge_weight[first:stop]
        merged = weighted[bounds[neighbour + 1] - bounds[neighbour] :]
        for merge in range(len(source)):
            store(merged, merge, _two_links(source, weight, weighted, merge))
    return Step(
        links.source[bounds[block] :], links.weight[bounds[block] :], weighted, (1 - jump) / total, jump
    )


@inline_kernel
def _two_links(source: NDArray[np.uint32], weight: Floats, weighted: Floats, index: int) -> Any:
    return (
        load(weighted, source[index, 0]) * weight[index, 0]
        + load(weighted, source[index, 1]) * weight[index, 1]
    )


@inline_kernel
def arriving(step: Step, group: int) -> Any:
    return _two_links(step.source, step.weight, step.weighted, group) * step.scale + step.jump


@lean_kernel
def backward(chain: Chain, patterns: Patterns, first: int, space: Workspace) -> None:
    """Store the messages from the right, down to block `first`."""
    total = splat(1)
    for block in range(len(chain.site_start) - 2, first - 1, -1):
        step = approach(chain, chain.from_right, block, block + 1, total, space)
        stored, share = space.messages[chain.block_groups[block] :], chain.share[chain.block_groups[block] :]
        weighted, emission = space.weighted[block % 2], space.emission[patterns.pattern_start[block] :]
        total, start = splat(0), np.uint32(0)
        for row in range(np.uint32(chain.row_start[block]), np.uint32(chain.row_start[block + 1])):
            likelihood, mass = load(emission, patterns.of_row[row]), splat(0)
            for group in range(start, chain.row_stop[row]):
                message = arriving(step, group)
                store_rough(stored, group, message)
                store(weighted, group, message * likelihood)
                mass += message * share[group]
            total += mass * likelihood
            start = chain.row_stop[row]


@lean_kernel
def write_dosages(chain: Chain, patterns: Patterns, block: int, space: Workspace, dosage: Floats) -> None:
    """The block's minor allele dosages, from each row's mass before the block's own emission."""
    mass, emission = space.row_mass, space.emission[patterns.pattern_start[block] :]
    pattern = patterns.of_row[chain.row_start[block] : chain.row_start[block + 1]]
    total = splat(0)
    for row in range(len(pattern)):
        value = load(mass, row) * load(emission, pattern[row])
        store(mass, row, value)
        total += value
    scale, sites = 1 / total, dosage[chain.site_start[block] : chain.site_start[block + 1]]
    for site in range(len(sites)):
        store(sites, site, 0)
    entry_start = chain.entry_start[chain.row_start[block] :]
    for row in range(len(pattern)):
        chance = load(mass, row) * scale
        if any_above(chance, LEAST_CHANCE):
            chance = if_less(LEAST_CHANCE, chance, chance, 0)  # so that no lane depends on the others
            for entry in range(np.uint32(entry_start[row]), np.uint32(entry_start[row + 1])):
                site = chain.entry_site[entry]
                store(sites, site, load(sites, site) + chance * chain.entry_frequency[entry])


@lean_kernel
def forward_backward(
    chain: Chain, patterns: Patterns, odds: Floats, first: int, stop: int, space: Workspace, dosage: Floats
) -> None:
    """Fill `dosage`, [site, LANES], in blocks `first` to `stop`.

    `odds`, [typed site, LANES], is the likelihood of the minor allele over that of the major.
    """
    for block in range(len(chain.site_start) - 1):
        emit(patterns, block, odds[patterns.typed_start[block] :], space)
    backward(chain, patterns, first, space)
    total = splat(1)
    for block in range(stop):
        step = approach(chain, chain.from_left, block, block - 1, total, space)
        stored, share = space.messages[chain.block_groups[block] :], chain.share[chain.block_groups[block] :]
        weighted, emission = space.weighted[block % 2], space.emission[patterns.pattern_start[block] :]
        row_stop, pattern = (
            chain.row_stop[chain.row_start[block] :],
            patterns.of_row[chain.row_start[block] :],
        )
        total, start = splat(0), np.uint32(0)
        for row in range(chain.row_start[block + 1] - chain.row_start[block]):
            likelihood, mass, both = load(emission, pattern[row]), splat(0), splat(0)
            for group in range(start, row_stop[row]):
                message = arriving(step, group)
                store(weighted, group, message * likelihood)
                message *= share[group]
                mass += message
                both += message * load_rough(stored, group)
            total += mass * likelihood
            store(space.row_mass, row, both)
            start = row_stop[row]
        if block >= first:
            write_dosages(chain, patterns, block, space, dosage)
