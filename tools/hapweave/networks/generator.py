"""GRUD's generator: a bidirectional GRU that steps over patches of markers.

Tensors are site-major, with the batch last, as genotypes are everywhere else in the package.
"""

import torch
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
        product = self.weight @ values
        return product + self.bias.to(product.dtype)


class Generator(nn.Module):
    """Maps [marker, channel, batch] to logits [site, class, batch].

    The sites are the markers, unless `headed` names the patches that have heads, `heads` of them each.
    """

    def __init__(self, shape: Shape, markers: int, headed: range | None = None, heads: int = 0) -> None:
        super().__init__()
        self.shape = shape
        self.markers = markers
        self.regions = 1  # whose patches take turns, as in a `Bank`
        self.patches = -(-markers // shape.patch)
        self.headed = range(self.patches) if headed is None else headed
        self.sites = markers if headed is None else len(headed) * heads
        inputs = shape.patch * shape.channels
        self.embedding = PatchLinear(self.patches, inputs, shape.features, inputs**-0.5)
        self.norm: nn.Module = (nn.BatchNorm1d if shape.batch_norm else nn.LayerNorm)(shape.features)
        widths = [shape.features] + [2 * shape.units] * (shape.layers - 1)
        self.layers = nn.ModuleList(nn.GRU(width, shape.units, bidirectional=True) for width in widths)
        context = 2 * shape.units + (0 if shape.straddle else shape.features)
        self.heads = PatchLinear(
            len(self.headed), context, (heads or shape.patch) * shape.classes, spread=0.0
        )
        self._padded = headed is None and markers % shape.patch != 0

    def start_at(self, logits: Tensor) -> None:
        """Set the heads' biases to [site, class] logits, such as those of the allele frequencies."""
        with torch.no_grad():
            self.heads.bias.view(-1, self.shape.classes)[: self.sites] = logits

    def forward(self, markers: Tensor) -> Tensor:
        shape, steps = self.shape, self.patches // self.regions
        if padding := self.patches * shape.patch - self.markers:
            markers = functional.pad(markers, (0, 0, 0, 0, 0, padding))
        embedded = self.embedding(markers.reshape(self.patches, shape.patch * shape.channels, -1))
        embedded = functional.leaky_relu(embedded).transpose(1, 2)
        embedded = self.norm(embedded.reshape(-1, shape.features)).reshape(steps, -1, shape.features)

        embedded = embedded.float()
        with torch.autocast(embedded.device.type, enabled=False):  # its products are too small to gain
            states = self.layers[0](embedded)[0]
            for layer in self.layers[1:]:
                states = states + layer(states)[0]
        if shape.straddle:
            # A patch's sites lie after its marker: they read its forward state and the next backward state.
            forward, backward = states.split(shape.units, dim=2)
            parts = [forward, torch.cat([backward[1:], torch.zeros_like(backward[:1])])]
        else:
            parts = [states, embedded]
        context = torch.cat([part[self.headed.start : self.headed.stop] for part in parts], dim=2)
        if self.regions > 1:
            context = context.reshape(self.patches, -1, context.shape[2])
        logits = self.heads(context.transpose(1, 2)).reshape(-1, shape.classes, markers.shape[2])
        return logits[: self.sites] if self._padded else logits
