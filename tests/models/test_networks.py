"""The network's presets, its training, its export and starting from an earlier model."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hapweave.genome.regions import Region
from hapweave.grud.fit import fit_regions
from hapweave.grud.model import save_model
from hapweave.grud.network import Session
from hapweave.grud.settings import PRESETS
from hapweave.networks.discriminator import Discriminator
from hapweave.networks.region import RegionNetwork
from hapweave.support.errors import UsageError


@pytest.fixture(scope="module")
def paper_model(population):
    few = population.typed & (np.cumsum(population.typed) <= 12)
    return population.fit("paper", panel=replace(population.panel, typed=few))


def curve(model):
    return model.record["held_out"]["curve"]


def in_torch(model):
    network, header = model.network, model.header
    module = RegionNetwork(network.shape, network.layout(header.core), header.frequency)
    module.load_state_dict({name: torch.as_tensor(values) for name, values in network.state().items()})
    return module.eval()


@pytest.mark.parametrize("kind", ["array_model", "any_model", "paper_model"])
def test_the_exported_graph_equals_the_torch_module(kind, request):
    model = request.getfixturevalue(kind)
    module = in_torch(model)
    dosages = torch.rand(len(module.layout.slot_site), 5, generator=torch.Generator().manual_seed(0))
    assert np.allclose(Session(model.network)(dosages.numpy()), module(dosages).sigmoid().detach(), atol=1e-4)


def test_the_paper_preset_is_the_published_model(paper_model):
    generator = in_torch(paper_model).generator
    assert generator.embedding.weight.shape[1:] == (50, 2)
    assert isinstance(generator.norm, torch.nn.BatchNorm1d)
    assert [(layer.hidden_size, layer.bidirectional) for layer in generator.layers] == [(40, True)] * 8
    assert generator.heads.weight.shape[2] == 80
    assert np.array_equal(paper_model.network.blend, ~paper_model.header.trained_for)


def test_the_discriminator_teaches_the_generator_and_learns_apart():
    judge, generated = Discriminator(6), torch.rand(6, 4, requires_grad=True)
    judge.generator_loss(generated).backward()
    assert generated.grad.abs().sum() > 0
    assert all(weight.grad is None for weight in judge.parameters())
    generated.grad = None
    judge.loss(torch.ones(6, 4), generated).backward()
    assert generated.grad is None
    assert all(weight.grad.abs().sum() > 0 for weight in judge.parameters())


@pytest.mark.parametrize("change", [{"gamma": 0.75}, {"discriminator": True}, {"seed": 2}])
def test_each_option_changes_what_is_learnt(population, array_model, change):
    assert curve(population.fit(**change)) != curve(array_model)


def test_training_stops_when_held_out_r2_stops_rising(population):
    frozen = replace(PRESETS["default"].array_schedule, rate=0.0, steps=1)
    assert len(curve(population.fit(epochs=50, array_schedule=frozen))) == frozen.patience + 3


@pytest.mark.parametrize("options", [{"threads": 2}, {"threads": 1, "in_step": True}])
def test_regions_trained_together_equal_those_trained_alone(population, options):
    halves = [Region("1", start, start + 149_999, 1, 300_000) for start in (1, 150_001)]
    panels, settings = (
        [replace(population.panel, region=half) for half in halves],
        replace(PRESETS["default"], epochs=1),
    )
    together = list(fit_regions(panels, settings, seed=1, device="cpu", start_from=(), **options))
    alone = population.fit(panel=panels[1], epochs=1)
    assert curve(together[1]) == curve(alone)
    assert np.array_equal(population.impute(together[1]).dosage, population.impute(alone).dosage)


def test_a_new_array_starts_from_an_earlier_model(population, array_model, tmp_path):
    save_model(array_model, tmp_path / "old.grud")
    new_array = replace(population.panel, typed=np.roll(population.typed, 1))
    brief = {
        "panel": new_array,
        "epochs": 1,
        "array_schedule": replace(PRESETS["default"].array_schedule, steps=2),
    }
    assert curve(population.fit(start_from=[tmp_path], **brief))[0] > curve(population.fit(**brief))[0] + 0.2


def test_another_region_inherits_the_weights_that_are_not_tied_to_sites(population, array_model, tmp_path):
    save_model(array_model, tmp_path / "old.grud")
    elsewhere = replace(population.panel, region=Region("1", 1, 100_000, 1, 300_000))
    frozen = replace(PRESETS["default"].array_schedule, rate=0.0, steps=1)
    weights = population.fit(panel=elsewhere, start_from=[tmp_path], array_schedule=frozen).network.state()
    name = "generator.layers.0.weight_hh_l0"
    assert np.array_equal(weights[name], array_model.network.state()[name])
    assert not weights["generator.heads.weight"].any()


def test_a_model_for_any_input_can_start_one_for_an_array(population, any_model, tmp_path):
    save_model(any_model, tmp_path / "old.grud")
    model = population.fit(start_from=[tmp_path])
    assert model.network.shape == any_model.network.shape
    assert not model.network.refines
    assert population.r2(population.impute(model)) > 0.95


def test_a_parent_of_another_kind_is_refused(population, paper_model, tmp_path):
    save_model(paper_model, tmp_path / "old.grud")
    with pytest.raises(UsageError, match="another kind of network"):
        population.fit(start_from=[tmp_path])
