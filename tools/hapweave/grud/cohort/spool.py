"""Data that stays in memory up to a budget, and goes to a nameless temporary file beyond it."""

import os
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


class Spool:
    """One thread stores; any may fetch. The file is read, not mapped, since mapped pages count as memory."""

    def __init__(self, budget: int, folder: Path | None) -> None:
        self._room = budget
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def reserve(self, size: int) -> bool:
        """Take `size` bytes of the budget, if it has them."""
        fits = size <= self._room
        self._room -= size * fits
        return fits

    def keep(self, value: T, size: int) -> Callable[[], T]:
        """Return what fetches `value`, which takes about `size` bytes."""
        return (lambda: value) if self.reserve(size) else self.spill(value)

    def spill(self, value: T) -> Callable[[], T]:
        import zstandard

        packed = zstandard.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), level=-1)
        offset, length = self.write(np.frombuffer(packed, np.uint8)), len(packed)
        return lambda: pickle.loads(zstandard.decompress(self.read(offset, length)))

    def write(self, array: NDArray) -> int:
        """Append a contiguous array as it is, and return its offset."""
        offset, rest = self._size, array.reshape(-1).view(np.uint8)
        try:
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            while len(rest):
                rest = rest[self._file.write(rest.data) :]
        except OSError as error:
            error.filename = f"{self._folder or tempfile.gettempdir()} (--tmp-dir)"
            raise
        self._size += array.nbytes
        return offset

    def read(self, offset: int, length: int) -> bytes:
        assert self._file is not None
        return os.pread(self._file.fileno(), length, offset)


class Tiles:
    """Dosages [site, sample, 2] that arrive by batches of samples and leave by runs of sites."""

    STRIPE_BYTES = 32 << 20  # spilled batches are first joined, or a run would take a read for each

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._held: list[NDArray[np.uint32]] = []  # a call's two dosages move as one number
        self._spilled: list[tuple[int, int]] = []  # offset and samples
        self._waiting: list[NDArray[np.uint32]] = []

    def add(self, dosage: NDArray[np.uint16]) -> None:
        tile = np.ascontiguousarray(dosage).view(np.uint32)[:, :, 0]
        if not self._waiting and not self._spilled and self._spool.reserve(tile.nbytes):
            self._held.append(tile)
            return
        self._waiting.append(tile)
        if sum(tile.nbytes for tile in self._waiting) >= self.STRIPE_BYTES:
            stripe = np.concatenate(self._waiting, axis=1)
            self._spilled.append((self._spool.write(stripe), stripe.shape[1]))
            self._waiting = []

    def rows(self, start: int, stop: int) -> NDArray[np.uint16]:
        count = stop - start
        parts = [tile[start:stop] for tile in self._held]
        for offset, width in self._spilled:
            data = self._spool.read(offset + 4 * width * start, 4 * width * count)
            parts.append(np.frombuffer(data, np.uint32).reshape(count, width))
        parts += [tile[start:stop] for tile in self._waiting]
        return np.concatenate(parts, axis=1)[:, :, None].view(np.uint16)
