"""Phasing and imputing diploid samples one by one, from genotype likelihoods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Floats
from hapweave.haplotypes.consensus import agree
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.lanes import rows
from hapweave.haplotypes.pairs import prepare_pairs, sample_pairs
from hapweave.haplotypes.posterior import Posterior, new_tiles


@dataclass(frozen=True)
class Effort:
    """The chains pass from one set of groups to the next, and make `sweeps` in each."""

    sweeps: int
    burn_in: int  # further sweeps at the start, which vote on the phase but give no dosages


FOR_CALLS = Effort(sweeps=1, burn_in=1)
FOR_READS = Effort(sweeps=2, burn_in=3)


class Phaser:
    """For one thread. Every sample meets the same random numbers, so none depends on another."""

    def __init__(
        self, posteriors: Sequence[Posterior], typed: NDArray[np.integer], effort: Effort, seed: int
    ) -> None:
        self._posteriors, self._typed, self._effort = posteriors, typed.astype(np.int32), effort
        self._pairs = [
            prepare_pairs(posterior.chain, posterior.patterns, seed + number)
            for number, posterior in enumerate(posteriors)
        ]
        draws = effort.sweeps * len(posteriors)
        self._evidence = rows(len(typed))
        self._alleles = new_tiles(effort.burn_in + draws, len(typed))
        self._dosages = new_tiles(draws, posteriors[0].chain.site_start[-1])

    def phase(
        self, likelihood: Floats, phase_set: Indexes, given: NDArray[np.int8]
    ) -> tuple[Floats, NDArray[np.int8]]:
        """Minor allele dosages [site, 2], and the phase of the typed sites. See `agree` for the codes."""
        effort = self._effort
        for number, (posterior, pairs) in enumerate(zip(self._posteriors, self._pairs, strict=True)):
            start, stop = number * effort.sweeps, (number + 1) * effort.sweeps
            sample_pairs(
                posterior.chain,
                posterior.patterns,
                pairs,
                posterior.space,
                likelihood,
                number > 0,
                self._evidence,
                self._alleles[start + effort.burn_in * (number > 0) : stop + effort.burn_in],
                self._dosages[start:stop],
            )
        dosage, minor_first = np.empty((self._dosages.shape[1], 2), np.float32), np.empty(len(given), np.int8)
        agree(self._typed, phase_set, given, self._alleles, self._dosages, minor_first, dosage)
        return dosage, minor_first
