"""Allele frequency and R2 of imputed sites."""

import numpy as np
from numpy.typing import NDArray

from hapweave.genome.calls import DOSAGE_SCALE
from hapweave.support.jit import kernel

_RUN = 4096  # this many squared dosages fit in 32 bits, which makes the loop twice as wide


def frequency_and_r2(dosage: NDArray[np.uint16]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """AF and Minimac4's R2 over the haplotypes of [site, sample, 2] that have a dosage.

    With p the mean of the haplotype dosages, R2 is their variance over p(1 - p), and 0 where p is 0 or 1.
    Both are NaN at a site without any dosage.
    """
    sums = np.zeros((3, len(dosage)), np.int64)
    _add_moments(np.ascontiguousarray(dosage).reshape(len(dosage), 2 * dosage.shape[1]), sums)
    count, total, squares = sums.astype(np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        frequency = total / count / DOSAGE_SCALE
        binomial = frequency * (1 - frequency)
        r2 = np.where(binomial == 0, 0, (squares / count / DOSAGE_SCALE**2 - frequency**2) / binomial)
    return frequency.astype(np.float32), r2.clip(0, 1).astype(np.float32)


@kernel
def _add_moments(dosage: NDArray[np.uint16], sums: NDArray[np.int64]) -> None:
    for site in range(len(dosage)):
        for start in range(0, dosage.shape[1], _RUN):
            run = dosage[site, start : start + _RUN]
            count, total, squares = np.uint32(0), np.uint32(0), np.uint32(0)
            for haplotype in range(len(run)):
                present = np.uint32(run[haplotype] <= DOSAGE_SCALE)
                value = np.uint32(run[haplotype] * present)
                count = np.uint32(count + present)
                total = np.uint32(total + value)
                squares = np.uint32(squares + np.uint32(value * value))
            sums[0, site] += count
            sums[1, site] += total
            sums[2, site] += squares
