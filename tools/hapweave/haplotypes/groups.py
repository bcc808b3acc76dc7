"""Haplotype groups: the summary of a panel that a model stores in its place.

Sites are cut into blocks. In each block the haplotypes fall into groups that agree for as far around it as
a least group size allows. Kept are the groups' sizes, their allele counts inside the block, and how each
group's members spread over the next block's groups.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hapweave.support.jit import kernel

Indexes = NDArray[np.int32]

WORD = 64
REACH = 1200  # sites on each side of a block
NEAREST = 10  # added to every distance
RAREST = 0.002  # rarer alleles count as no nearer
ORDER_NOISE = 0.7


@dataclass(frozen=True)
class Groups:
    """Groups with equal allele frequencies share a row. Each `*_start` has a last entry for the end."""

    site_start: Indexes  # [block]
    row_start: Indexes  # [block]
    group_start: Indexes  # [row]
    size: Indexes  # [group]
    entry_start: Indexes  # [row]; an entry is a site where the row has the minor allele
    entry_site: Indexes  # [entry] within the block
    entry_frequency: NDArray[np.float32]  # [entry]
    link_start: Indexes  # [group]
    link_target: Indexes  # [link] within the next block
    link_count: Indexes  # [link] haplotypes that take it
    jump: NDArray[np.float32]  # [block] chance of leaving the links for any group of the next block


def starts(counts: NDArray[np.integer] | list[int]) -> Indexes:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)


def owners(start: Indexes) -> Indexes:
    """For each item of consecutive runs, the run that holds it."""
    return np.repeat(np.arange(len(start) - 1, dtype=np.int32), np.diff(start))


def build_groups(
    minor: NDArray[np.uint8],
    site_start: Indexes,
    distance: NDArray[np.float64],
    least: int,
    jump: NDArray[np.float32],
    rng: np.random.Generator,
) -> Groups:
    """Summarise `minor`, [site, haplotype] with 1 for the minor allele, in groups of at least `least`.

    A block's own sites split the groups first, the rarest leading, or commoner ones would scatter its few
    carriers. The others follow by `distance`, on which a rare allele counts as nearer, since sharing one is a
    sign of a recent common ancestor. Some chance in that order makes each set of groups err in its own way.
    """
    words = _pack(minor)
    frequency = minor.sum(axis=1, dtype=np.int32) / minor.shape[1]
    remoteness = np.sqrt(np.maximum(frequency, RAREST)) * rng.lognormal(sigma=ORDER_NOISE, size=len(minor))
    row_counts, row_groups, sizes, entry_counts, entry_sites, frequencies = [], [], [], [], [], []
    link_counts, link_targets, link_members = [], [], []
    previous = np.empty(0, np.int64)
    for first, stop in pairwise(site_start.tolist()):
        inner = first + np.argsort(frequency[first:stop], kind="stable")
        outer = np.r_[max(first - REACH, 0) : first, stop : min(stop + REACH, len(minor))]
        away = np.maximum(distance[first] - distance[outer], distance[outer] - distance[stop - 1])
        outer = outer[np.argsort((away + NEAREST) * remoteness[outer])]
        members, bounds = _split(words, np.concatenate([inner, outer]), least)
        size = np.diff(bounds)
        table = (_count(minor[first:stop], members, bounds) / size[:, None]).astype(np.float32)
        keys = table.view(f"V{table.strides[0]}").ravel()
        _, example, row = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(row, kind="stable")
        label = np.empty(len(members), np.int64)
        label[members] = np.repeat(np.argsort(order), size)

        entry_row, entry_site = np.nonzero(table[example])
        row_counts.append(len(example))
        row_groups.append(np.bincount(row))
        sizes.append(size[order])
        entry_counts.append(np.bincount(entry_row, minlength=len(example)))
        entry_sites.append(entry_site)
        frequencies.append(table[example[entry_row], entry_site])
        if len(previous):
            links, count = np.unique(previous * len(size) + label, return_counts=True)
            link_counts.append(np.bincount(links // len(size)))
            link_targets.append(links % len(size))
            link_members.append(count)
        previous = label
    link_counts.append(np.zeros(len(sizes[-1]), np.int64))

    def joined(parts: list[NDArray]) -> Indexes:
        return np.concatenate([np.empty(0, np.int32), *parts]).astype(np.int32)

    return Groups(
        site_start,
        starts(row_counts),
        starts(joined(row_groups)),
        joined(sizes),
        starts(joined(entry_counts)),
        joined(entry_sites),
        np.concatenate(frequencies),
        starts(joined(link_counts)),
        joined(link_targets),
        joined(link_members),
        jump,
    )


@kernel
def _pack(minor: NDArray[np.uint8]) -> NDArray[np.uint64]:
    words = np.zeros((-(-len(minor) // WORD), minor.shape[1]), np.uint64)
    for site in range(len(minor)):
        row, alleles, bit = words[site // WORD], minor[site], np.uint64(site % WORD)
        for haplotype in range(len(row)):
            row[haplotype] |= np.uint64(alleles[haplotype]) << bit
    return words


@kernel
def _count(minor: NDArray[np.uint8], members: Indexes, bounds: Indexes) -> Indexes:
    counts = np.zeros((len(bounds) - 1, len(minor)), np.int32)
    for site in range(len(minor)):
        for group in range(len(bounds) - 1):
            for index in range(bounds[group], bounds[group + 1]):
                counts[group, site] += minor[site, members[index]]
    return counts


@kernel
def _splitting(word: NDArray[np.uint64], members: Indexes, tally: NDArray[np.uint64]) -> np.uint64:
    """The bits of `word` that leave enough members on both sides. `tally[side, n]`: more than n so far."""
    tally[:] = 0
    for member in members:
        ones = word[member]
        for n in range(tally.shape[1] - 1, 0, -1):
            tally[0, n] |= tally[0, n - 1] & ones
            tally[1, n] |= tally[1, n - 1] & ~ones
        tally[0, 0] |= ones
        tally[1, 0] |= ~ones
    return tally[0, -1] & tally[1, -1]


@kernel
def _has(bits: np.uint64, site: int) -> bool:
    return bool(bits >> np.uint64(site % WORD) & np.uint64(1))


@kernel
def _split(words: NDArray[np.uint64], sites: NDArray[np.int64], least: int) -> tuple[Indexes, Indexes]:
    """Split by each of `sites` in turn. Returns the haplotypes by group, and where each group starts."""
    members = np.arange(words.shape[1]).astype(np.int32)
    bounds = np.zeros(len(members) + 1, np.int32)
    tally = np.zeros((2, least), np.uint64)
    usable = np.zeros(len(words), np.uint64)
    seen_by = np.zeros(len(words), np.int64)
    groups = node = 0
    # A site that cannot split a group cannot split a part of it, so parts go on where the whole stopped.
    stack = [(0, len(members), 0)]
    while stack:
        start, stop, visited = stack.pop()
        node += 1
        chosen = -1
        while chosen < 0 and stop - start >= 2 * least and visited < len(sites):
            site, word = sites[visited], sites[visited] // WORD
            visited += 1
            if seen_by[word] != node:
                seen_by[word], usable[word] = node, _splitting(words[word], members[start:stop], tally)
            if _has(usable[word], site):
                chosen = site
        if chosen < 0:
            groups += 1
            bounds[groups] = stop
            continue
        middle = start
        for index in range(start, stop):
            if not _has(words[chosen // WORD, members[index]], chosen):
                members[index], members[middle] = members[middle], members[index]
                middle += 1
        stack.append((middle, stop, visited))
        stack.append((start, middle, visited))
    return members, bounds[: groups + 1]


def lone_alleles(groups: Groups) -> NDArray[np.float64]:
    """[site] the share of haplotypes whose allele is the only one of its kind in their group.

    By Good and Turing's rule, that is the chance of a new haplotype having an allele that its group lacks.
    """
    group_row, entry_row = owners(groups.group_start), owners(groups.entry_start)
    site = groups.site_start[owners(groups.row_start)[entry_row]] + groups.entry_site
    rarer = np.minimum(groups.entry_frequency, 1 - groups.entry_frequency)
    lone_in = np.round(1 / np.maximum(rarer, 1e-9)).astype(np.int64)  # the size of a group in which it is one
    stride = max(int(groups.size.max()), 1) + 1
    keys = np.sort(group_row.astype(np.int64) * stride + groups.size)
    wanted = entry_row.astype(np.int64) * stride + np.where(lone_in < stride, lone_in, 0)
    found = np.searchsorted(keys, wanted, "right") - np.searchsorted(keys, wanted)
    haplotypes = groups.size[: groups.group_start[groups.row_start[1]]].sum()
    return np.bincount(site, found, groups.site_start[-1]) / haplotypes
