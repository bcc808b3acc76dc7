"""BGZF, the blocked gzip of BCF and .vcf.gz, on ISA-L."""

import struct

import numpy as np
from isal import igzip_lib
from numpy.typing import NDArray

BLOCK_BYTES = 0xFF00  # leaves room for data that does not compress
MAGIC = bytes.fromhex("1f8b08040000000000ff060042430200")
END_MARKER = MAGIC + bytes.fromhex("1b0003000000000000000000")
_LEVEL = 1


def compress(data: bytes | memoryview) -> list[bytes]:
    """Whole blocks, each but the last holding BLOCK_BYTES of `data`."""
    view = memoryview(data)
    blocks = []
    for start in range(0, len(view), BLOCK_BYTES):
        body = igzip_lib.compress(view[start : start + BLOCK_BYTES], _LEVEL, igzip_lib.COMP_GZIP_NO_HDR)
        blocks.append(MAGIC + struct.pack("<H", len(MAGIC) + 1 + len(body)) + body)
    return blocks


def virtual_offsets(blocks: list[bytes], places: NDArray[np.int64]) -> NDArray[np.int64]:
    """Turn `places` in the data of `blocks` into what an index holds: block start << 16 | place in block."""
    starts = np.cumsum([0, *map(len, blocks)])
    data_starts = np.cumsum([0, *(int.from_bytes(block[-4:], "little") for block in blocks)])
    block = np.searchsorted(data_starts, places, "right") - 1
    return starts[block] << 16 | places - data_starts[block]
