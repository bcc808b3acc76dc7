"""Human genome builds: where males have one X."""

from collections.abc import Mapping

from hapweave.genome.contigs import canonical_contig
from hapweave.support.errors import UsageError

BUILDS = {"GRCh37": "GRCh37", "GRCh38": "GRCh38", "hg19": "GRCh37", "hg38": "GRCh38"}  # name -> build

_X_LENGTHS = {155_270_560: "GRCh37", 156_040_895: "GRCh38"}
_BETWEEN_PARS = {"GRCh37": (2_699_521, 154_931_043), "GRCh38": (2_781_480, 155_701_382)}


def build_named(name: str) -> str:
    builds = {alias.lower(): build for alias, build in BUILDS.items()}
    if name.lower() not in builds:
        raise UsageError(f"There is no build {name!r}. Choose from {', '.join(BUILDS)}, or give none.")
    return builds[name.lower()]


def guess_build(contigs: Mapping[str, int | None]) -> str | None:
    """The build whose X has the length that a header declares."""
    lengths = [length for name, length in contigs.items() if canonical_contig(name) == "X"]
    return next((_X_LENGTHS[length] for length in lengths if length in _X_LENGTHS), None)


def single_x_span(build: str | None, contig: str) -> tuple[int, int] | None:
    """The first and last position between the pseudoautosomal regions, if `contig` is a human X."""
    return _BETWEEN_PARS[build] if build and canonical_contig(contig) == "X" else None
