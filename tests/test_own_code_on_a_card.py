"""What a CPU can show of a user's model, prior and force on a card.

PyTorch's meta device stands in for a card that work moves to: it too refuses to mix its tensors
with the CPU's. It holds no values, so `OnCard` stands in for one that a tensor comes from.
"""

from collections import OrderedDict, namedtuple
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.gpu import behaviour, subjects
from gibbscert import GibbscertError
from gibbscert.cli import plan
from gibbscert.config.resolve import resolve
from gibbscert.jobs.devices import DeviceError, place
from gibbscert.methods.shared import problem, search_trials
from gibbscert.nn.compute import driven
from gibbscert.nn.layout import Layout
from gibbscert.nn.usermodules.copies import adopted, move
from gibbscert.sampling.precision import choose_gpu_kernels, repeatable_arithmetic
from tests.api.zoo import certify

pytestmark = pytest.mark.slow

META = torch.device("meta")


def attending():
    """Its risk, and the weights of two chains."""
    risk = subjects.potential("user's, attending", "cpu").risk
    return risk, torch.randn(2, risk.layout.size, generator=torch.Generator().manual_seed(0)) / 3


def test_a_transformer_layer_has_a_gradient_for_a_batch_of_chains():
    risk, weights = attending()
    in_turn = risk.total(weights)

    def batched(leaf, x):
        return torch.vmap(risk.layout.logits, (0, None))(leaf, x).mT

    with repeatable_arithmetic():
        place(Layout(subjects.Attending()), risk.x.to(META))
        together = risk.total_through(batched, weights)
    torch.testing.assert_close(together, in_turn, rtol=1e-4, atol=1e-4)


def fused_operators(work):
    names = set()

    class Listing(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            names.add(operator.name())
            return operator(*arguments, **(keywords or {}))

    with Listing():
        work()
    return {name for name in names if "attention" in name or "transformer" in name}


def attention_switches():
    kernels = ("flash", "mem_efficient", "cudnn", "math")
    on = {name for name in kernels if getattr(torch.backends.cuda, f"{name}_sdp_enabled")()}
    return on | ({"fast path"} if torch.backends.mha.get_fastpath_enabled() else set())


def test_attention_is_unfused_with_autograd_and_without():
    risk, weights = attending()
    passes = [lambda: risk.total(weights), lambda: risk.logits(weights)]
    assert all(map(fused_operators, passes))
    with repeatable_arithmetic():
        choose_gpu_kernels(risk.layout.module)
        assert not any(map(fused_operators, passes))


def test_the_callers_attention_kernels_give_way_and_return():
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]):
        with repeatable_arithmetic():
            choose_gpu_kernels(subjects.Attending())
            assert attention_switches() == {"math"}
        assert attention_switches() == {"mem_efficient", "cudnn", "fast path"}


class Placed(Exception):
    """It ends a job before anything is read back, and carries what is on the device."""


@pytest.fixture(params=["search", "path"])
def certify_on_meta(request, monkeypatch):
    """It certifies up to the stage's first potential, with that stage on the meta device."""
    stage = {"search": search_trials, "path": problem}[request.param]

    def stop(risk, prior, *_, **__):
        raise Placed(prior)

    monkeypatch.setattr(stage, "choose_device", lambda _: META)
    monkeypatch.setattr(stage, "NetworkPotential", stop)
    variance = {"search": None, "path": 0.3}[request.param]
    data = subjects.rows()

    def run(prior_map):
        prior = {"map": prior_map, "variance": variance}
        certify(subjects.Masked(), data.x, data.y, prior=prior, constants=["mask", "map"])

    return run


def test_a_maps_plain_attributes_go_to_the_jobs_device(certify_on_meta):
    with pytest.raises(Placed) as stopped:
        certify_on_meta(given := subjects.Tapered())
    [prior] = stopped.value.args
    assert prior.weights(prior.gaussian[1][None]).is_meta
    assert prior.structure.own.taper.is_meta
    assert given.taper.is_cpu


class CpuOnlyMap(subjects.Tapered):
    def forward(self, z):
        return super().forward(z + torch.zeros(self.size))


def test_a_map_that_needs_the_cpu_is_the_devices_fault(certify_on_meta):
    with pytest.raises(DeviceError, match=r"prior\.map fails on the GPU"):
        certify_on_meta(CpuOnlyMap())


def test_a_plan_times_a_model_with_its_plain_attributes_on_the_device(monkeypatch, tmp_path):
    def stop(layout, *_):
        raise Placed(layout.module)

    monkeypatch.setattr(plan, "build_network", lambda *_: subjects.Masked())
    monkeypatch.setattr(plan, "_rows", lambda _: (torch.ones(9, 6, 6), 9, 3))
    monkeypatch.setattr(plan, "make_risk", stop)
    run = resolve({"experiments": {"digits": {}}}).run("digits")
    with repeatable_arithmetic(), pytest.raises(Placed) as stopped:
        plan._prices(run, "digits", tmp_path, META)
    [module] = stopped.value.args
    assert module.mask.is_meta


class OnCard(torch.Tensor):
    """A tensor that can be copied and brought to the CPU, and that no arithmetic takes."""

    def __deepcopy__(self, _):
        return self.to("cpu").as_subclass(OnCard)

    def to(self, device):
        with torch._C.DisableTorchFunctionSubclass():
            return self.clone().to(device)

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), keywords=None):
        if function.__name__ != "__get__":
            raise RuntimeError("Expected all tensors to be on the same device")
        return super().__torch_function__(function, types, arguments, keywords)


@pytest.mark.parametrize("held", ["mask", "taper"])
def test_a_model_or_a_map_from_a_card_gives_the_same_certificate(held):
    model, prior_map, data = subjects.Masked(), subjects.Tapered(), subjects.rows()
    settings = {"prior": {"map": prior_map, "variance": 0.3}, "constants": ["mask", "map"]}
    usual = certify(model, data.x, data.y, **settings)
    owner = {"mask": model, "taper": prior_map}[held]
    setattr(owner, held, getattr(owner, held).as_subclass(OnCard))
    result = certify(model, data.x, data.y, **settings)
    assert (result.path.complexity == usual.path.complexity).all()
    assert result.value == usual.value
    assert type(getattr(owner, held)) is OnCard


def test_what_layers_share_is_still_shared_after_a_move():
    module, table = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)), torch.ones(2)
    passed_on = {"tables": [table]}
    passed_on["itself"] = passed_on
    for layer in module:
        layer.passed_on, layer.table = passed_on, table
    move(module, META)
    first, second = module
    assert first.passed_on is second.passed_on is passed_on
    assert first.table is second.table is passed_on["tables"][0]
    assert first.table.is_meta


def test_what_is_moved_keeps_its_type():
    module, pair = nn.Linear(1, 1), namedtuple("Pair", "table shape")
    module.held = OrderedDict(pair=pair(torch.ones(2), torch.Size([2])))
    module.strays = [nn.Parameter(torch.ones(1), requires_grad=False)]
    move(module, META)
    assert module.held["pair"].table.is_meta
    assert type(module.held["pair"].shape) is torch.Size
    assert module.strays[0].is_meta
    assert isinstance(module.strays[0], nn.Parameter)
    assert not module.strays[0].requires_grad


def test_an_attribute_without_values_does_not_stop_a_copy():
    module = nn.Linear(1, 1)
    module.template = torch.empty(3, device=META)
    assert adopted(module).template.is_meta


def test_a_force_that_draws_from_the_cards_generator_is_refused(monkeypatch):
    """The draws change no answer, so repeating a call cannot find them."""
    card = torch.device("cuda", 1)
    generators = {card: torch.Generator()}
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda device: generators[device].get_state())

    class Scale(torch.Tensor):
        device = card

    potential = SimpleNamespace(scale=torch.ones(3).as_subclass(Scale), risk=range(5))
    noise = SimpleNamespace(normal=lambda shape, _: torch.arange(21.0).view(shape))
    monkeypatch.setattr(driven, "Noise", lambda _: noise)

    def force(z, step, gradient):
        return z * (torch.rand(3, generator=generators[card]) >= 0)

    driven.Driven(potential, lambda z, step, gradient: z, 8)
    with pytest.raises(GibbscertError, match="draws random numbers"):
        driven.Driven(potential, force, 8)


@pytest.mark.parametrize("check", [behaviour.given_on_the_card, behaviour.random_force])
def test_the_cards_checks_of_own_code_pass_on_a_cpu(check, tmp_path):
    assert check("cpu", tmp_path) is None
