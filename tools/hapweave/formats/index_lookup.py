"""Where a region starts in a BGZF file, from its CSI, TBI or BAI index."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.bgzf import read_chunks

INDEX_MAGICS = (b"CSI\1", b"TBI\1", b"BAI\1")


class Landmark(NamedTuple):
    """A record starts at the virtual `offset`, with a POS of at most `last_pos`."""

    offset: int
    last_pos: int


@dataclass(frozen=True)
class Index:
    landmarks: dict[str, NDArray[np.int64]]  # for each contig with records, a row a Landmark
    end: int  # the virtual offset after the last record

    def start_of(self, contig: str, pos: int) -> Landmark:
        """The last known record that no record from `pos` on comes before."""
        marks = self.landmarks[contig]
        earlier = marks[marks[:, 1] < pos]
        return Landmark(
            *(earlier[earlier[:, 0].argmax()] if len(earlier) else marks[marks[:, 0].argmin()]).tolist()
        )


def index_paths(path: Path) -> list[Path]:
    """The indexes that lie beside a file, or beside the file that it links to."""
    names = [Path(f"{data}{suffix}") for data in (path, path.resolve()) for suffix in (".csi", ".tbi")]
    return [name for name in names if name.is_file()]


def read_index(path: Path, contig_names: dict[int, str], only: str | None = None) -> Index:
    """Parse an index, or `only` one contig's part. `contig_names` serve where it holds none.

    A malformed one raises ValueError.
    """
    data = b"".join(read_chunks(path))
    try:
        return _parse(data, contig_names, only)
    except (struct.error, KeyError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _parse(data: bytes, names: dict[int, str], only: str | None) -> Index:
    is_csi = data.startswith(b"CSI\1")
    if is_csi:
        shift, depth, extra = struct.unpack_from("<3I", data, 4)
        tabix = data[16 : 16 + extra]
        (contigs,), at = struct.unpack_from("<I", data, 16 + extra), 20 + extra
    elif data.startswith(b"TBI\1"):
        shift, depth = 14, 5
        contigs, text_bytes = struct.unpack_from("<I24xI", data, 4)
        at = 36 + text_bytes
        tabix = data[8:at]
    elif data.startswith(b"BAI\1"):
        shift, depth, tabix = 14, 5, b""
        (contigs,), at = struct.unpack_from("<I", data, 4), 8
    else:
        raise ValueError("not an index")
    if shift + 3 * depth > 62:
        raise ValueError("impossible bin sizes")
    if tabix:
        names = dict(enumerate(tabix[28:].decode().split("\0")))
    first_bins = (8 ** np.arange(depth + 2) - 1) // 7
    bin_head = struct.Struct("<I8xI" if is_csi else "<II")
    landmarks, end, statistics_bin = {}, 0, int(first_bins[-1]) + 1
    for contig in range(contigs):
        (bins,), at = struct.unpack_from("<I", data, at), at + 4
        found, wanted = [], only in (None, names[contig] if bins else None)
        for _ in range(bins):
            number, chunks = bin_head.unpack_from(data, at)
            at += bin_head.size
            if number == statistics_bin:
                end = max(end, struct.unpack_from("<q", data, at + 8)[0])
            elif wanted and chunks:
                offsets = struct.unpack_from(f"<{2 * chunks}q", data, at)
                found.append((min(offsets), number))
                end = max(end, *offsets)
            at += 16 * chunks
        if not is_csi:
            at += 4 + 8 * struct.unpack_from("<I", data, at)[0]
        if found:
            marks = landmarks[names[contig]] = np.array(found, np.int64)
            level = np.searchsorted(first_bins, marks[:, 1], "right") - 1
            marks[:, 1] = (marks[:, 1] - first_bins[level] + 1) << (shift + 3 * (depth - level))
            if marks.min() < 0:
                raise ValueError("negative offset")
    return Index(landmarks, end)
