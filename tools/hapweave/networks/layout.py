"""Where a region's sites go in a generator's patches. Importing this does not import torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Added to both sides of the groups' odds, so that a refining network can overrule a certain dosage.
ODDS_FLOOR = 1e-3


@dataclass(frozen=True)
class Layout:
    """Patches are runs of sites. Each has the same number of input slots, and of heads if it has any."""

    width: int  # input slots a patch
    slot_site: NDArray[np.int64]  # [input slot] -1 where empty
    headed: range  # the patches that hold core sites
    heads: int
    site_head: NDArray[np.int64]  # [core site]

    @property
    def head_site(self) -> NDArray[np.int64]:
        """[head] its site among those of the core, or -1."""
        sites = np.full(len(self.headed) * self.heads, -1)
        sites[self.site_head] = np.arange(len(self.site_head))
        return sites


def lay_out_patches(patch_start: NDArray[np.integer], inputs: NDArray[np.integer], core: slice) -> Layout:
    patch, rank = _place(patch_start, inputs)
    width = int(rank.max()) + 1
    slot_site = np.full(len(patch_start) * width, -1)
    slot_site[patch * width + rank] = inputs
    patch, rank = _place(patch_start, np.arange(core.start, core.stop))
    heads = int(rank.max()) + 1
    return Layout(width, slot_site, range(patch[0], patch[-1] + 1), heads, (patch - patch[0]) * heads + rank)


def _place(
    patch_start: NDArray[np.integer], sites: NDArray[np.integer]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    patch = np.searchsorted(patch_start, sites, "right") - 1
    return patch, np.arange(len(sites)) - np.searchsorted(patch, patch)
