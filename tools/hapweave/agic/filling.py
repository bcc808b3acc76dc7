"""Filling the missing calls of a stream of blocks, a few windows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.agic.allele_rows import AlleleRows
from hapweave.agic.ensemble import CALLS_A_BLEND, Ensemble, Part
from hapweave.agic.fill_settings import FillSettings
from hapweave.agic.fill_tally import FillTally
from hapweave.agic.gaps import Alleles, Indexes, gaps_of, haploid_gaps
from hapweave.agic.paper import AutoencoderSettings, predict_as_paper
from hapweave.agic.windows import Window, windows
from hapweave.genome.calls import ABSENT, MISSING, CallBlock
from hapweave.haplotypes.copying import UNKNOWN, Floats
from hapweave.haplotypes.neighbours import similar_pools

LARGEST_POOL = 6000  # samples
CALLS_A_WINDOW = 2_500_000  # in one pool
SHORTEST_CORE, LONGEST_CORE, FLANK = 256, 1024, 96  # sites
CALLS_A_PAPER_WINDOW = 1 << 23
PAPER_HIDDEN_SHARE = 0.01
PHASED_SHARE = 0.99


@dataclass(frozen=True)
class _Gaps:
    """The missing calls in a window's core."""

    site: Indexes
    sample: Indexes
    kept: Alleles  # the allele that a half-missing call has, else negative
    haploid: NDArray[np.bool_]

    @staticmethod
    def of(window: Window) -> "_Gaps":
        site, sample = np.nonzero(gaps_of(window.alleles[window.core]))
        site += window.core.start
        kept = np.maximum(*window.alleles[site, sample].T)
        return _Gaps(site, sample, kept, haploid_gaps(window.alleles, np.isinf(window.spacing), site, sample))


def fill_blocks(
    blocks: Iterable[CallBlock],
    samples: int,
    settings: FillSettings,
    tally: FillTally,
    *,
    keep_phase: bool = True,
) -> Iterator[CallBlock]:
    """The same records, in blocks of other sizes, with `confidence` set for the calls that were filled.

    With `keep_phase`, a filled call is phased if the calls around it are.
    """
    rng = np.random.default_rng(settings.seed)
    if settings.method != "default":
        piece = AutoencoderSettings.piece
        for window in windows(
            blocks, piece * int(np.clip(CALLS_A_PAPER_WINDOW // samples // piece, 32, 4096)), 0
        ):
            gaps = _Gaps.of(window)
            yield from _completed(
                window, gaps, *_as_paper(window, gaps, settings, rng, tally), False, settings, tally
            )
        return
    core = int(np.clip(CALLS_A_WINDOW // min(samples, LARGEST_POOL), SHORTEST_CORE, LONGEST_CORE))
    ensemble = Ensemble(settings, rng, tally)
    for batch in _batches(windows(blocks, core, FLANK)):
        plans = [_Plan(window, keep_phase, tally) for window in batch]
        votes = ensemble.predict([part for plan in plans for part in plan.parts])
        for window, plan in zip(batch, plans, strict=True):
            best, confidence = plan.resolve([next(votes) for _ in plan.parts])
            yield from _completed(window, plan.gaps, best, confidence, plan.phased, settings, tally)


def _batches(stream: Iterable[Window]) -> Iterator[list[Window]]:
    batch: list[Window] = []
    for window in stream:
        batch.append(window)
        if sum(held.phased.size for held in batch) >= CALLS_A_BLEND:
            yield batch
            batch = []
    yield batch


class _Plan:
    """A window as parts for the default predictor, and the way back from their votes to alleles."""

    def __init__(self, window: Window, keep_phase: bool, tally: FillTally) -> None:
        self.phased = keep_phase and _is_phased(window)
        self.gaps = _Gaps.of(window)
        self._rows = rows = AlleleRows.of(window.alleles)
        self._wanted = (
            (rows.codes == UNKNOWN) & (rows.site >= window.core.start) & (rows.site < window.core.stop)
        )
        self._pools: list[Indexes] = []
        self.parts: list[Part] = []
        if len(rows.codes) > 1 and self._wanted.any():
            tally.add_linkage(rows.codes[:, np.diff(rows.site, prepend=-1) > 0])
            breaks = np.isinf(window.spacing)
            place, contig = np.cumsum(np.where(breaks, 0, window.spacing), dtype=float), np.cumsum(breaks)
            steps = np.diff(place[rows.site], prepend=0)
            spacing = np.where(np.diff(contig[rows.site], prepend=0) > 0, np.inf, steps).astype(np.float32)
            self._pools = similar_pools(rows.codes, LARGEST_POOL)
            self.parts = [
                Part(
                    rows.codes[pool],
                    rows.site,
                    spacing,
                    self._wanted[pool],
                    rows.sides[pool] if self.phased else None,
                )
                for pool in self._pools
            ]

    def resolve(self, answers: Sequence[Floats]) -> tuple[NDArray[np.int16], Floats]:
        rows, gaps = self._rows, self.gaps
        places = np.flatnonzero(self._wanted)
        votes = np.zeros((len(places), 4), np.float32)
        for pool, answer in zip(self._pools, answers, strict=True):
            sample, row = np.nonzero(self._wanted[pool])
            votes[np.searchsorted(places, pool[sample] * len(rows.site) + row)] = answer
        first_vote = np.searchsorted(places, gaps.sample * len(rows.site) + rows.first_row[gaps.site])
        return rows.likeliest(gaps.site, votes, first_vote, gaps.kept, gaps.haploid)


def _is_phased(window: Window) -> bool:
    """Judged by the heterozygous calls, or by all diploid calls if there are none."""
    first, second = window.alleles[..., 0], window.alleles[..., 1]
    diploid = (first >= 0) & (second >= 0)
    telling = diploid & (first != second)
    telling = telling if telling.any() else diploid
    return bool(np.count_nonzero(window.phased & telling) > PHASED_SHARE * np.count_nonzero(telling))


def _as_paper(
    window: Window, gaps: _Gaps, settings: FillSettings, rng: np.random.Generator, tally: FillTally
) -> tuple[NDArray[np.int16], Floats]:
    if not len(gaps.site):
        return np.empty((0, 2), np.int16), np.empty(0, np.float32)
    first, second = window.alleles[..., 0], window.alleles[..., 1]
    truth = np.stack([first, np.where(second == ABSENT, first, second)], -1)
    called = ~gaps_of(truth)
    hidden = called & (rng.random(called.shape, np.float32) < PAPER_HIDDEN_SHARE)
    hidden[np.arange(len(called)), called.argmax(1)] = False  # a site keeps at least one call
    shown = np.where(hidden[..., None], MISSING, truth)
    best, score = predict_as_paper(
        shown, settings.method, seed=int(rng.integers(2**32)), threads=settings.threads
    )
    tally.add_hidden(score[hidden], (best[hidden] == np.sort(truth[hidden], 1)).all(1))
    return best[gaps.site, gaps.sample], score[gaps.site, gaps.sample]


def _completed(
    window: Window,
    gaps: _Gaps,
    best: Alleles,
    chances: Floats,
    phase: bool,
    settings: FillSettings,
    tally: FillTally,
) -> Iterator[CallBlock]:
    """Put the best calls into the gaps. The allele of a half-missing call stays where it is."""
    known = best[:, 0] >= 0
    taken = known & (chances >= settings.min_confidence)
    tally.sites += window.core.stop - window.core.start
    tally.missing += len(best)
    tally.without_calls += int(np.count_nonzero(~known))
    tally.add_filled(chances[taken])

    best, kept, haploid = best[taken], gaps.kept[taken], gaps.haploid[taken]
    calls = gaps.site[taken] - window.core.start, gaps.sample[taken]
    alleles, phased = window.alleles[window.core].copy(), window.phased[window.core].copy()
    old = alleles[calls]
    other = np.where(best[:, 0] == kept, best[:, 1], best[:, 0])
    new = np.where(
        kept[:, None] >= 0, np.where(old >= 0, old, other[:, None]), best if phase else np.sort(best, 1)
    )
    new[haploid, 1] = ABSENT
    alleles[calls] = new
    phased[calls] = np.where(kept >= 0, phased[calls], phase)
    confidence = np.full(phased.shape, np.nan, np.float32)
    confidence[calls] = chances[taken]
    return window.refilled(alleles, phased, confidence)
