"""Fitting the models of many regions: one at a time on a CPU, several in each step on a GPU."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from hapweave.grud.model import Model, find_models
from hapweave.grud.region_panel import RegionPanel
from hapweave.grud.settings import Settings
from hapweave.grud.transfer import choose_parent
from hapweave.support.errors import UsageError
from hapweave.support.threads import ordered_map

if TYPE_CHECKING:
    from hapweave.grud.region_fit import RegionFit

GPU_REGIONS = 8

log = logging.getLogger("hapweave")


def fit_regions(
    panels: Iterable[RegionPanel],
    settings: Settings,
    *,
    seed: int,
    threads: int,
    device: str,
    start_from: Sequence[Path],
    together: int | None = None,
) -> Iterator[Model]:
    """A model for each panel, in order. `together` regions share each training step."""
    import torch

    from hapweave.grud.region_fit import RegionFit, header_of
    from hapweave.networks.training import choose_device, train

    processor = choose_device(device, threads)
    together = together or (1 if processor.type == "cpu" else GPU_REGIONS)
    parents = [header for path in start_from for header in find_models([path])]

    def prepare(panel: RegionPanel) -> "RegionFit | Model":
        if settings.marker_patches and panel.typed is None:
            raise UsageError("The paper's network is tied to one array. Give its sites with --sites.")
        header = header_of(panel)
        if header.core.start == header.core.stop:
            return Model(header, {})
        return RegionFit(panel, header, settings, choose_parent(parents, panel, settings), seed)

    remaining = iter(panels)
    while fits := list(ordered_map(prepare, islice(remaining, together), min(threads, together))):
        lessons, epochs = {}, 0
        for fit in fits:
            if isinstance(fit, RegionFit) and fit.has_network:
                torch.manual_seed(fit.seed)
                lessons[fit], schedule, epochs = fit.lesson(processor), fit.schedule, max(epochs, fit.epochs)
        if lessons:
            train(list(lessons.values()), schedule, epochs)
        for fit in fits:
            yield _reported(fit.model(lessons.get(fit))) if isinstance(fit, RegionFit) else fit
        del fits, fit, lessons  # or two rounds of regions would be in memory at once


def _reported(model: Model) -> Model:
    scores = model.record["held_out"]
    if model.network:
        log.info(
            f"{model.header.region}: r2 on {scores['samples']:,} held-out samples is {scores['r2']:.4f} "
            f"(groups {scores['groups']:.4f}, network {scores['network']:.4f} after {len(scores['curve'])} epochs)."
        )
    else:
        log.info(
            f"{model.header.region}: too few samples or untyped sites for a network; the groups impute alone."
        )
    return model
