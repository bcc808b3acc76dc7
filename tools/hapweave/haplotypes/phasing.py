"""Phasing and imputing diploid samples from genotype likelihoods."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Floats
from hapweave.haplotypes.consensus import mean_of_draws, vote_on_phase
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.lanes import LANES, rows
from hapweave.haplotypes.pairs import room_for_pairs
from hapweave.haplotypes.posterior import ERROR, Posterior, new_tiles
from hapweave.haplotypes.sampling import Sampler, sample_paths

# How far a heterozygous call favours the minor allele at the start. At 1 it would hide the other haplotype.
MINOR_FAVOUR = 0.3
LONE_WEIGHT = 0.4  # below 1, as the frequencies of neighbouring groups already explain most lone alleles
MOST_ERROR = 0.1


@dataclass(frozen=True)
class Effort:
    """At each stage the sampler passes to the next set of groups."""

    stages: int
    sweeps: int  # a stage
    burn_in: int  # the first sweeps vote on the phase but give no dosages
    least_error: float  # of an allele. Calls have errors of their own, which likelihoods already allow for


FOR_CALLS = Effort(stages=6, sweeps=2, burn_in=1, least_error=2e-3)
FOR_READS = Effort(stages=24, sweeps=2, burn_in=4, least_error=1e-4)


class Phaser:
    """Threads may share it. Every sample meets the same random numbers, so none depends on another."""

    def __init__(
        self, posterior: Posterior, frequency: Floats, lone: NDArray, effort: Effort, seed: int
    ) -> None:
        """At each typed site, the minor allele's `frequency` and the share of `lone_alleles`."""
        self._posterior, self._typed, self._effort = posterior, posterior.typed.astype(np.int32), effort
        self._other_odds = ((frequency / (1 - frequency)) ** np.float32(MINOR_FAVOUR))[:, None]
        self._error = np.minimum(effort.least_error + LONE_WEIGHT * lone, MOST_ERROR).astype(np.float32)
        draws = 2 * (len(self._typed) + max(len(chain.site_start) for chain in posterior.chains))
        self._noise = np.random.default_rng(seed).random((effort.stages, effort.sweeps, draws), np.float32)
        self._local = threading.local()

    def phase(
        self, likelihood: Floats, phase_set: Indexes, given: NDArray[np.int8], dosage: Floats
    ) -> NDArray[np.int8]:
        """Fill `dosage`, [site, LANES], and return the typed sites' phase, as `vote_on_phase` has it.

        `likelihood` is [typed site, sample, copies of the minor allele], with a greatest value of 1 at each,
        for the samples of one tile.
        """
        posterior, effort, samples = self._posterior, self._effort, likelihood.shape[1]
        sampler, alleles, dosages = self._buffers()
        self._start(likelihood, sampler)
        for stage, noise in enumerate(self._noise):
            number = stage % len(posterior.chains)
            first, stop = stage * effort.sweeps, (stage + 1) * effort.sweeps
            kept = dosages[max(first - effort.burn_in, 0) : max(stop - effort.burn_in, 0)]
            tables = posterior.chains[number], posterior.patterns[number], sampler, posterior.space
            sample_paths(*tables, samples, noise, alleles[first:stop], kept)
        minor_first = rows(len(self._typed))
        vote_on_phase(np.ascontiguousarray(phase_set), np.ascontiguousarray(given), alleles, minor_first)
        mean_of_draws(self._typed, minor_first, alleles[effort.burn_in :], dosages, dosage)
        return minor_first[:, : 2 * samples : 2].astype(np.int8)

    def _start(self, likelihood: Floats, sampler: Sampler) -> None:
        """Begin with what the genotypes say of a haplotype, whatever the other is."""
        lanes = 2 * likelihood.shape[1]
        sampler.likelihood[..., lanes:] = 1
        for haplotype in range(2):
            sampler.likelihood[..., haplotype:lanes:2] = likelihood.transpose(0, 2, 1)
        none, one, two = sampler.likelihood.transpose(1, 0, 2)
        sampler.best_odds[:] = _odds(np.maximum(none, one), np.maximum(one, two))
        sampler.evidence[:] = _odds(none + one * self._other_odds, one + two * self._other_odds)

    def _buffers(self) -> tuple[Sampler, NDArray[np.uint16], NDArray[np.uint16]]:
        """This thread's sampler, and room for its draws of the alleles and the dosages."""
        if not hasattr(self._local, "buffers"):
            space, typed, effort = self._posterior.space, len(self._typed), self._effort
            block_rows, sweeps = len(space.row_mass), effort.stages * effort.sweeps
            sampler = Sampler(
                self._error,
                new_tiles(typed, 3),
                rows(typed),
                rows(len(space.emission)),
                rows(typed),
                rows(block_rows),
                rows(block_rows),
                room_for_pairs(block_rows, len(space.dosage)),
            )
            sites = self._posterior.chains[0].site_start[-1]
            self._local.buffers = (
                sampler,
                np.empty((sweeps, typed, LANES), np.uint16),
                np.empty((sweeps - effort.burn_in, sites, LANES), np.uint16),
            )
        return self._local.buffers


def _odds(if_major: Floats, if_minor: Floats) -> Floats:
    return (if_minor + ERROR * if_major) / (if_major + ERROR * if_minor)
