"""Missing calls, and the ploidy that they should be filled at."""

import numpy as np
from numpy.typing import NDArray

from hapweave.genome.calls import ABSENT, MISSING

Alleles = NDArray[np.signedinteger]
Indexes = NDArray[np.intp]


def gaps_of(alleles: Alleles) -> NDArray[np.bool_]:
    """Which calls are missing, wholly or by half."""
    return (alleles[..., 0] == MISSING) | (alleles[..., 1] == MISSING)


def haploid_gaps(
    alleles: Alleles, breaks: NDArray[np.bool_], site: Indexes, sample: Indexes
) -> NDArray[np.bool_]:
    """Which of some missing calls are haploid. Their spelling does not tell: "." often stands for "./.".

    A gap is haploid where its site has haploid calls and its sample mostly has, at such sites.
    """
    called = ~gaps_of(alleles)
    haploid = called & (alleles[..., 1] == ABSENT)
    mixed = haploid.any(1)
    if not mixed.any():
        return np.zeros(len(site), bool)
    votes = (2 * haploid.view(np.int8) - called) * mixed[:, None]
    starts = np.union1d([0], np.flatnonzero(breaks))
    lean = np.add.reduceat(votes, starts, dtype=np.int32)[np.searchsorted(starts, site, "right") - 1, sample]
    as_written = (alleles[site, sample, 1] == ABSENT) | (haploid.sum(1) == called.sum(1))[site]
    no_allele = alleles[site, sample].max(1) < 0
    return mixed[site] & no_allele & np.where(lean == 0, as_written, lean > 0)
