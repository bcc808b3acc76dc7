"""Each block's rows as a tree, in which a row lists only where it differs from its parent.

A site's dosage is then a sum over few changes, each times the mass of the rows below it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.groups import Groups, Indexes
from hapweave.haplotypes.lanes import LANES, if_less, lane_sum, load, splat
from hapweave.support.jit import inline_kernel, kernel

LOOK_BACK = 12  # rows that are tried as the parent; rows are sorted, so like ones are near


class RowTree(NamedTuple):
    parent: NDArray[np.uint32]  # [row] an earlier row of the block, or one past its last for the empty root
    change_start: Indexes  # [block]
    change_row: NDArray[np.uint32]  # [change] within the block
    change_site: NDArray[np.uint32]  # within the block
    change: NDArray[np.float32]  # in the minor allele's frequency


def grow_row_tree(groups: Groups) -> RowTree:
    entries = groups.entry_start, groups.entry_site.view(np.uint32), groups.entry_frequency
    return RowTree(*_grow(groups.site_start, groups.row_start, *entries))


@inline_kernel
def _unlike(one: NDArray[np.float32], other: NDArray[np.float32]) -> int:
    count = splat(0)
    for vector in range(len(one) // LANES):
        gap = load(one, vector) - load(other, vector)
        count += if_less(0, gap * gap, 1, 0)
    return int(lane_sum(count))


@inline_kernel
def _nearest(table: NDArray[np.float32], row: int) -> int:
    nearest, fewest = len(table) - 1, _unlike(table[row], table[-1])
    for other in range(max(row - LOOK_BACK, 0), row):
        changes = _unlike(table[row], table[other])
        nearest, fewest = other if changes < fewest else nearest, min(changes, fewest)
    return nearest


@kernel
def _grow(
    site_start: Indexes,
    row_start: Indexes,
    entry_start: Indexes,
    entry_site: NDArray[np.uint32],
    frequency: NDArray[np.float32],
) -> tuple[NDArray[np.uint32], Indexes, NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32]]:
    parent, change_start = np.empty(row_start[-1], np.uint32), np.zeros(len(site_start), np.int32)
    room = len(entry_site) + 1  # no row differs from its parent more than from the root
    change_row, change_site = np.empty(room, np.uint32), np.empty(room, np.uint32)
    change, count = np.empty(room, np.float32), np.uint32(0)
    for block in range(len(site_start) - 1):
        first, root = row_start[block], row_start[block + 1] - row_start[block]
        width = -(-(site_start[block + 1] - site_start[block]) // LANES) * LANES
        table = np.zeros((root + 1, width), np.float32)
        for row in range(root):
            for entry in range(entry_start[first + row], entry_start[first + row + 1]):
                table[row, entry_site[entry]] = frequency[entry]
        for row in range(root):
            parent[first + row] = nearest = _nearest(table, row)
            for site in range(width):
                gap = table[row, site] - table[nearest, site]
                change_row[count], change_site[count], change[count] = row, site, gap
                count += np.uint32(gap != 0)
        change_start[block + 1] = count
    return parent, change_start, change_row[:count].copy(), change_site[:count].copy(), change[:count].copy()
