"""One pair of haplotypes from many draws, each of which has its own switch errors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.chain import Floats
from hapweave.haplotypes.groups import Indexes
from hapweave.haplotypes.lanes import HALF, LANES, first_half, if_less, lane_sum, load, partner, splat, store
from hapweave.support.jit import inline_kernel, kernel


@inline_kernel
def _difference(alleles: Floats, row: int) -> Any:
    return load(alleles, row) - partner(load(alleles, row))


@kernel
def agree(
    typed: Indexes,
    phase_set: Indexes,
    given: NDArray[np.int8],
    alleles: Floats,
    dosages: Floats,
    minor_first: NDArray[np.int8],
    out: Floats,
) -> None:
    """Average the draws into `out`, [site, 2], each turned to the majority's phase as it goes.

    `given` and `minor_first` are 1 where the minor allele is on the first haplotype, -1 where it is on the
    second, else 0. Given phase is kept within each `phase_set`; a negative set is never turned over.
    """
    sweeps, kept, sites = len(alleles), len(dosages), dosages.shape[1]
    turn = np.empty((sweeps, LANES), np.float32)  # 1 where a lane is the first haplotype, else -1
    for sweep in range(sweeps):
        store(turn, sweep, first_half() * 2 - 1)
    set_turn = np.zeros(max(phase_set.max(), 0) + 1, np.int8)
    set_turn[0] = 1
    done, last = 0, -1
    for index in range(len(typed) + 1):
        sign, upto = 1, sites
        if index < len(typed):
            unlike, vote = splat(0), splat(0)
            for sweep in range(sweeps):
                difference = _difference(alleles, sweep * len(typed) + index)
                unlike += difference * difference
                vote += difference * load(turn, sweep)
            minor_first[index] = 0
            if lane_sum(unlike) <= sweeps * HALF:
                continue
            sign = 1 if lane_sum(vote) >= 0 else -1
            if given[index]:
                label = max(phase_set[index], 0)
                if set_turn[label] == 0:
                    set_turn[label] = sign * given[index]
                sign = given[index] * set_turn[label]
            minor_first[index] = sign
            # Sites between two heterozygous ones go with the nearer.
            upto = 0 if last < 0 else (last + typed[index] + 2) // 2
            last = typed[index]
        for site in range(done, upto):
            both, lead = splat(0), splat(0)
            for sweep in range(kept):
                dosage = load(dosages, sweep * sites + site)
                both += dosage
                lead += dosage * load(turn, sweeps - kept + sweep)
            out[site, 0] = lane_sum(both + lead) * np.float32(1 / (kept * LANES))
            out[site, 1] = lane_sum(both - lead) * np.float32(1 / (kept * LANES))
        done = upto
        for sweep in range(sweeps if index < len(typed) else 0):
            difference = _difference(alleles, sweep * len(typed) + index)
            store(turn, sweep, if_less(difference * difference, 0.5, load(turn, sweep), difference * sign))
