"""A cohort's records, read once and kept so that any sites of any samples can be had again."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hapweave.genome.calls import ABSENT, MISSING, CallBlock
from hapweave.genome.matching import Recipe
from hapweave.genome.sites import Sites
from hapweave.grud.cohort.spool import Spool

GROUP = 2048  # samples that are stored, and fetched, together
HAPLOID_PHRED = 255  # in the place of the heterozygote, which a haploid cannot be
SITE_BYTES = 160
_CALLS_IN_CACHE = 1 << 16

Columns = dict[str, NDArray]  # each [site, sample, ...], under the names of `Calls`


@dataclass(frozen=True)
class Calls:
    """Biallelic sites of some samples, as in `CallBlock`."""

    alleles: NDArray[np.int8]
    phased: NDArray[np.bool_]
    phase_set: NDArray[np.int32] | None = None
    likelihoods: NDArray[np.uint8] | None = None  # phred-scaled, the best at 0; 0, 0, 0 where there are none

    def of(self, rows: slice | NDArray = slice(None), samples: slice = slice(None)) -> "Calls":
        return Calls(*(None if array is None else array[rows, samples] for array in vars(self).values()))  # type: ignore[arg-type]


@dataclass(frozen=True)
class _Block:
    first_record: int
    first_pos: int
    last_pos: int
    sites: Callable[[], Sites]


class Store:
    def __init__(self, spool: Spool, samples: int) -> None:
        self.samples = samples
        self.has_phase_sets = False
        self.has_likelihoods = np.zeros(samples, bool)
        self._spool = spool
        self._blocks: dict[str, list[_Block]] = {}
        self._bounds = np.zeros(1024, np.int64)  # the number of each block's first record; grown by doubling
        self._groups: list[list[Callable[[], Columns]]] = []

    @property
    def contigs(self) -> list[str]:
        return list(self._blocks)

    def add(self, contig: str, block: CallBlock) -> Columns:
        """Keep a block under the models' name for its contig, and return what was kept."""
        columns: Columns = {"alleles": block.alleles, "phased": block.phased}
        if block.phase_set is not None and block.phase_set.any():
            columns["phase_set"] = block.phase_set
            self.has_phase_sets = True
        if block.likelihoods is not None:
            columns["likelihoods"] = _whole_phreds(block.likelihoods)
            self.has_likelihoods |= columns["likelihoods"].any(axis=0).any(axis=1)
        held = self._spool.reserve(sum(array.nbytes for array in columns.values()))
        groups = []
        for start in range(0, self.samples, GROUP):
            group = {name: array[:, start : start + GROUP] for name, array in columns.items()}
            groups.append(self._spool.keep(group, 0) if held else self._spool.spill(_contiguous(group)))

        sites, count = block.sites, len(self._groups)
        if count + 1 == len(self._bounds):
            self._bounds = np.resize(self._bounds, 2 * len(self._bounds))
        self._bounds[count + 1] = self._bounds[count] + len(sites)
        self._groups.append(groups)
        kept = self._spool.keep(sites, SITE_BYTES * len(sites))
        entry = _Block(int(self._bounds[count]), int(sites.pos[0]), int(sites.pos[-1]), kept)
        self._blocks.setdefault(contig, []).append(entry)
        return columns

    def records(self, contig: str, start: int, end: int) -> tuple[Sites, NDArray[np.int64]]:
        """The records of a span by position, and their numbers."""
        parts, numbers = [Sites.of(contig, [], [], [])], [np.zeros(0, np.int64)]
        for block in self._blocks.get(contig, []):
            if block.first_pos <= end and block.last_pos >= start:
                sites = block.sites()
                first, last = np.searchsorted(sites.pos, [start, end + 1])
                parts.append(sites[first:last])
                numbers.append(block.first_record + np.arange(first, last))
        joined = Sites.join(parts)
        order = np.argsort(joined.pos, kind="stable")  # PLINK keeps the two ends of X apart from its middle
        return joined[order], np.concatenate(numbers)[order]

    def fetch(self, recipe: Recipe, samples: slice, likelihoods: bool) -> Calls:
        """The sites that `recipe` makes, recoded and with repeated probes merged."""
        shape = (len(recipe.record), samples.stop - samples.start)
        columns: Columns = {"alleles": np.empty((*shape, 2), np.int8), "phased": np.empty(shape, bool)}
        if likelihoods:
            columns["likelihoods"] = np.zeros((*shape, 3), np.uint8)
        elif self.has_phase_sets:
            columns["phase_set"] = np.zeros(shape, np.int32)

        block_of = np.searchsorted(self._bounds[: len(self._groups)], recipe.record, "right") - 1
        for first, last in pairwise([*np.flatnonzero(np.diff(block_of, prepend=-1)).tolist(), shape[0]]):
            block = block_of[first]
            rows = recipe.record[first:last] - self._bounds[block]
            source = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
            changed = np.flatnonzero(~recipe.as_it_is[first:last])
            for start in range(samples.start // GROUP * GROUP, samples.stop, GROUP):
                group = self._groups[block][start // GROUP]()
                theirs = slice(max(samples.start - start, 0), samples.stop - start)
                ours = slice(max(start - samples.start, 0), start + GROUP - samples.start)
                for name in columns.keys() & group.keys():
                    columns[name][first:last, ours] = group[name][source, theirs]
                if len(changed):
                    alleles = group["alleles"][rows[changed], theirs]
                    is_alt = alleles == recipe.alt_number[first + changed, None, None].astype(alleles.dtype)
                    columns["alleles"][first + changed, ours] = np.minimum(alleles, 0) + is_alt
        if likelihoods:
            swapped = np.flatnonzero(recipe.alt_number == 0)
            columns["likelihoods"][swapped] = columns["likelihoods"][swapped, :, ::-1]
            columns["likelihoods"][recipe.alt_number > 1] = 0
        if recipe.repeat.any():
            columns = _merge_repeats(columns, recipe.repeat)
        return Calls(**columns)


def _contiguous(columns: Columns) -> Columns:
    return {name: np.ascontiguousarray(array) for name, array in columns.items()}


def _whole_phreds(likelihoods: NDArray[np.float32]) -> NDArray[np.uint8]:
    phreds = np.empty(likelihoods.shape, np.uint8)
    step = max(1, _CALLS_IN_CACHE // likelihoods.shape[1])
    for start in range(0, len(phreds), step):
        given, kept = likelihoods[start : start + step], phreds[start : start + step]
        best = np.fmin(np.minimum(given[..., 0], given[..., 2]), given[..., 1])
        with np.errstate(invalid="ignore"):
            relative = np.minimum(given - best[..., None], HAPLOID_PHRED - 1)
        kept[:] = np.fmax(relative.round(), 0)  # fmax turns NaN into 0
        kept[np.isnan(given[..., 1]) & (kept[..., 0] != kept[..., 2]), 1] = HAPLOID_PHRED
    return phreds


def _merge_repeats(columns: Columns, repeat: NDArray[np.bool_]) -> Columns:
    """Each sample keeps the call that its probes agree on. Likelihoods come from the first that has any."""
    alleles = columns["alleles"]
    disputed = np.zeros(alleles.shape[1], bool)
    leader = np.maximum.accumulate(np.where(repeat, 0, np.arange(len(repeat))))
    for row in np.flatnonzero(repeat):
        kept = leader[row]
        disputed &= row > kept + 1
        ours, theirs = np.sort(alleles[kept]), np.sort(alleles[row])
        whole_ours, whole_theirs = ((pair[:, 1] >= 0) & (pair[:, 0] != MISSING) for pair in (ours, theirs))
        disputed |= whole_ours & whole_theirs & (ours != theirs).any(axis=1)
        take = ~whole_ours & (whole_theirs | (ours[:, 1] < 0))
        for name, array in columns.items():
            chosen = ~array[kept].any(axis=1) if name == "likelihoods" else take
            array[kept, chosen] = array[row, chosen]
        alleles[kept, disputed] = np.where(alleles[kept, disputed] == ABSENT, ABSENT, MISSING)
    return {name: array[~repeat] for name, array in columns.items()}
