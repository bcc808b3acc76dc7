"""Score imputed files against the truth."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave import __version__
from hapweave.evaluation.counts import Counts, agreement
from hapweave.evaluation.frequencies import Frequencies
from hapweave.evaluation.groups import read_groups
from hapweave.evaluation.joining import Follower, Key, Picks, truth_variants
from hapweave.evaluation.r2 import grouped_sums
from hapweave.evaluation.totals import ALL, HEADLINE, Row, Totals, call_scores
from hapweave.formats.lists import read_site_list
from hapweave.formats.reader import GenotypeSource, open_genotypes
from hapweave.formats.table_options import TableLayout
from hapweave.support.errors import DataError, UsageError
from hapweave.support.progress import track
from hapweave.support.threads import ordered_map

log = logging.getLogger("hapweave")

SCHEMA_VERSION = 1
NO_GROUP = "(no group)"
_COUNTED = (
    "truth_sites",
    "shared_sites",
    "repeated_in_truth",
    "without_alt_in_truth",
    "sites_without_frequency",
    "sites_not_in_masked",
)


@dataclass(frozen=True)
class ScoreRequest:
    truth: Sequence[Path]
    imputed: Sequence[Path]
    labels: Sequence[str] = ()
    frequencies: Sequence[Path] = ()
    targets: Sequence[Path] = ()  # their sites count as typed
    include_typed: bool = False
    masked: Path | None = None
    groups: Path | None = None
    group_column: str | None = None
    field: str = "auto"
    truth_field: str = "auto"
    layout: TableLayout | None = None  # of the inputs that are tables
    threads: int = 1

    @property
    def paths(self) -> list[Path | None]:
        return [*self.truth, *self.imputed, *self.frequencies, *self.targets, self.masked, self.groups]


@dataclass(frozen=True)
class SiteScores:
    """Some variants' scores in one imputed file."""

    label: str
    contig: str
    keys: Sequence[Key]
    frequency: NDArray[np.float64]
    typed: NDArray[np.bool_]
    scores: dict[str, NDArray]


@dataclass(frozen=True)
class _Batch:
    """The truth's variants in one block, with what every other file has of them."""

    keys: list[Key]
    truth: Picks
    imputed: list[Counts]
    shared: NDArray[np.bool_]
    typed: NDArray[np.bool_]
    frequency: NDArray[np.float64]
    hidden: NDArray[np.bool_] | None


class _Input:
    def __init__(
        self, label: str, source: GenotypeSource, field: str, samples: Sequence[str], groups: int
    ) -> None:
        self.label, self.source = label, source
        self.field = _field(source, field, ("DS", "GT"))
        self.follower = Follower(source, ("GT", self.field), ("TYPED", "TYPED_ONLY", "IMP", "FLANK"))
        self.columns = _columns(source, samples)
        self.totals = Totals(groups, len(samples))
        self.tally: Counter[str] = Counter()


def score(request: ScoreRequest, on_sites: Callable[[SiteScores], None] = lambda _: None) -> Row:
    """All scores, as scores.json holds them. Those of single sites go to `on_sites` as they are made."""
    scorer = _Scorer(request)
    for results in track(ordered_map(scorer.compare, scorer.batches(), request.threads), "Blocks of sites"):
        batch, truth_calls, sums = results
        for entry, (by_site, by_sample) in zip(scorer.inputs, sums, strict=True):
            per_site = entry.totals.add(by_site, by_sample, batch.frequency, batch.typed)
            entry.tally["calls_missing_in_imputed"] += truth_calls - int(per_site[:, 0].sum())
            rows = np.flatnonzero(per_site[:, 0])
            keys, scores = [batch.keys[row] for row in rows], call_scores(per_site[rows])
            contig = batch.truth.block.sites.contig
            on_sites(SiteScores(entry.label, contig, keys, batch.frequency[rows], batch.typed[rows], scores))
    return scorer.summary()


class _Scorer:
    def __init__(self, request: ScoreRequest) -> None:
        self._request = request
        labels = _labels(request)
        self._truth = open_genotypes(request.truth, layout=request.layout)
        self._truth_field = _field(self._truth, request.truth_field, ("GT", "DS"))
        sources = [open_genotypes(path, layout=request.layout) for path in request.imputed]
        masked = None if request.masked is None else open_genotypes(request.masked, layout=request.layout)
        for source in [*sources, *filter(None, [masked])]:
            _require_shared_samples(self._truth, source)
        imputed_samples = set().union(*(source.samples for source in sources))
        samples = [name for name in self._truth.samples if name in imputed_samples]
        group_of = read_groups(request.groups, samples, request.group_column) if request.groups else {}
        self._groups, numbers = np.unique(
            [group_of.get(name, NO_GROUP) for name in samples], return_inverse=True
        )
        self._order = np.argsort(numbers, kind="stable")
        self._samples = [samples[nth] for nth in self._order]
        self._group = numbers[self._order].astype(np.int32)
        self._truth_columns = _columns(self._truth, self._samples)
        self.inputs = [
            _Input(label, source, request.field, self._samples, len(self._groups))
            for label, source in zip(labels, sources, strict=True)
        ]
        self._masked = masked and (Follower(masked, ("GT",)), _columns(masked, self._samples))
        self._frequencies = Frequencies(request.frequencies, self._truth, request.layout)
        self._targets = [read_site_list(path) for path in request.targets]
        self._tally: Counter[str] = Counter()

    def batches(self) -> Iterator[_Batch]:
        for keys, truth in truth_variants(self._truth, self._truth_field, self._tally):
            contig, pos = truth.block.sites.contig, truth.block.sites.pos[truth.rows]
            shared, typed = np.ones(len(keys), bool), np.zeros(len(keys), bool)
            for target in self._targets:
                typed |= target.mask(contig, pos)
            imputed = [self._gather(entry, contig, keys, shared, typed) for entry in self.inputs]
            self._tally["truth_sites"] += len(keys)
            self._tally["shared_sites"] += int(shared.sum())
            if shared.any():
                hidden = self._hidden(contig, keys)
                frequency = self._frequencies.of(keys, truth)
                self._tally["sites_without_frequency"] += int(np.isnan(frequency[shared]).sum())
                yield _Batch(keys, truth, imputed, shared, typed, frequency, hidden)

    def compare(self, batch: _Batch) -> tuple[_Batch, int, list[tuple[NDArray, NDArray]]]:
        """The number of true calls to score, and each input's sums by site and by sample."""
        truth = Counts.empty(len(batch.keys), len(self._samples))
        truth.fill(batch.truth, self._truth_columns)
        for left_out in [~batch.shared] + ([] if batch.hidden is None else [~batch.hidden]):
            truth.dosage[left_out], truth.call[left_out] = np.nan, -1
        ploidy = truth.ploidy if truth.ploidy.all() else np.where(truth.ploidy > 0, truth.ploidy, np.int8(2))
        sums = []
        for imputed in batch.imputed:
            agreed = agreement(truth, imputed, self._group, batch.typed)
            summed = grouped_sums(
                truth.dosage, imputed.dosage, batch.frequency, ploidy, self._group, batch.typed
            )
            by_site, by_sample = map(np.dstack, zip(summed, agreed, strict=True))
            sums.append((by_site, by_sample))
        return batch, int(np.count_nonzero(truth.call >= 0)), sums

    def _gather(
        self, entry: _Input, contig: str, keys: list[Key], shared: NDArray[np.bool_], typed: NDArray[np.bool_]
    ) -> Counts:
        counts, found = Counts.empty(len(keys), len(self._samples)), np.zeros(len(keys), bool)
        for picks in entry.follower.find(contig, keys):
            entry.tally["calls_from_gt"] += counts.fill(picks, entry.columns)
            found[picks.places] = True
            info = picks.block.info
            none = np.zeros(len(picks.block.sites), bool)
            # Beagle and IMPUTE5 flag the sites that were not typed.
            flagged = (
                (info.get("TYPED", none) == 1)
                | (info.get("TYPED_ONLY", none) == 1)
                | (info.get("IMP", ~none) == 0)
            )
            typed[picks.places] |= flagged[picks.rows]
            entry.tally["typed_sites"] += int(flagged[picks.rows].sum())
        entry.tally["sites_only_in_truth"] += int((~found).sum())
        shared &= found
        return counts

    def _hidden(self, contig: str, keys: list[Key]) -> NDArray[np.bool_] | None:
        if not self._masked:
            return None
        follower, columns = self._masked
        counts, found = Counts.empty(len(keys), len(columns)), np.zeros(len(keys), bool)
        for picks in follower.find(contig, keys):
            counts.fill(picks, columns)
            found[picks.places] = True
        self._tally["sites_not_in_masked"] += int((~found).sum())
        return (counts.call < 0) & found[:, None] & (columns >= 0)

    def summary(self) -> Row:
        request = self._request
        self._require_scores()
        with_typed = request.include_typed or request.masked is not None
        if not with_typed and not any(entry.totals.sites(typed=False) for entry in self.inputs):
            log.warning("Every shared site was typed, so the typed sites are scored.")
            with_typed = True
        if len({entry.columns.clip(-1, 0).tobytes() for entry in self.inputs}) > 1:
            log.warning(
                "The imputed files hold different samples, so their scores are not strictly comparable."
            )
        return {
            "schema_version": SCHEMA_VERSION,
            "hapweave_version": __version__,
            "truth": [str(path) for path in request.truth],
            "truth_field": self._truth_field,
            "frequencies": [str(path) for path in request.frequencies or request.truth],
            "masked": request.masked and str(request.masked),
            "typed_sites_scored": with_typed,
            "counts": {name: self._tally[name] for name in _COUNTED},
            "imputed": [self._input_summary(entry, with_typed) for entry in self.inputs],
        }

    def _require_scores(self) -> None:
        request, tally = self._request, self._tally
        for entry in self.inputs:
            if entry.tally["sites_only_in_truth"] == tally["truth_sites"]:
                raise DataError(
                    f"{entry.source.paths[0]} has none of the {tally['truth_sites']:,} sites of "
                    f"{request.truth[0]}, compared by contig, position and alleles. Check that both use the "
                    "same genome build and contig names."
                )
        if not tally["shared_sites"]:
            raise DataError("The imputed files have no site in common. Score each in a call of its own.")
        if request.frequencies and tally["sites_without_frequency"] == tally["shared_sites"]:
            raise DataError(
                f"{request.frequencies[0]} gives the frequency of none of the scored sites. Give the "
                "reference panel, or a file of its sites with INFO/AF."
            )
        for entry in self.inputs:
            if not entry.totals.sites(typed=False) + entry.totals.sites(typed=True):
                hidden = f" and is missing in {request.masked}" if request.masked else ""
                raise DataError(
                    f"No call is in both {request.truth[0]} and {entry.source.paths[0]}{hidden}. "
                    "Check that these are the right files."
                )

    def _input_summary(self, entry: _Input, with_typed: bool) -> Row:
        totals, present = entry.totals, entry.columns >= 0
        by_maf = totals.by_maf(with_typed)
        spanning = {row["maf"]: row for row in by_maf}
        sample_rows = totals.by_sample(with_typed)
        in_truth, in_imputed = set(self._truth.samples), set(entry.source.samples)
        grouped = self._request.groups is not None
        return {
            "label": entry.label,
            "file": str(entry.source.paths[0]),
            "field": entry.field,
            "samples": int(present.sum()),
            "overall": spanning[ALL],
            "maf_above_0.5_percent": spanning[HEADLINE],
            "by_maf": by_maf,
            "by_maf_with_typed": totals.by_maf(with_typed=True),
            "by_group": [
                {"group": str(name), "samples": int(size), **row}
                for group, (name, size) in enumerate(
                    zip(self._groups, np.bincount(self._group, present), strict=True)
                )
                for row in (totals.by_maf(with_typed, group) if grouped and size else [])
            ],
            "by_sample": [
                {
                    "sample": self._samples[nth],
                    "group": str(self._groups[self._group[nth]]) if grouped else None,
                }
                | sample_rows[nth]
                for nth in np.argsort(self._order)
                if present[nth]
            ],
            "counts": {
                "typed_sites": entry.tally["typed_sites"],
                "typed_sites_left_out": 0 if with_typed else totals.sites(typed=True),
                "sites_only_in_truth": entry.tally["sites_only_in_truth"],
                "sites_not_in_every_input": self._tally["truth_sites"]
                - entry.tally["sites_only_in_truth"]
                - self._tally["shared_sites"],
                "records_only_in_imputed": entry.follower.count_records() - entry.follower.matched_records,
                "sites_with_swapped_alleles": entry.follower.swapped,
                "calls_missing_in_imputed": entry.tally["calls_missing_in_imputed"],
                "calls_without_dosage": entry.tally["calls_from_gt"] if entry.field == "DS" else 0,
            },
            "samples_only_in_truth": [name for name in self._truth.samples if name not in in_imputed],
            "samples_only_in_imputed": [name for name in entry.source.samples if name not in in_truth],
        }


def _labels(request: ScoreRequest) -> list[str]:
    if request.labels:
        if len(set(request.labels)) != len(request.imputed) or len(request.labels) != len(request.imputed):
            raise UsageError("Give each --imputed a --label of its own, or give no labels.")
        return list(request.labels)
    for labels in ([path.name for path in request.imputed], [str(path) for path in request.imputed]):
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path.name} ({nth})" for nth, path in enumerate(request.imputed, 1)]


def _field(source: GenotypeSource, asked: str, preferred: Sequence[str]) -> str:
    choices = preferred if asked == "auto" else [asked]
    for field in choices:
        if field in source.fields:
            return field
    raise DataError(
        f"{source.paths[0]} has no {' or '.join(choices)} field. Give a file with calls or dosages."
    )


def _columns(source: GenotypeSource, samples: Sequence[str]) -> NDArray[np.intp]:
    column = {name: nth for nth, name in enumerate(source.samples)}
    return np.array([column.get(name, -1) for name in samples], np.intp)


def _require_shared_samples(truth: GenotypeSource, other: GenotypeSource) -> None:
    if set(truth.samples).isdisjoint(other.samples):
        first, second = (", ".join(map(repr, source.samples[:3])) or "none" for source in (truth, other))
        raise DataError(
            f"{other.paths[0]} has no sample of {truth.paths[0]}. Samples are joined by name: the truth's "
            f"start with {first} and this file's with {second}. Rename them to match."
        )
