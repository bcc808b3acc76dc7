"""Joining phase across the border between two regions."""

import numpy as np
from numpy.typing import NDArray

# The nearest heterozygous site counts most, but the next two together overrule it.
_DECAY = np.float32(0.7)


def orientation(alleles: NDArray[np.signedinteger]) -> NDArray[np.int8]:
    """For calls [..., 2]: 1 or -1 by which haplotype has the higher allele; 0 unless heterozygous."""
    first, second = alleles[..., 0], alleles[..., 1]
    return (np.sign(first - second) * ((first >= 0) & (second >= 0))).astype(np.int8)


def samples_to_flip(left: NDArray[np.int8], right: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Which samples' haplotypes the right-hand region must exchange to continue those on the left.

    Both arguments are `orientation`s [site, sample] of the same sites, in order, up to the border: `left` as
    already written, `right` as the right-hand region phased its flank. A sample that has no call in `right`,
    as when the user gave its phase, is never flipped.
    """
    votes = np.zeros(left.shape[1], np.float32)
    for agreement in left * right:
        votes = np.where(agreement != 0, votes * _DECAY + agreement, votes)
    return votes < 0
