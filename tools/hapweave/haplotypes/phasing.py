"""Phasing and imputing diploid samples from genotype likelihoods."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Floats
from hapweave.haplotypes.consensus import agree
from hapweave.haplotypes.forward_backward import forward_backward
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.lanes import rows
from hapweave.haplotypes.pairs import prepare_pairs
from hapweave.haplotypes.posterior import ERROR, Posterior, in_tiles, new_tiles
from hapweave.haplotypes.sampling import sample_pairs
from hapweave.haplotypes.thinning import choose_groups, room_for, thin

# How far a heterozygous call favours the minor allele when groups are ranked. At 1 it would leave out those
# of the other haplotype.
MINOR_FAVOUR = 0.3
LONE_WEIGHT = 0.4  # below 1, as the frequencies of neighbouring groups already explain most lone alleles
MOST_ERROR = 0.1


@dataclass(frozen=True)
class Effort:
    """The chains pass from one set of groups to the next, making an equal part of the `sweeps` in each."""

    sweeps: int
    burn_in: int  # further sweeps at the start, which vote on the phase but give no dosages
    share: float  # of a block's groups that a sample keeps
    least_error: float  # of an allele. Calls have errors of their own, which likelihoods already allow for


FOR_CALLS = Effort(sweeps=6, burn_in=1, share=0.23, least_error=2e-3)
FOR_READS = Effort(sweeps=12, burn_in=3, share=1.0, least_error=1e-4)


class Phaser:
    """For one thread. Every sample meets the same random numbers, so none depends on another."""

    def __init__(
        self, posterior: Posterior, frequency: Floats, lone: NDArray, effort: Effort, seed: int
    ) -> None:
        """At each typed site, the minor allele's `frequency` and the share of `lone_alleles`."""
        self._posterior, self._typed, self._effort = posterior, posterior.typed.astype(np.int32), effort
        chains = posterior.chains
        self._other_odds = (frequency / (1 - frequency)) ** np.float32(MINOR_FAVOUR)
        self._chosen = [np.empty(len(chain.share), np.uint16) for chain in chains]
        self._thinned = room_for(chains, posterior.patterns)
        error = np.minimum(effort.least_error + LONE_WEIGHT * lone, MOST_ERROR).astype(np.float32)
        self._pairs = prepare_pairs(chains, posterior.patterns, error, seed)
        self._sweeps = -(-effort.sweeps // len(chains))
        self._evidence = rows(len(self._typed))
        self._alleles = new_tiles(effort.burn_in + self._sweeps * len(chains), len(self._typed))
        self._dosages = new_tiles(self._sweeps * len(chains), chains[0].site_start[-1])

    def phase(
        self, likelihood: Floats, phase_set: Indexes, given: NDArray[np.int8]
    ) -> Iterator[tuple[Floats, NDArray[np.int8]]]:
        """For each sample, minor allele dosages [site, 2] and the typed sites' phase, as `agree` has it.

        `likelihood` is [sample, typed site, copies of the minor allele], with a greatest value of 1 at each,
        for at most LANES samples.
        """
        self._choose_groups(likelihood)
        for sample in range(len(likelihood)):
            self._sample(likelihood[sample], sample)
            dosage, minor_first = (
                np.empty((self._dosages.shape[1], 2), np.float32),
                np.empty_like(given[sample]),
            )
            agree(
                self._typed,
                phase_set[sample],
                given[sample],
                self._alleles,
                self._dosages,
                minor_first,
                dosage,
            )
            yield dosage, minor_first

    def _choose_groups(self, likelihood: Floats) -> None:
        if_major, if_minor = (
            likelihood[..., own] + likelihood[..., own + 1] * self._other_odds for own in (0, 1)
        )
        [odds] = in_tiles(((if_minor + ERROR * if_major) / (if_major + ERROR * if_minor)).T, fill=1)
        space, effort = self._posterior.space, self._effort
        for chain, patterns, chosen in zip(
            self._posterior.chains, self._posterior.patterns, self._chosen, strict=True
        ):
            forward_backward(chain, patterns, odds, 0, len(chain.site_start) - 1, space, 0, None)
            choose_groups(chain, space.messages, effort.share, chosen)

    def _sample(self, likelihood: Floats, lane: int) -> None:
        posterior, effort = self._posterior, self._effort
        nowhere = posterior.space.weighted.shape[1] - 1
        for number, thinned in enumerate(self._thinned):
            thin(
                posterior.chains[number],
                posterior.patterns[number],
                self._chosen[number],
                lane,
                nowhere,
                thinned,
            )
            start, stop = number * self._sweeps, (number + 1) * self._sweeps
            alleles = self._alleles[start + effort.burn_in * (number > 0) : stop + effort.burn_in]
            tables = thinned.chain, thinned.patterns, self._pairs, posterior.space
            sample_pairs(*tables, likelihood, number, self._evidence, alleles, self._dosages[start:stop])
