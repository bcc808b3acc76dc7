"""Contig names as different programs spell them."""

from collections.abc import Iterable

_SPELLINGS = {"23": "X", "25": "X", "XY": "X", "PAR1": "X", "PAR2": "X", "24": "Y", "26": "MT", "M": "MT"}


def bare_contig(name: str) -> str:
    """Drop what is only spelling: a `chr` prefix, letter case and leading zeros."""
    bare = name.upper().removeprefix("CHR").lstrip("_") or name
    return bare.lstrip("0") or "0" if bare.isdigit() else bare


def canonical_contig(name: str) -> str:
    """Also read PLINK's codes for human X, Y and MT. Only a fallback: crops have a real chromosome 23."""
    bare = bare_contig(name)
    return _SPELLINGS.get(bare, bare)


def spellings_of(contig: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that stand for `contig`.

    A numbered contig that is there under its number is that alone. X also takes PLINK's 23, 25, XY and PARs.
    """
    names = list(names)
    bare = bare_contig(contig)
    alike = [contig] if contig in names else [name for name in names if bare_contig(name) == bare]
    if bare.isdigit():
        aliases = [] if alike else [name for name in names if bare_contig(name) == _SPELLINGS.get(bare)]
    else:
        canonical = canonical_contig(contig)
        aliases = [n for n in names if canonical_contig(n) == canonical and bare_contig(n) != bare]
        if alike:
            aliases = [name for name in aliases if not bare_contig(name).isdigit()]
    return alike + aliases
