"""Small simulated cohorts, and bcftools as the reader of what is written."""

import subprocess

import numpy as np
import pytest


@pytest.fixture(scope="session")
def mosaics():
    """[site, sample, 2] alleles: mosaics of a few founders."""

    def make(sites=120, samples=80, *, inbred=True, alleles=2, founders=5, seed=0):
        rng = np.random.default_rng(seed)
        haplotypes = samples if inbred else 2 * samples
        stretch = np.cumsum(rng.random((sites, haplotypes)) < 0.01, 0)
        origin = np.take_along_axis(rng.integers(founders, size=(stretch.max() + 1, haplotypes)), stretch, 0)
        drawn = np.take_along_axis(rng.integers(alleles, size=(sites, founders)), origin, 1).astype(np.int8)
        return np.stack([drawn, drawn], 2) if inbred else drawn.reshape(sites, samples, 2)

    return make


@pytest.fixture(scope="session")
def hide():
    def masked(truth, share=0.1):
        hidden = np.random.default_rng(1).random(truth.shape[:2]) < share
        return np.where(hidden[..., None] & (truth >= 0), -1, truth), hidden

    return masked


@pytest.fixture(scope="session")
def bcftools():
    def run(*arguments):
        done = subprocess.run(["bcftools", *map(str, arguments)], capture_output=True, text=True, check=True)
        return done.stdout.splitlines()

    return run
