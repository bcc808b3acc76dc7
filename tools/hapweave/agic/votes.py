"""What the copying models say of chosen calls, as features for the blend."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.cohort_copy import CopyModel, Scale
from hapweave.haplotypes.copying import UNKNOWN, Codes, Floats

SCALES = (
    Scale(2, closeness=1),
    Scale(1),
    Scale(2, closeness=2),
    Scale(0.15, error=0.1, closeness=1),
    Scale(8, error=0.005, closeness=0.5),
    Scale(2, error=0.002, by_distance=True),
)
# Heterozygous calls, as a share of those expected under random mating.
OUTBRED, WORTH_PHASING = 0.35, 0.01
FIRST_PASSES, FURTHER_PASSES, INBRED_PASSES = 12, 8, 3


@dataclass(frozen=True)
class Votes:
    """Features of some calls, each turned so that class 0 is the likelier homozygote."""

    features: Floats
    turned: NDArray[np.bool_]
    lead: Floats  # how much likelier the allele is on the first haplotype than on the second


class Voter:
    """The copying models of one window."""

    def __init__(self, calls: Codes, spacing: Floats, rng: np.random.Generator, threads: int) -> None:
        self._model = CopyModel(calls, spacing, threads)
        self._rng = rng
        self.switch = self._model.switch
        self._phased = False
        frequency = self._model.frequency
        allele = frequency[:, 1] / 2 + frequency[:, 2]
        self._heterozygosity = np.count_nonzero(calls == 1) / (len(calls) * (2 * allele * (1 - allele)).sum())
        self.outbred = self._heterozygosity > OUTBRED

    def vote(self, calls: Codes, wanted: NDArray[np.bool_]) -> Votes:
        model = self._model
        if calls is not model.calls:
            model.look_at(calls)
        copied = model.votes(SCALES, wanted)
        sample, site = np.nonzero(wanted)
        chances = copied[..., :3] + np.float32(1e-6) * model.frequency[site, None]
        voting = chances.sum(2)
        chances /= voting[..., None]
        mean = chances.mean(1)
        paired, lead = mean, np.zeros(len(site), np.float32)
        if self.outbred:
            passes = FURTHER_PASSES if self._phased else FIRST_PASSES
            paired, lead = model.phase(passes, self._rng, wanted, afresh=not self._phased, closeness=0)
            self._phased = True
        elif self._heterozygosity > WORTH_PHASING:
            paired, lead = model.phase(INBRED_PASSES, self._rng, wanted, afresh=True, closeness=1)
        first = 0.9 * paired + 0.1 * mean if self.outbred else mean
        by_class = _log(np.concatenate([first[:, None], paired[:, None], chances], 1))
        turned = first[:, 2] > first[:, 0]
        by_class[turned] = by_class[turned, :, ::-1]
        shifts = _batch_shifts(calls, model.chances, sample, site)
        shifts[turned, ::2] *= -1
        columns = [
            by_class.reshape(len(site), 3 * by_class.shape[1]),
            _log(copied[..., 3]),
            _log(voting[:, :2]),
            shifts,
            _surroundings(calls, sample, site),
        ]
        return Votes(np.concatenate(columns, 1, dtype=np.float16), turned, lead)


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, 0) + np.float32(1e-4))


def _running_sums(values: NDArray, axis: int) -> Floats:
    return np.insert(np.cumsum(values, axis, dtype=np.float32), 0, 0, axis)


def _batch_shifts(calls: Codes, chances: Floats, sample: NDArray[np.intp], site: NDArray[np.intp]) -> Floats:
    """How the samples listed nearby depart from their own predictions at this site, as a plate or family may.

    Pairs of columns, for ever more samples: a step in the log odds of the allele, then of a heterozygote.
    """
    seen = calls != UNKNOWN
    columns = []
    for observed, expected in (
        (calls * np.float32(0.5), chances @ np.float32([0, 0.5, 1])),
        (calls == 1, chances[..., 1]),
    ):
        excess = _running_sums((observed - expected) * seen, 0)
        variance = _running_sums(expected * (1 - expected) * seen, 0)
        for reach in (8, 48, len(calls)):
            low, high = np.maximum(sample - reach, 0), np.minimum(sample + reach + 1, len(calls))
            columns.append(
                (excess[high, site] - excess[low, site]) / (variance[high, site] - variance[low, site] + 1)
            )
    return np.stack(columns, 1)[:, [0, 3, 1, 4, 2, 5]]


def _surroundings(calls: Codes, sample: NDArray[np.intp], site: NDArray[np.intp]) -> Floats:
    """The share of heterozygous calls on each side, near and far: inbred lines keep them in runs."""
    heterozygous, seen = _running_sums(calls == 1, 1), _running_sums(calls != UNKNOWN, 1)
    columns = []
    for reach in (-40, -8, -2, 3, 9, 41):
        end = np.clip(site + reach, 0, calls.shape[1])
        columns.append(
            abs(heterozygous[sample, end] - heterozygous[sample, site])
            / (abs(seen[sample, end] - seen[sample, site]) + 0.5)
        )
    return np.sqrt(np.stack(columns, 1))
