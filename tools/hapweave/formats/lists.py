"""Lists of sites, of samples and of their sexes."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.detect import detect_format, open_file
from hapweave.formats.text import (
    read_lines,
    read_rows,
    whole_number,
)
from hapweave.genome.contigs import spellings_of


@dataclass(frozen=True)
class SiteList:
    """For each contig, [stretch, 2] first and last positions: sorted by the first, and the last never falls."""

    stretches: dict[str, NDArray[np.int64]]

    def mask(self, contig: str, pos: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which positions are listed, however the list spells the contig."""
        listed = np.zeros(np.shape(pos), bool)
        for name in spellings_of(contig, self.stretches):
            first, last = self.stretches[name].T
            before = np.searchsorted(first, pos, "right") - 1
            listed |= (before >= 0) & (pos <= last[before])
        return listed


def read_site_list(path: Path) -> SiteList:
    found: dict[str, list] = defaultdict(list)
    if detect_format(path) in ("vcf", "bcf"):
        for run in open_file(path, None).runs(None, 1):
            found[run.contig] += zip(run.pos.tolist(), run.pos.tolist(), strict=True)
    else:
        for _, cells in read_rows(path):
            if whole_number(cells[1]) is not None:
                found[cells[0]].append((int(cells[1]), int(cells[1])))
    stretches = {}
    for contig, pairs in found.items():
        bounds = np.array(sorted(pairs), np.int64)
        stretches[contig] = np.asfortranarray(np.maximum.accumulate(bounds, axis=0))
    return SiteList(stretches)


def read_sample_list(path: Path) -> list[str]:
    return [line.strip() for line in read_lines(path) if line.strip()]


def read_sex(path: Path) -> dict[str, int]:
    return {c[0]: {"1": 1, "m": 1, "2": 2, "f": 2}.get(c[-1][0].lower(), 0) for _, c in read_rows(path)}
