"""Choose a device, and move work to it and back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.base.events import notify
from gibbscert.jobs.cards import claim_card, visible_cards
from gibbscert.jobs.job import Job
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.prior import Prior
from gibbscert.nn.usermodules.copies import move
from gibbscert.sampling.precision import choose_gpu_kernels, repeatable_arithmetic

AnyJob = TypeVar("AnyJob", bound=Job[Any, Any])


class DeviceError(GibbscertError):
    """This reports that a job cannot run on this device, though it might on another."""


def require_gpu() -> None:
    """Raise an error if PyTorch finds no GPU, for a user who asked for `device: cuda`."""
    if not torch.cuda.is_available():
        raise GibbscertError(
            "device: cuda, but PyTorch finds no GPU here. Set device to auto or cpu, "
            "or install a CUDA build of PyTorch on a machine with a card."
        )


def _try_card() -> None:
    """Raise an error unless the GPU works. PyTorch calls one available even if this build has no
    kernels for it.
    """
    try:
        torch.ones(1, device="cuda").add_(1).item()
    except RuntimeError as error:
        raise DeviceError(f"PyTorch cannot use this GPU ({first_line(error)}).") from None


def _wants_gpu(name: str) -> bool:
    if name == "cuda":
        require_gpu()
    return name != "cpu" and torch.cuda.is_available()


def choose_device(name: str) -> torch.device:
    """Return the device for "cpu", "cuda" or "auto". The last takes a GPU only if it works."""
    if not _wants_gpu(name):
        return torch.device("cpu")
    try:
        _try_card()
    except DeviceError:
        if name == "cuda":
            raise
        return torch.device("cpu")
    return torch.device("cuda")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name() if device.type == "cuda" else "cpu"


def _on_a_card(run: Callable[[AnyJob], None], job: AnyJob) -> str | None:
    """Run the job on a GPU, and return what went wrong if the GPU is at fault. No exception is
    kept, since it holds tensors.
    """
    with claim_card(visible_cards(torch.cuda.device_count())) as index:
        try:
            with torch.cuda.device(index), repeatable_arithmetic():
                run(replace(job, device="cuda"))
        except DeviceError as error:
            return str(error)
        except torch.OutOfMemoryError:
            return "The rows and the network do not fit the GPU's memory."
    return None


def on_device(run: Callable[[AnyJob], None]) -> Callable[[AnyJob], None]:
    """Wrap a stage so that it may use a GPU. With `device: auto`, what fails there is done on
    the CPU.
    """

    @wraps(run)
    def placed(job: AnyJob) -> None:
        """Run the job on a GPU if it may have one, and otherwise or after a failure on the CPU."""
        if _wants_gpu(job.device):
            trouble = _on_a_card(run, job)
            torch.cuda.empty_cache()
            if trouble is None:
                return
            if job.device == "cuda":
                raise GibbscertError(f"{trouble} Set device to auto or cpu.")
            notify(f"{trouble} Going on with the CPU.")
        with repeatable_arithmetic():
            run(replace(job, device="cpu"))

    return placed


@contextmanager
def _trying(what: str) -> Iterator[None]:
    """Blame the GPU for any error in the block, since the user's code has passed its checks on
    the CPU.
    """
    try:
        yield
    except (RuntimeError, TypeError) as error:
        raise DeviceError(f"{what} fails on the GPU ({first_line(error)}).") from None


def place(layout: Layout, x: Tensor) -> None:
    """Move a module to where its rows are, and try a user's module there."""
    if x.device.type == "cpu":
        return
    own = type(layout.module) is not Network
    if own:
        choose_gpu_kernels(layout.module)
    move(layout.module, x.device)
    if own:
        with _trying("The model"), torch.enable_grad():
            weights = layout.flatten().requires_grad_()
            torch.autograd.grad(layout.logits(weights, x[:8]).sum(), weights)


def placed_prior(prior: Prior, device: torch.device) -> Prior:
    """Return a copy of the prior on the device. A user's map is moved and tried there."""
    if device.type == "cpu" or not prior.structure or prior.structure.own is None:
        return prior.to(device)
    choose_gpu_kernels(prior.structure.own)
    prior = prior.to(device)
    assert prior.structure is not None
    move(prior.structure, device)
    with _trying("prior.map"):
        latent = prior.gaussian[1][None]
        prior.pull_back(prior.weights(latent), latent)
    return prior


def held(entry: Any) -> Any:
    """Return a record in the form in which it waits to be saved, with its values and type.

    A number or a vector on the CPU becomes NumPy scalars, which Python stores apart from the heap.
    A small tensor that stays can keep a large freed block from being reused, at every step.
    """
    if not isinstance(entry, Tensor) or not entry.is_cpu or entry.ndim > 1:
        return entry
    return list(entry.numpy()) if entry.ndim else entry.numpy()[()]


def stacked(entries: Sequence[Any]) -> np.ndarray:
    """Return a series of records as one array on the CPU, by a single copy if they are tensors."""
    if isinstance(entries[0], Tensor):
        return torch.stack(list(entries)).cpu().numpy()
    return np.stack(entries)
