"""One gradient: ours against autograd's and JAX's, and against the matrix-product peak."""

import statistics
import time
from collections.abc import Callable, Mapping
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.methods.shared.problem import Problem


def medians(works: Mapping[str, Callable[[], Tensor]], repeats: int) -> dict[str, float]:
    """Seconds for each. They take turns, so that a drift in the machine's speed hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(repeats + 1):
        for name, work in works.items():
            started = time.perf_counter()
            float(work().flatten()[0])  # waits for a GPU
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def peak_flops(device: torch.device) -> float:
    side = 1500 if device.type == "cpu" else 8192
    a = torch.rand(side, side, device=device)
    works = {"torch": lambda: a @ a}
    if device.type == "cpu":  # numpy's BLAS is the faster on some processors
        works["numpy"] = lambda: torch.from_numpy(a.numpy() @ a.numpy())
    taken = medians(works, 5)
    return 2 * side**3 / min(taken.values())


def seconds(problem: Problem) -> dict[str, float]:
    """Autograd runs the plain module on all rows at once, as a user of PyTorch would write it.
    JAX gets the better of one chain and four."""
    from benchmarks.mixing.peer import jitted_gradient  # which needs the `bench` extra

    (x, y), risk, module = problem.rows["train"], problem.risks()["train"], problem.layout.module
    noise = torch.randn(4, problem.layout.size, generator=torch.Generator().manual_seed(0))
    weights = problem.prior.mean + problem.prior.scale * noise.to(problem.device)
    torch.nn.utils.vector_to_parameters(weights[0].clone(), module.parameters())
    ceiling = problem.loss.ceiling

    def autograd() -> Tensor:
        losses = (
            functional.cross_entropy(module(x), y, reduction="none").clamp_max(ceiling) / ceiling
        )
        gradients = torch.autograd.grad(losses.sum(), list(module.parameters()))
        return torch.cat([gradient.flatten() for gradient in gradients])

    if (risk.total(weights[:1])[1][0] - autograd()).norm() > 1e-3 * autograd().norm():
        raise AssertionError("the two gradients differ")
    ours = {
        "alone": lambda: risk.total(weights[:1])[1],
        "batched": lambda: [risk.total(group)[1] for group in risk.groups(weights)][-1],
    }
    jax = {"jax": jitted_gradient(problem, noise[0]), "vmap": jitted_gradient(problem, noise)}
    taken = medians({"autograd": autograd, **jax, **ours}, 11)
    taken["jax"] = min(taken["jax"], taken.pop("vmap") / len(weights))
    return {**taken, "batched": taken["batched"] / len(weights)}


def measure(problem: Problem, peak: float) -> dict[str, float]:
    x, taken = problem.rows["train"][0], seconds(problem)
    widths = [
        x[0].numel(),
        *(shape[0] for shape in problem.layout.shapes.values() if len(shape) == 1),
    ]
    first, *later = (2 * len(x) * a * b for a, b in pairwise(widths))
    filled = float((x != x.flatten()[0]).float().mean()) if x.device.type == "cpu" else 1.0
    dense, done = (2 * first * share + 3 * sum(later) for share in (1.0, filled))
    shares = {
        name: (dense if name in ("autograd", "jax") else done) / s / peak
        for name, s in taken.items()
    }
    return {
        **{f"{name}_seconds": value for name, value in taken.items()},
        **{f"{name}_peak_share": value for name, value in shares.items()},
    }
