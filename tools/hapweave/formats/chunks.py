"""What the header of an imputed chunk tells merge-regions."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

Span = tuple[str, int, int]  # contig, first and last position

CORE_PREFIX = "##hapweave_core="
_CORE = re.compile(CORE_PREFIX + r"<ID=.*?,Contig=([^,]+),Start=(\d+),End=(\d+)[,>]")


def join_spans(spans: Iterable[Span]) -> list[Span]:
    """Fuse neighbours that abut or overlap. `spans` are in genome order."""
    joined: list[Span] = []
    for contig, start, end in spans:
        if joined and joined[-1][0] == contig and start <= joined[-1][2] + 1:
            joined[-1] = (contig, joined[-1][1], max(end, joined[-1][2]))
        else:
            joined.append((contig, start, end))
    return joined


def core_lines(cores: Iterable[Span]) -> list[str]:
    """Header lines for the cores that a file owns, given in genome order."""
    lines = []
    for contig, start, end in join_spans(cores):
        name = quote(contig, safe="*:|+", errors="surrogateescape")
        # htslib drops a structured line that has no ID, or the ID of an earlier one.
        lines.append(f"{CORE_PREFIX}<ID={name}:{start}-{end},Contig={name},Start={start},End={end}>")
    return lines


def parse_cores(meta: Iterable[str]) -> list[Span]:
    found = filter(None, map(_CORE.match, meta))
    return [(unquote(line[1], errors="surrogateescape"), int(line[2]), int(line[3])) for line in found]
