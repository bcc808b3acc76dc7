"""Running totals of one imputed file, and the scores that follow from them."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hapweave.evaluation.r2 import MAF_EDGES, SUMS, maf_bin, r2_of

WELL_IMPUTED = 0.8  # the usual least r2 of a site that counts as covered
HEADLINE = "all > 0.5%"
ALL = "all"

# After the sums of r2 come these. The last four exist only for sets of sites.
_WRONG, _WITH_ALT, _SITES, _SITES_WITH_R2, _R2_TOTAL, _SITES_WELL_IMPUTED = range(SUMS, SUMS + 6)
_BINS = len(MAF_EDGES) + 1

Row = dict[str, Any]


class Totals:
    """The first axis of each total is untyped or typed. The last group is all samples."""

    def __init__(self, groups: int, samples: int) -> None:
        self._by_bin = np.zeros((2, _BINS, groups + 1, SUMS + 6))
        self._by_sample = np.zeros((2, samples, SUMS + 2))

    def add(
        self, by_site: NDArray, by_sample: NDArray, frequency: NDArray[np.float64], typed: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """Take sums and agreement [site, group, SUMS + 2], and return those of each site over all groups."""
        sums = np.concatenate([by_site, by_site.sum(axis=1, keepdims=True)], axis=1)
        r2 = r2_of(sums[..., :SUMS])
        per_site = np.stack([sums[..., 0] > 0, ~np.isnan(r2), np.nan_to_num(r2), r2 >= WELL_IMPUTED], axis=-1)
        np.add.at(self._by_bin, (typed.astype(np.intp), maf_bin(frequency)), np.dstack([sums, per_site]))
        self._by_sample += by_sample
        return sums[:, -1]

    def sites(self, typed: bool) -> int:
        return int(self._by_bin[int(typed), :, -1, _SITES].sum())

    def by_maf(self, with_typed: bool, group: int = -1) -> list[Row]:
        """A row a bin, then the two that span bins."""
        bins = self._by_bin[: 1 + with_typed, :, group].sum(axis=0)
        common = MAF_EDGES.index(0.005) + 1
        spans: list[tuple[str, float | None, float | None, NDArray]] = [
            (f"{100 * low:g}-{100 * high:g}%", low, high, totals)
            for (low, high), totals in zip(pairwise(MAF_EDGES), bins[1:-1], strict=True)
        ]
        if bins[0, _SITES]:
            spans.insert(0, ("0", 0.0, 0.0, bins[0]))
        if bins[-1, _SITES]:
            spans.append(("unknown", None, None, bins[-1]))
        spans += [(HEADLINE, 0.005, 0.5, bins[common:-1].sum(axis=0)), (ALL, None, None, bins.sum(axis=0))]
        table = np.array([totals for *_, totals in spans])
        columns = {
            "sites": table[:, _SITES].astype(np.int64),
            **call_scores(table),
            "mean_per_variant_r2": _share(table[:, _R2_TOTAL], table[:, _SITES_WITH_R2]),
            "sites_with_r2": table[:, _SITES_WITH_R2].astype(np.int64),
            "share_well_imputed": _share(table[:, _SITES_WELL_IMPUTED], table[:, _SITES_WITH_R2]),
        }
        return [
            {"maf": name, "maf_above": low, "maf_at_most": high, **row}
            for (name, low, high, _), row in zip(spans, _rows(columns), strict=True)
        ]

    def by_sample(self, with_typed: bool) -> list[Row]:
        return _rows(call_scores(self._by_sample[: 1 + with_typed].sum(axis=0)))


def call_scores(totals: NDArray[np.float64]) -> dict[str, NDArray]:
    return {
        "calls": totals[:, 0].astype(np.int64),
        "pooled_r2": r2_of(totals[:, :SUMS]),
        "concordance": 1 - _share(totals[:, _WRONG], totals[:, 0]),
        "non_reference_concordance": 1 - _share(totals[:, _WRONG], totals[:, _WITH_ALT]),
    }


def _share(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    return part / np.where(whole > 0, whole, np.nan)


def _rows(columns: dict[str, NDArray]) -> list[Row]:
    cells = ([None if value != value else round(value, 8) for value in c.tolist()] for c in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
