"""The tables that the imputation benchmarks share."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.harness import Usage, target
from benchmarks.imputers import Imputer
from benchmarks.scoring import BINS, OVERALL, Comparison, compare

Scores = Mapping[str, Comparison]  # by program


def score_all(title: str, imputers: Sequence[Imputer], cohort: Path, sites: Path | None) -> Scores:
    """Impute with each program and print its pooled r2 by MAF."""
    case = imputers[0].case
    scores = {imputer.name: compare(case, imputer.impute(cohort), sites) for imputer in imputers}
    rows = [{"program": name, **comparison.by_maf()} for name, comparison in scores.items()]
    case.bench.table(f"{title}: pooled r2 by MAF", rows)
    return scores


def against(label: str, scores: Scores, peer: str, bins: Sequence[str], allowance: float = 0.0) -> list[dict]:
    """A target for each MAF bin: the peer's r2, less `allowance`."""
    ours, theirs = scores["hapweave"].by_maf(), scores[peer].by_maf() if peer in scores else {}
    rule = f"within {allowance} of {peer}" if allowance else f"against {peer}"
    bounds = {name: r2 - allowance for name, r2 in theirs.items() if r2 is not None}
    return [target(f"{label}: r2, {name}, {rule}", ours[name], least=bounds.get(name)) for name in bins]


def bins_above(maf: float) -> list[str]:
    return [name for name, (low, _) in BINS.items() if low >= maf or name == OVERALL]


def time_all(title: str, imputers: Sequence[Imputer], cohort: Path) -> dict[str, Usage]:
    usages = {imputer.name: imputer.time(cohort) for imputer in imputers}
    print_times(title, imputers[0], usages)
    return usages


def print_times(title: str, imputer: Imputer, usages: Mapping[str, Usage]) -> None:
    imputer.bench.table(
        f"{title}: whole process", [{"job": job, **usage.cells()} for job, usage in usages.items()]
    )


def speed_up(ours: Usage, peers: Sequence[Usage]) -> float | None:
    """Against the fastest peer."""
    return min(usage.wall for usage in peers) / ours.wall if peers else None


def speed_targets(label: str, usages: Mapping[str, Usage], times: float) -> list[dict]:
    ours, peers = usages["hapweave"], [usage for name, usage in usages.items() if name != "hapweave"]
    return [
        target(f"{label}: speed over the fastest peer's", speed_up(ours, peers), least=times),
        target(f"{label}: peak MB", ours.peak_mb, most=1000),
    ]
