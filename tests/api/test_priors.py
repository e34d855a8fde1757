"""Structured priors, frozen parameters and a user's own map, from `certify` to `verify`."""

import warnings

import numpy as np
import pytest
import torch
from torch import nn

import gibbscert
from gibbscert import GibbscertError
from gibbscert.base import hdf5
from gibbscert.cli.main import main
from gibbscert.methods.shared.spec import PriorStage
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.layout import Layout
from gibbscert.nn.usermodules.copies import freeze, frozen_names
from gibbscert.nn.usermodules.remembered import with_frozen_layers_cached
from gibbscert.sampling.graphs import NotCaptured
from tests import emulated_card
from tests.api.zoo import QUICK, X, certify, frozen_backbone
from tests.support import pipeline

pytestmark = pytest.mark.slow


class Sparse(nn.Module):
    size = 32

    def forward(self, z):
        return {"weight": (z[:16] * z[16:].square()).view(2, 8)}


def mapping(function, size=18, **held):
    module = type("Map", (nn.Module,), {"size": size, "forward": function})()
    vars(module).update(held)
    return module


@pytest.mark.parametrize(
    "keys",
    [{"tails": "laplace", "scales": "input", "smooth": 1}, {"rank": 2, "variance": {"*": 0.1}}],
)
def test_every_method_runs_on_a_structured_prior_and_verify_rebuilds_the_weights(tmp_path, keys):
    run = pipeline(tmp_path, {"prior": keys})
    certificate = run.certificate()
    run.make("gibbs/free_energy.json")
    assert verify(tmp_path) == []
    posterior = gibbscert.load(tmp_path, method="mfvi")
    assert len(posterior.mean) != certificate["prior"]["parameters"]
    kl = torch.distributions.kl_divergence(
        torch.distributions.Normal(posterior.mean, posterior.scale),
        torch.distributions.Normal(0, 1),
    )
    assert certificate["methods"]["mfvi"]["kl"] == pytest.approx(float(kl.sum()), rel=1e-3)

    file = tmp_path / "annealed/paths/path_0.h5"
    path = hdf5.read(file, "path")
    path["checkpoints/latent"][0] *= 1.01
    hdf5.write(file, "path", path.arrays, path.meta)
    assert any("not the prior's map of its z" in line for line in verify(tmp_path))


def test_a_search_gives_each_variance_the_structure(tmp_path):
    keys = {"variance": None, "scales": "layer"}
    run = pipeline(tmp_path, {"prior": keys, "methods": ["annealed"], "search": {"steps": 8}})
    assert (run.certificate()["candidates"], verify(tmp_path)) == (3, [])


def test_a_map_gives_the_weights_and_verify_needs_that_very_map(tmp_path, capsys):
    result = certify(nn.Linear(8, 2), prior={"map": Sparse()}, out=tmp_path)
    result.verify()
    assert "own_map" in result.certificate["assumption_ids"]
    section = result.certificate["methods"]["annealed"]
    kept = hdf5.read(tmp_path / "annealed/paths/path_0.h5", "path").group("checkpoints")
    z = torch.tensor(kept["latent"][section["checkpoint"]])
    torch.testing.assert_close(result.network.network.weight, Sparse()(z[:32])["weight"])
    assert "Pass it again" in verify(tmp_path, nn.Linear(8, 2))[0]
    other = mapping(lambda _, z: {"weight": z[:16]}, 32)
    assert "another function" in verify(tmp_path, nn.Linear(8, 2), prior_map=other)[0]


def test_a_map_in_a_config_is_imported_and_an_edit_of_it_is_seen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (
        "import torch\n"
        "class Cubes(torch.nn.Module):\n"
        "    def __init__(self, shapes):\n"
        "        super().__init__()\n"
        "        self.size = sum(shape.numel() for shape in shapes.values())\n"
        "    def forward(self, z):\n"
        "        return z**3 / 10\n"
    )
    (tmp_path / "cubed_prior.py").write_text(source)
    keys = {"prior": {"map": "cubed_prior:Cubes"}, "methods": ["annealed", "holdout"]}
    run = pipeline(tmp_path / "r", {**keys, "holdout": {"steps": 5}})
    run.certificate()
    assert main(["verify", "r"]) == 0
    before = run.stage_for(PriorStage.at()).settings()
    (tmp_path / "cubed_prior.py").write_text(source.replace("/ 10", "/ 5"))
    assert run.stage_for(PriorStage.at()).settings() != before


def counting(self, z):
    self.calls.append(None)
    return z * len(self.calls)


def anchored(self, z):
    self.first = self.first or [z.clone()]
    return z - self.first[0]


FITTED = torch.tensor(X).mean(0)
BAD_MAPS = {
    "needs the attribute `size`": mapping(lambda _, z: z, None),
    "draws random numbers": mapping(lambda _, z: z + torch.randn(18)),
    "keeps state between": mapping(counting, calls=[]),
    "or keeps state": mapping(anchored, first=None),
    "all 18 weights": mapping(lambda _, z: z[:5]),
    "no sampled parameter. Did you mean 'weight'": mapping(lambda _, z: {"weights": z}),
    r"the shape \[2, 8\]": mapping(lambda _, z: {"weight": z[:16].view(8, 2)}),
    "not finite": mapping(lambda _, z: z.log()),
    "cannot differentiate": mapping(lambda _, z: z.detach()),
    r"fails on a z of shape \[18\]": mapping(lambda _, z: z @ z[:3]),
    "'map.centre'": mapping(lambda self, z: z + self.centre, centre=torch.zeros(18)),
    "'map.global_8'": mapping(lambda _, z: {"weight": z[:16].view(2, 8) + FITTED}),
    "must be a torch.nn.Module": lambda z: z,
}


@pytest.mark.parametrize("message", BAD_MAPS)
def test_a_map_that_is_no_fixed_function_is_refused(message, tmp_path):
    with pytest.raises(GibbscertError, match=message):
        certify(nn.Linear(8, 2), prior={"map": BAD_MAPS[message]}, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_maps_parameters_are_constants_even_beside_a_pretrained_model():
    decoder = nn.Linear(3, 18)
    decoder.size = 3
    with pytest.raises(GibbscertError, match=r"'map\.weight'"):
        certify(nn.Linear(8, 2), prior={"map": decoder}, pretrained=True)
    result = certify(nn.Linear(8, 2), prior={"map": decoder}, constants=["map"])
    assert any("'map.weight'" in each for each in result.certificate["assumptions"])


def test_a_name_in_constants_that_matches_nothing_assumes_nothing():
    result = certify(nn.Linear(8, 2), constants=["map"])
    assert "constants" not in result.certificate["assumption_ids"]


def test_frozen_parameters_need_the_users_word_and_then_keep_their_values(tmp_path):
    model = frozen_backbone()
    with pytest.raises(GibbscertError, match=r"'0.weight'.*requires_grad_"):
        certify(model)
    with pytest.raises(GibbscertError, match="Every parameter of the model is frozen"):
        certify(frozen_backbone().requires_grad_(False), pretrained=True)
    for word in ({"constants": ["0"]}, {"pretrained": True}):
        result = certify(
            model,
            **word,
            methods=["mfvi", "holdout"],
            out=tmp_path / next(iter(word)),
            mfvi={"epochs": 2, "draws": 8},
            holdout={"steps": 9},
        )
        result.verify()
        assert result.certificate["prior"]["parameters"] == 10
        assert any("'0.weight'" in each for each in result.certificate["assumptions"])
        loaded = gibbscert.load(tmp_path / next(iter(word)), frozen_backbone().requires_grad_())
        assert loaded.network[0].weight.equal(model[0].weight)


def test_a_result_whose_parameters_were_all_sampled_opens_with_a_frozen_model(tmp_path):
    result = certify(frozen_backbone().requires_grad_(), out=tmp_path)
    loaded = gibbscert.load(tmp_path, frozen_backbone())
    assert loaded(torch.tensor(X)).equal(result.network(torch.tensor(X)))
    assert verify(tmp_path, frozen_backbone()) == []


class Counted(nn.Linear):
    rows = [0]  # noqa: RUF012

    def forward(self, x):
        self.rows[0] += len(x)
        return super().forward(x)


def test_a_frozen_layers_work_does_not_grow_with_the_path():
    def rows_seen(steps):
        torch.manual_seed(0)
        model = nn.Sequential(Counted(8, 4).requires_grad_(False), nn.ReLU(True), nn.Linear(4, 2))
        Counted.rows[0] = 0
        result = certify(model, constants=["0"], anneal={**QUICK["anneal"], "steps": steps})
        seen = Counted.rows[0]
        result.verify()
        return seen

    assert rows_seen(40) == rows_seen(10) < 20 * len(X)


class Around(nn.Module):
    """`function(self, x)`, with a frozen backbone."""

    def __init__(self, function):
        super().__init__()
        self.function, self.seen = function, {}
        self.gate, self.adapter = nn.Parameter(torch.zeros(1)), nn.Linear(8, 8)
        self.backbone = nn.Sequential(nn.Linear(8, 8), nn.Tanh()).requires_grad_(False)

    def forward(self, x):
        return self.function(self, x)


def hooked():
    module = Around(lambda m, x: (m.backbone(x), m.adapter(m.seen.pop("h")))[1])
    module.backbone[0].register_forward_hook(lambda _, __, h: module.seen.update(h=h))
    return module


def leaking():
    module = Around(lambda m, x: (m.backbone(x), m.adapter(m.seen["h"]))[1])
    module.backbone[1].forward = lambda h: module.seen.update(h=h) or h
    return module


def again_at_large_weights(m, x):
    hidden = m.backbone(x)
    return m.adapter(m.backbone(hidden) if m.gate > 5 else hidden)


def sorted_by_size(m, x):
    order = x[:, 0].argsort()
    hidden = m.backbone(x[order])[order.argsort()]
    return m.adapter(hidden if m.gate > 5 else x)


def in_place():
    module = Around(lambda m, x: m.adapter(m.backbone(x) + (m.gate > 5) * x))
    module.backbone.insert(0, nn.ReLU(inplace=True))
    return module


def with_options():
    module = Around(lambda m, x: m.adapter(m.backbone(x, name="a", shift=torch.ones(1, 8))))
    module.backbone.forward = lambda x, name, shift: (x + shift).tanh()
    return module


def chained():
    module = Around(lambda m, x: m.adapter(m.second(m.backbone(x).relu_())))
    module.second = nn.Linear(8, 8).requires_grad_(False)
    return module


REMEMBERED = {
    "again at large weights": (Around(again_at_large_weights), True),
    "rows in another order": (Around(sorted_by_size), False),
    "its input changed": (in_place(), False),
    "options by name": (with_options(), True),
    "one behind another": (chained(), True),
    "in front": (Around(lambda m, x: m.adapter(m.backbone(x.to(m.gate.dtype)))), True),
    "a shut gate": (Around(lambda m, x: m.backbone(x + m.gate.relu() * m.adapter(x))), False),
    "detached": (Around(lambda m, x: m.backbone(m.adapter(x).detach()) + m.gate), False),
    "a branch": (Around(lambda m, x: m.adapter(m.backbone(-x if m.gate > 0 else x))), False),
    "twice": (Around(lambda m, x: m.adapter(m.backbone(x) + m.backbone(-x))), False),
    "a hook": (hooked(), False),
    "a side effect": (leaking(), False),
}


@pytest.mark.parametrize("name", REMEMBERED)
def test_outputs_are_kept_only_where_that_is_the_same_function(name):
    (module, keeps), x = REMEMBERED[name], torch.tensor(X)
    freeze(module, frozen := frozen_names(module))
    kept, rows = with_frozen_layers_cached(plain := Layout(module), frozen, x)
    assert (kept is not plain) == keeps
    draws = torch.randn(8, plain.size, generator=torch.Generator().manual_seed(5))
    for weights in (*draws, draws[0].index_fill(0, torch.tensor(0), 9)):  # the gate comes first
        torch.testing.assert_close(kept.logits(weights, rows[3:9]), plain.logits(weights, x[3:9]))


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: m.adapter(torch.cat([m.backbone(part) for part in x.split(300)])),
        lambda m, x: m.adapter(-m.backbone(-x) if len(x) > 300 else m.backbone(x)),
    ],
)
def test_a_kept_output_is_not_used_for_another_input_in_a_larger_batch(function):
    module, x = Around(function), torch.tensor(X).repeat(4, 1)
    freeze(module, frozen := frozen_names(module))
    kept, rows = with_frozen_layers_cached(plain := Layout(module), frozen, x)
    assert kept is not plain
    torch.testing.assert_close(kept.logits(plain.flatten(), rows), module(x))


def test_a_graph_can_be_made_of_a_module_with_kept_outputs():
    with warnings.catch_warnings(action="error", category=NotCaptured), emulated_card.card():
        result = certify(frozen_backbone(), constants=["0"])
    result.verify()


def test_sampled_weights_that_never_reach_the_logits_are_named():
    with pytest.raises(GibbscertError, match=r"No sampled weight \('gate', "):
        certify(Around(lambda m, x: m.backbone(x)[:, :2]), pretrained=True)


@pytest.mark.parametrize("frozen", [True, False])
def test_running_statistics_are_kept_only_in_a_frozen_layer_that_was_declared(frozen):
    backbone = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4)).requires_grad_(not frozen)
    backbone[1].running_mean += 3
    backbone.register_buffer("pe", torch.ones(1))
    result = certify(nn.Sequential(backbone, nn.Linear(4, 2)).eval(), constants=["0"])
    assert np.all(result.network.network[0][1].running_mean.numpy() == (3 if frozen else 0))
    assert any("running_mean" in each for each in result.certificate["assumptions"]) == frozen
