"""GRUD's generator: a bidirectional GRU that steps over patches of markers.

Tensors are site-major, with the batch last, as genotypes are everywhere else in the package.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hapweave.networks.shape import Shape


class PatchLinear(nn.Module):
    """A separate linear map for each patch: [patch, inputs, batch] to [patch, outputs, batch]."""

    def __init__(self, patches: int, inputs: int, outputs: int, spread: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(patches, outputs, inputs) * spread)
        self.bias = nn.Parameter(torch.zeros(patches, outputs, 1))

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, values)


class Generator(nn.Module):
    """Maps [marker, channel, batch] to logits [site, class, batch].

    `marker_before[site]` is the last marker at or before each site, in ascending order, and -1 before the
    first. Leave it out when the sites are the markers themselves.
    """

    def __init__(self, shape: Shape, markers: int, marker_before: NDArray[np.integer] | None = None) -> None:
        super().__init__()
        self.shape = shape
        self.markers = markers
        self.patches = -(-markers // shape.patch)
        self.sites = markers if marker_before is None else len(marker_before)
        inputs = shape.patch * shape.channels
        self.embedding = PatchLinear(self.patches, inputs, shape.features, inputs**-0.5)
        self.norm = nn.BatchNorm1d(shape.features) if shape.batch_norm else nn.LayerNorm(shape.features)
        widths = [shape.features] + [2 * shape.units] * (shape.layers - 1)
        self.layers = nn.ModuleList(nn.GRU(width, shape.units, bidirectional=True) for width in widths)

        self.tile_patch: Tensor | None
        self.site_slot: Tensor | None
        tile_patch, site_slot = _tiles(marker_before, shape)
        self.register_buffer("tile_patch", tile_patch, persistent=False)
        self.register_buffer("site_slot", site_slot, persistent=False)
        self.heads = PatchLinear(
            self.patches if tile_patch is None else len(tile_patch),
            2 * shape.units + (0 if shape.straddle else shape.features),
            (shape.patch if tile_patch is None else shape.tile) * shape.classes,
            spread=0.0,
        )

    def start_at(self, logits: Tensor) -> None:
        """Set the heads' biases to [site, class] logits, such as those of the allele frequencies."""
        with torch.no_grad():
            biases = self.heads.bias.view(-1, self.shape.classes)
            biases[slice(self.sites) if self.site_slot is None else self.site_slot] = logits

    def forward(self, markers: Tensor) -> Tensor:
        shape = self.shape
        if padding := self.patches * shape.patch - self.markers:
            markers = functional.pad(markers, (0, 0, 0, 0, 0, padding))
        embedded = self.embedding(markers.reshape(self.patches, shape.patch * shape.channels, -1))
        embedded = functional.leaky_relu(embedded).transpose(1, 2)
        embedded = self.norm(embedded.reshape(-1, shape.features)).reshape(self.patches, -1, shape.features)

        states = self.layers[0](embedded)[0]
        for layer in self.layers[1:]:
            states = states + layer(states)[0]
        if shape.straddle:
            # Row i lies between markers i - 1 and i: the forward state of one, the backward of the other.
            before, after = states.split(shape.units, dim=2)
            edge = torch.zeros_like(before[:1])
            context = torch.cat([torch.cat([edge, before]), torch.cat([after, edge])], dim=2)
        else:
            context = torch.cat([states, embedded.to(states.dtype)], dim=2)
        if self.tile_patch is not None:
            context = context.index_select(0, self.tile_patch)
        logits = self.heads(context.transpose(1, 2)).reshape(-1, shape.classes, markers.shape[2])
        return logits[: self.sites] if self.site_slot is None else logits.index_select(0, self.site_slot)


def _tiles(marker_before: NDArray[np.integer] | None, shape: Shape) -> tuple[Tensor | None, Tensor | None]:
    """Pack each patch's sites into small tiles, so that one batched product serves patches of any size."""
    if marker_before is None:
        return None, None
    patch = marker_before + 1 if shape.straddle else np.maximum(marker_before, 0) // shape.patch
    patches, first, counts = np.unique(patch, return_index=True, return_counts=True)
    tiles = -(-counts // shape.tile)
    first_slot = (np.cumsum(tiles) - tiles) * shape.tile
    slots = np.arange(len(patch)) + np.repeat(first_slot - first, counts)
    return torch.as_tensor(np.repeat(patches, tiles)).long(), torch.as_tensor(slots).long()
