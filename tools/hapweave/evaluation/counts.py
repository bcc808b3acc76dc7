"""The calls of any file as ALT counts of the truth's variants and samples, and how far two such agree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.evaluation.joining import Picks
from hapweave.genome.calls import ABSENT
from hapweave.support.jit import kernel

_NO_DOSAGE = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Counts:
    """All are [variant, sample]."""

    dosage: NDArray[np.float32]  # DS where it is asked for and given, else the call; NaN if neither
    call: NDArray[np.int8]  # from GT, else the rounded dosage; -1 if neither
    ploidy: NDArray[np.int8]  # 0 where there is no GT to tell

    @staticmethod
    def empty(variants: int, samples: int) -> "Counts":
        shape = variants, samples
        return Counts(
            np.full(shape, np.nan, np.float32), np.full(shape, -1, np.int8), np.zeros(shape, np.int8)
        )

    def fill(self, picks: Picks, columns: NDArray[np.intp]) -> int:
        """`columns` has each sample's place in the block, or -1. Returns how many dosages came from GT."""
        block = picks.block
        return _fill(
            np.require(block.alleles, None, ["C", "W"]),
            _NO_DOSAGE if block.dosage is None else np.require(block.dosage, np.float32, ["C", "W"]),
            picks.rows, picks.numbers, picks.places, columns, self.dosage, self.call, self.ploidy,
        )  # fmt: skip


def allele_frequency(picks: Picks) -> NDArray[np.float64]:
    """Of each picked allele among all samples of the block; NaN without calls."""
    return _frequency(np.require(picks.block.alleles, None, ["C", "W"]), picks.rows, picks.numbers)


def agreement(
    truth: Counts, imputed: Counts, group: NDArray[np.int32], typed: NDArray[np.bool_]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Counts of wrong calls and of calls with an ALT on either side, by site and by sample.

    The shapes are [site, group, 2] and [untyped or typed, sample, 2]. Where the two ploidies differ, as when
    PLINK doubles a male's X, `imputed` is first rescaled in place to the truth's.
    """
    starts = np.searchsorted(group, np.arange(group[-1] + 2))
    by_site = np.zeros((len(typed), len(starts) - 1, 2), np.int32)
    by_sample = np.zeros((2, 2, len(group)), np.int32)
    differs = (truth.ploidy ^ imputed.ploidy) == 3
    if differs.any():
        scale = truth.ploidy[differs] / imputed.ploidy[differs]
        imputed.dosage[differs] *= scale
        halfway = imputed.call[differs] * scale == 0.5
        imputed.call[differs] = np.where(halfway, 2, imputed.call[differs] * scale)  # 2 matches no haploid
    _agree(truth.call, imputed.call, typed, starts, by_site, by_sample)
    return by_site, by_sample.transpose(0, 2, 1)


@kernel
def _fill(
    alleles: NDArray[np.signedinteger],
    given: NDArray[np.float32],
    rows: NDArray[np.intp],
    numbers: NDArray[np.intp],
    places: NDArray[np.intp],
    columns: NDArray[np.intp],
    dosage: NDArray[np.float32],
    call: NDArray[np.int8],
    ploidy: NDArray[np.int8],
) -> int:
    from_calls = 0
    for pick in range(len(rows)):
        row, number, place = np.uint64(rows[pick]), numbers[pick], np.uint64(places[pick])
        with_dosage = len(given) > 0 and number < 2  # DS is read for the first ALT only
        for sample in range(len(columns)):
            if columns[sample] < 0:
                continue
            column = np.uint64(columns[sample])
            first, second = alleles[row, column, 0], alleles[row, column, 1]
            called = first >= 0 and (second >= 0 or second == ABSENT)
            copies = 1 if called and second == ABSENT else 2
            count = int(first == number) + int(second == number)
            value = given[row, column] if with_dosage else np.float32(np.nan)
            if np.isfinite(value):
                dosage[place, sample] = value if number == 1 else copies - value
                if not called:
                    count = min(max(int(dosage[place, sample] + 0.5), 0), 2)
            elif called:
                dosage[place, sample] = count
                from_calls += 1
            else:
                continue
            call[place, sample] = count
            ploidy[place, sample] = copies if called else 0
    return from_calls


@kernel
def _frequency(
    alleles: NDArray[np.signedinteger], rows: NDArray[np.intp], numbers: NDArray[np.intp]
) -> NDArray[np.float64]:
    frequency = np.empty(len(rows))
    for pick in range(len(rows)):
        record, number = alleles[rows[pick]].reshape(-1), np.int16(numbers[pick])
        copies, total = np.int32(0), np.int32(0)
        for i in range(len(record)):
            copies = np.int32(copies + (record[i] == number))
            total = np.int32(total + (record[i] >= 0))
        frequency[pick] = copies / total
    return frequency


@kernel
def _agree(
    truth: NDArray[np.int8],
    imputed: NDArray[np.int8],
    typed: NDArray[np.bool_],
    group_starts: NDArray[np.int64],
    by_site: NDArray[np.int32],
    by_sample: NDArray[np.int32],
) -> None:
    for site in range(len(truth)):
        wrong_by_sample, with_alt_by_sample = by_sample[int(typed[site]), 0], by_sample[int(typed[site]), 1]
        for group in range(len(group_starts) - 1):
            wrong_here, with_alt_here = np.int32(0), np.int32(0)
            for i in range(np.uint64(group_starts[group]), np.uint64(group_starts[group + 1])):
                either = truth[site, i] | imputed[site, i]  # negative if one is missing
                wrong, with_alt = (either >= 0) & (truth[site, i] != imputed[site, i]), either > 0
                wrong_here, with_alt_here = np.int32(wrong_here + wrong), np.int32(with_alt_here + with_alt)
                wrong_by_sample[i] += wrong
                with_alt_by_sample[i] += with_alt
            by_site[site, group, 0], by_site[site, group, 1] = wrong_here, with_alt_here
