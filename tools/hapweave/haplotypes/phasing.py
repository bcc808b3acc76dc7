"""Phasing and imputing diploid samples one by one, from genotype likelihoods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Floats
from hapweave.haplotypes.consensus import agree
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.pairs import prepare_pairs, sample_pairs
from hapweave.haplotypes.posterior import Posterior, new_tiles


@dataclass(frozen=True)
class Effort:
    """Sweeps of the sampler. Those that are kept are shared out among the sets of groups."""

    burn_in: int
    kept: int
    error: float


FOR_CALLS = Effort(burn_in=1, kept=1, error=1e-3)
FOR_READS = Effort(burn_in=3, kept=9, error=1e-3)


class Phaser:
    """For one thread. Every sample meets the same random numbers, so none depends on another."""

    def __init__(
        self, posteriors: Sequence[Posterior], typed: NDArray[np.integer], effort: Effort, seed: int
    ) -> None:
        self._posteriors, self._typed, self._effort = posteriors, typed.astype(np.int32), effort
        self._pairs = [
            prepare_pairs(posterior.chain, posterior.patterns, effort.error, seed + number)
            for number, posterior in enumerate(posteriors)
        ]
        self._kept = -(-effort.kept // len(posteriors))
        sites = posteriors[0].chain.site_start[-1]
        self._alleles = new_tiles(self._kept * len(posteriors), len(typed))
        self._dosages = new_tiles(self._kept * len(posteriors), sites)

    def phase(
        self, likelihood: Floats, phase_set: Indexes, given: NDArray[np.int8]
    ) -> tuple[Floats, NDArray[np.int8]]:
        """Minor allele dosages [site, 2], and the phase of the typed sites. See `agree` for the codes."""
        for number, (posterior, pairs) in enumerate(zip(self._posteriors, self._pairs, strict=True)):
            draws = slice(number * self._kept, (number + 1) * self._kept)
            sample_pairs(
                posterior.chain,
                posterior.patterns,
                pairs,
                posterior.space,
                likelihood,
                self._effort.error,
                self._effort.burn_in,
                self._alleles[draws],
                self._dosages[draws],
            )
        dosage, minor_first = np.empty((self._dosages.shape[1], 2), np.float32), np.empty(len(given), np.int8)
        agree(self._typed, phase_set, given, self._alleles, self._dosages, minor_first, dosage)
        return dosage, minor_first
