"""The sizes of a generator. Importing this does not import torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    patch: int = 32  # markers a GRU step
    features: int = 96
    units: int = 96
    layers: int = 1  # those after the first are residual
    channels: int = 1  # inputs a marker
    classes: int = 1  # logits a site
    batch_norm: bool = False  # in place of layer norm
    straddle: bool = False  # heads read the forward state before a site and the backward state after it
