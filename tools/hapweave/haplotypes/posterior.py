"""Imputing haplotypes with one set of groups, from evidence at given typed sites."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Floats, find_patterns, lay_out
from hapweave.haplotypes.forward_backward import Workspace, forward_backward, workspace
from hapweave.haplotypes.groups import Groups
from hapweave.haplotypes.lanes import LANES, rows

ERROR = 1e-3  # chance that an allele differs from its group's
CERTAIN = (1 - ERROR) / ERROR


def in_tiles(values: NDArray, fill: float) -> Floats:
    """[row, haplotype] as [tile, row, LANES]."""
    count, haplotypes = values.shape
    padded = np.full((count, -(-haplotypes // LANES) * LANES), fill, np.float32)
    padded[:, :haplotypes] = values
    return np.ascontiguousarray(padded.reshape(count, padded.shape[1] // LANES, LANES).transpose(1, 0, 2))


def from_tiles(tiles: Floats, haplotypes: int) -> Floats:
    return tiles.transpose(1, 0, 2).reshape(tiles.shape[1], -1)[:, :haplotypes]


def new_tiles(tiles: int, count: int) -> Floats:
    return rows(tiles * count).reshape(tiles, count, LANES)


class Posterior:
    """Safe to share between threads: each has its own buffers."""

    def __init__(self, groups: Groups, typed: NDArray[np.integer], wanted: slice) -> None:
        self.chain = lay_out(groups)
        self.patterns = find_patterns(groups, typed)
        self._first = int(np.searchsorted(groups.site_start, wanted.start, "right")) - 1
        self._stop = int(np.searchsorted(groups.site_start, wanted.stop))
        self._local = threading.local()

    @property
    def space(self) -> Workspace:
        if not hasattr(self._local, "space"):
            self._local.space = workspace(self.chain)
        return self._local.space

    def impute(self, odds: Floats, dosage: Floats) -> None:
        """Fill the wanted sites of `dosage`, [tile, site, LANES], from `odds`, [tile, typed site, LANES]."""
        for tile in range(len(odds)):
            forward_backward(
                self.chain, self.patterns, odds[tile], self._first, self._stop, self.space, dosage[tile]
            )


def mean_dosage(posteriors: Sequence[Posterior], odds: Floats, dosage: Floats) -> None:
    """As `Posterior.impute`, averaged over several sets of groups."""
    posteriors[0].impute(odds, dosage)
    if len(posteriors) > 1:
        other = new_tiles(1, dosage.shape[1])
        for tile in range(len(odds)):
            for posterior in posteriors[1:]:
                posterior.impute(odds[tile : tile + 1], other)
                dosage[tile] += other[0]
            dosage[tile] /= len(posteriors)
