"""GRUD's discriminator, which tells the panel's haplotypes from generated ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HIDDEN = 128


class Discriminator(nn.Module):
    """Two linear layers and a softmax over real and generated. Haplotypes are [site, batch]."""

    def __init__(self, sites: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(sites, HIDDEN), nn.LeakyReLU(), nn.Linear(HIDDEN, 2))

    def loss(self, real: Tensor, generated: Tensor) -> Tensor:
        """What the discriminator learns from. None of it reaches the generator."""
        return (_surprise(self.layers(real.T), 1) + _surprise(self.layers(generated.detach().T), 0)) / 2

    def generator_loss(self, generated: Tensor) -> Tensor:
        """How badly `generated` passes for real. Its gradient reaches only the generator."""
        frozen = {name: weight.detach() for name, weight in self.layers.named_parameters()}
        return _surprise(torch.func.functional_call(self.layers, frozen, generated.T), 1)


def _surprise(logits: Tensor, answer: int) -> Tensor:
    return -functional.log_softmax(logits.float(), dim=1)[:, answer].mean()
