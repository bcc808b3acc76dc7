"""Filling a panel's gaps from the haplotypes that match best around them."""

import numpy as np
from numpy.typing import NDArray

from hapweave.haplotypes.copying import UNKNOWN, copy_calls
from hapweave.haplotypes.neighbours import nearest, pack, similar_pools

WINDOW, OVERLAP = 768, 128  # sites
POOL, DONORS = 2_000, 64  # haplotypes
ROUNDS = 3  # each fits the switch rates anew
ERROR = 0.01
# [own code, donor's code]; a haplotype's alleles are the codes 0 and 2
EMISSION = np.array(
    [[1 - ERROR, 0, ERROR, 0.3], [1, 1, 1, 1], [ERROR, 0, 1 - ERROR, 0.3], [1, 1, 1, 1]], np.float32
)


def fill_gaps(haplotypes: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Replace the negative alleles of [site, haplotype] in place."""
    for start in range(0, len(haplotypes), WINDOW):
        middle = haplotypes[start : start + WINDOW]
        if middle.min() >= 0:
            continue
        first = max(start - OVERLAP, 0)
        window = haplotypes[first : start + WINDOW + OVERLAP].T
        codes = np.ascontiguousarray(np.where(window < 0, UNKNOWN, 2 * window), np.uint8)
        for pool in similar_pools(codes, POOL):
            guesses = _guess(codes[pool])[:, start - first :][:, : len(middle)].T
            middle[:, pool] = np.where(middle[:, pool] < 0, guesses, middle[:, pool])
    return haplotypes.view(np.uint8)


def _guess(codes: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The likelier allele at each unknown code of [haplotype, site]."""
    known = codes != UNKNOWN
    gappy = np.flatnonzero(~known.all(axis=1))
    guesses = np.zeros(codes.shape, bool)
    if not len(gappy):
        return guesses
    donors = nearest(pack(codes == 2), pack(known), gappy[:, None], min(DONORS, len(codes) - 1))
    prior = np.full(donors.shape, 1 / donors.shape[1], np.float32)
    switch = np.full(codes.shape[1], 0.02, np.float32)
    emission = np.tile(EMISSION, (codes.shape[1], 1, 1))
    for _ in range(ROUNDS):
        votes, switches, _usage = copy_calls(codes[gappy], codes.T.copy(), donors, prior, switch, emission)
        switch = np.minimum((switches + 0.02) / np.float32(len(gappy) + 1), 0.5)
    lean = (2 * np.count_nonzero(codes == 2, axis=0) - known.sum(axis=0)) / len(codes)  # settles a tie
    guesses[gappy] = votes[..., 2] - votes[..., 0] + 1e-3 * lean > 0
    return guesses
