"""A cohort that has been matched to the models and accepted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hapweave.genome.calls import ABSENT, MISSING
from hapweave.genome.matching import Recipe
from hapweave.grud.cohort.intake import Intake
from hapweave.grud.cohort.store import GROUP, HAPLOID_PHRED, Calls
from hapweave.grud.cohort.territory import Territory
from hapweave.grud.model import ModelHeader

# The likelihoods that stand for a call with 0, 1 or 2 ALT alleles, or for none.
_AS_LIKELIHOODS = np.array([[0, 30, 60], [30, 0, 30], [60, 30, 0], [0, 0, 0]], np.uint8)


@dataclass(frozen=True)
class Cohort:
    intake: Intake
    recipes: list[tuple[Territory, Callable[[], Recipe]]]  # in genome order
    haploid: Callable[[ModelHeader], NDArray[np.bool_]]

    @property
    def models(self) -> list[ModelHeader]:
        return [land.model for land, _ in self.recipes]

    def recipe(self, contig: str, start: int, end: int) -> Recipe:
        """The cohort's usable sites in a span, coded as the models'."""
        near = [
            fetch()
            for land, fetch in self.recipes
            if land.start <= end and land.end >= start and land.span[0] == contig
        ]
        joined = Recipe.join(near)
        return joined[(joined.sites.pos >= start) & (joined.sites.pos <= end)]


def sample_groups(count: int) -> Iterator[slice]:
    return (slice(start, min(start + GROUP, count)) for start in range(0, count, GROUP))


def fetch_calls(intake: Intake, recipe: Recipe, samples: slice) -> Calls:
    """In a run from likelihoods, those of a sample that has only calls are made from its calls."""
    calls = intake.store.fetch(recipe, samples, intake.likelihoods)
    if calls.likelihoods is not None:
        called_only = np.flatnonzero(~intake.store.has_likelihoods[samples])
        first, second = np.moveaxis(calls.alleles[:, called_only], 2, 0)
        second = np.where(second == ABSENT, first, second)
        copies = np.where((first >= 0) & (second >= 0), first + second, -1)
        calls.likelihoods[:, called_only] = _AS_LIKELIHOODS[copies]
    return calls


def as_counted(calls: Calls) -> NDArray[np.int8]:
    """Alleles that show where a sample has evidence, and of what ploidy."""
    if calls.likelihoods is None:
        return calls.alleles
    ref, both, alt = np.moveaxis(calls.likelihoods, 2, 0)
    alleles = np.empty(calls.alleles.shape, np.int8)
    alleles[..., 0] = np.where(ref | both | alt, np.int8(0), np.int8(MISSING))
    haploid = (both == HAPLOID_PHRED) | ((calls.alleles[..., 1] == ABSENT) & (calls.alleles[..., 0] >= 0))
    alleles[..., 1] = haploid * np.int8(ABSENT)
    return alleles
