"""Cutting the chain down to the groups that one sample is likely to pass through.

One forward-backward pass, with a lane a sample and no regard to phase, ranks each block's groups. Sampling
the phase then costs a fraction, as the best groups have few rows and fewer patterns.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Chain, Links, Patterns, Unsigned
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.lanes import if_less, lanes_above, load_rough, splat
from hapweave.support.jit import inline_kernel, lean_kernel

T = TypeVar("T", Chain, Links, Patterns)

SPAN = 1e14  # from a block's likeliest group to the least likely that may be kept
HALVINGS = 7
FEWEST = 256  # groups kept of a block that has as many


class Thinned(NamedTuple):
    """Room for one sample's chain, and the buffers that making it takes."""

    chain: Chain
    patterns: Patterns
    kept: Unsigned  # [new group] its old number within the block
    renumbered: Unsigned  # [block % 2, old group or merge] its new number within the block
    pattern_number: Indexes  # [old pattern of a block] its new number, or -1


def room_for(chains: Sequence[Chain], patterns: Sequence[Patterns]) -> list[Thinned]:
    """For each set of groups. They share their memory, since one is used at a time."""
    sources = max(
        2 * len(chain.from_left.merge_source) + int(np.diff(chain.block_groups).max()) for chain in chains
    )
    chain, pattern = _blank(chains), _blank(patterns)
    buffers = (
        np.empty(len(chain.share) + 1, np.uint32),
        np.empty((2, sources), np.uint32),
        np.empty(sources, np.int32),
    )
    return [
        Thinned(
            chain._replace(site_start=whole.site_start, jump=whole.jump),
            pattern._replace(typed_start=own.typed_start, typed_site=own.typed_site),
            *buffers,
        )
        for whole, own in zip(chains, patterns, strict=True)
    ]


def _blank(tables: Sequence[T]) -> T:
    columns: list[Any] = [
        _blank(column)
        if isinstance(column[0], Links)
        else np.zeros(max(map(len, column)) + 2, column[0].dtype)
        for column in zip(*tables, strict=True)
    ]
    return type(tables[0])(*columns)


@lean_kernel
def choose_groups(
    chain: Chain, posterior: NDArray[np.uint16], share: float, chosen: NDArray[np.uint16]
) -> None:
    """Set in `chosen`, [group], the bit of each lane that has it among the block's likeliest."""
    for block in range(len(chain.site_start) - 1):
        start, stop = chain.block_groups[block], chain.block_groups[block + 1]
        values, wanted = posterior[start:stop], max(FEWEST, share * (stop - start))
        top = splat(0)
        for group in range(len(values)):
            top = if_less(top, load_rough(values, group), load_rough(values, group), top)
        bound, factor = top / SPAN, SPAN
        for _ in range(HALVINGS):
            factor = factor**0.5
            trial, count, other_count = bound * factor, splat(0), splat(0)
            for group in range(len(values)):
                count, other_count = other_count, count + if_less(trial, load_rough(values, group), 1, 0)
            bound = if_less(count + other_count, wanted, bound, trial)
        for group in range(len(values)):
            chosen[start + group] = lanes_above(load_rough(values, group), bound)


@inline_kernel
def _copy_two_links(
    source: Unsigned,
    weights: NDArray[np.uint64],
    index: int,
    numbers: Unsigned,
    to_source: Unsigned,
    to_weights: NDArray[np.uint64],
    to_index: int,
) -> np.uint32:
    """Copy a pair of links under their sources' new numbers, and return the lower of those."""
    one, other = numbers[source[np.uint64(2 * index)]], numbers[source[np.uint64(2 * index + 1)]]
    to_source[np.uint64(2 * to_index)], to_source[np.uint64(2 * to_index + 1)] = one, other
    to_weights[np.uint64(to_index)] = weights[np.uint64(index)]
    return min(one, other)


@lean_kernel
def _thin_links(
    old_groups: Indexes,
    old: Links,
    block: int,
    neighbour: int,
    new_groups: Indexes,
    new: Links,
    kept: Unsigned,
    numbers: Unsigned,
    nowhere: int,
) -> None:
    """The links into `block`, given the new `numbers` of its neighbour's groups."""
    first, to_first = old.merge_start[block], new.merge_start[block]
    source, weights = old.merge_source[2 * first :], old.merge_weight.view(np.uint64)[first:]
    to_source, to_weights = new.merge_source[2 * to_first :], new.merge_weight.view(np.uint64)[to_first:]
    merge_numbers, merges = numbers[old_groups[neighbour + 1] - old_groups[neighbour] :], 0
    after = new_groups[neighbour + 1] - new_groups[neighbour]
    for merge in range(old.merge_start[block + 1] - first):
        alive = _copy_two_links(source, weights, merge, numbers, to_source, to_weights, merges) < nowhere
        merge_numbers[merge] = after + merges if alive else nowhere
        merges += int(alive)
    new.merge_start[block + 1] = new.merge_start[block + 2] = to_first + merges

    first, to_first = old_groups[block], new_groups[block]
    source, weights = old.source[2 * first :], old.weight.view(np.uint64)[first:]
    to_source, to_weights = new.source[2 * to_first :], new.weight.view(np.uint64)[to_first:]
    for index, group in enumerate(kept[to_first : new_groups[block + 1]]):
        _copy_two_links(source, weights, group, numbers, to_source, to_weights, index)


@lean_kernel
def _thin_rows(chain: Chain, patterns: Patterns, block: int, thinned: Thinned) -> None:
    """Copy the rows and patterns of the block's kept groups."""
    new, new_patterns, numbers = thinned.chain, thinned.patterns, thinned.pattern_number
    first_pattern, first_row = patterns.pattern_start[block], chain.row_start[block]
    for pattern in range(patterns.pattern_start[block + 1] - first_pattern):
        numbers[pattern] = -1
    share, old_rows = chain.share[chain.block_groups[block] :], chain.row[chain.block_groups[block] :]
    rows, count, last_row = np.int64(new.row_start[block]), np.int64(new_patterns.pattern_start[block]), -1
    for group in range(np.uint32(new.block_groups[block]), np.uint32(new.block_groups[block + 1])):
        row = first_row + np.int64(old_rows[thinned.kept[group]])
        if row != last_row:
            entry = np.uint32(new.entry_start[rows])
            for old in range(np.uint32(chain.entry_start[row]), np.uint32(chain.entry_start[row + 1])):
                new.entry_site[entry], new.entry_frequency[entry] = (
                    chain.entry_site[old],
                    chain.entry_frequency[old],
                )
                entry += np.uint32(1)
            new.entry_start[rows + 1] = entry
            pattern = patterns.of_row[row]
            if numbers[pattern] < 0:
                entry = np.uint32(new_patterns.entry_start[count])
                for old in range(
                    patterns.entry_start[first_pattern + pattern],
                    patterns.entry_start[first_pattern + pattern + 1],
                ):
                    new_patterns.entry_typed[entry] = patterns.entry_typed[old]
                    new_patterns.entry_frequency[entry] = patterns.entry_frequency[old]
                    entry += np.uint32(1)
                new_patterns.entry_start[count + 1] = entry
                numbers[pattern] = count - new_patterns.pattern_start[block]
                count += 1
            new_patterns.of_row[rows] = numbers[pattern]
            rows += 1
        new.share[group], new.row[group] = share[thinned.kept[group]], rows - 1 - new.row_start[block]
        new.same_row[group], last_row = row == last_row, row
    new.row_start[block + 1], new_patterns.pattern_start[block + 1] = rows, count


@lean_kernel
def thin(
    chain: Chain, patterns: Patterns, chosen: NDArray[np.uint16], lane: int, nowhere: int, thinned: Thinned
) -> None:
    """Fill `thinned` with the groups that `lane` has chosen. Links from others come from `nowhere`."""
    old_groups, new, renumbered = chain.block_groups, thinned.chain, thinned.renumbered
    for block in range(len(chain.site_start) - 1):
        bits, numbers = chosen[old_groups[block] : old_groups[block + 1]], renumbered[block % 2]
        kept, count = thinned.kept[new.block_groups[block] :], 0
        for group in range(len(bits)):
            is_kept = bits[group] & (1 << lane) != 0
            kept[np.uint64(count)], numbers[group] = group, count if is_kept else nowhere
            count += is_kept
        new.block_groups[block + 1] = new.block_groups[block] + count
        _thin_rows(chain, patterns, block, thinned)
        if block:
            before = renumbered[(block - 1) % 2]
            _thin_links(
                old_groups,
                chain.from_left,
                block,
                block - 1,
                new.block_groups,
                new.from_left,
                thinned.kept,
                before,
                nowhere,
            )
            _thin_links(
                old_groups,
                chain.from_right,
                block - 1,
                block,
                new.block_groups,
                new.from_right,
                thinned.kept,
                numbers,
                nowhere,
            )
