"""The header lines by which prepare-cohort tells impute-region what was decided."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_PIECE = re.compile(r"##hapweave_matched=(calls|likelihoods);samples:(\d+);batch:(\d+)/(\d+)")
_MODEL = re.compile(r"##hapweave_matched_model=(.+);haploid:((?:[0-9a-f]{2})*)")


@dataclass(frozen=True)
class Marker:
    likelihoods: bool
    batch: int  # of samples, counting from 1
    batches: int
    haploid: dict[str, NDArray[np.bool_]]  # by model checksum; a sample without calls could not show it

    def lines(self, samples: Sequence[str]) -> list[str]:
        kind = "likelihoods" if self.likelihoods else "calls"
        lines = [f"##hapweave_matched={kind};samples:{_digest(samples)};batch:{self.batch}/{self.batches}"]
        for checksum, haploid in self.haploid.items():
            bits = np.packbits(haploid).tobytes().rstrip(b"\0").hex()
            lines.append(f"##hapweave_matched_model={checksum};haploid:{bits}")
        return lines

    @staticmethod
    def parse(meta: Sequence[str], samples: Sequence[str]) -> "Marker | None":
        """None for a raw file, and for a piece whose samples have been changed since."""
        piece = next(filter(None, map(_PIECE.fullmatch, meta)), None)
        if piece is None or int(piece[2]) != _digest(samples):
            return None
        haploid = {}
        for line in filter(None, map(_MODEL.fullmatch, meta)):
            bits = np.frombuffer(bytes.fromhex(line[2]).ljust(len(samples) // 8 + 1, b"\0"), np.uint8)
            haploid[line[1]] = np.unpackbits(bits, count=len(samples)).view(bool)
        return Marker(piece[1] == "likelihoods", int(piece[3]), int(piece[4]), haploid)


def _digest(samples: Sequence[str]) -> int:
    return zlib.crc32("\t".join(samples).encode(errors="surrogateescape"))
