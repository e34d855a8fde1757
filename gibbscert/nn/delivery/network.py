"""Present a certified network, or a random choice among several, as a plain torch module."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.moved import with_format, without_format
from gibbscert.data import scales
from gibbscert.data.readers.cells import Reading
from gibbscert.data.readers.tensors import as_array
from gibbscert.measures.decisions import Rule
from gibbscert.measures.outputs import WITH_ENDS
from gibbscert.nn.delivery import new_rows, rules
from gibbscert.nn.features.preprocessing import Preprocessing
from gibbscert.nn.features.scaling import being_traced
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import GIVEN, Network, build_network
from gibbscert.nn.scores import logits_of
from gibbscert.nn.usermodules.signature import restored_layout
from gibbscert.sampling.precision import torch_defaults


class CertifiedNetwork(nn.Module):
    """This torch module maps raw rows to logits, whose largest is the certified rule's answer.

    For a regression it maps raw rows to numbers. `load` returns it, and you need not build one. It
    can be pickled alone, as with `torch.save`.

    Attributes
    ----------
    classes : list of str
        The name of each logit. A rule that abstains adds one, which is last.
    rule : dict
        The certified decision rule, such as a threshold. It is empty if there is none.
    network : torch.nn.Module
        The network without its preprocessing and its rule.
    preprocessing : torch.nn.Module
        The steps that turn raw rows into that network's inputs.
    description : dict
        What was stored about the rows, the architecture and the rule.

    Examples
    --------
    The examples of the methods continue this one.

    >>> import numpy as np, torch, gibbscert
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = (x[:, 0] > 0).astype(int)
    >>> model = torch.nn.Linear(2, 2)
    >>> quick = {"holdout": {"steps": 100, "penalty": 0.1}}
    >>> _ = gibbscert.certify(model, x, y, measure="error", out="run", **quick)
    >>> network = gibbscert.load("run", model)
    >>> network.classes
    ['0', '1']
    """

    signature: Mapping[str, np.ndarray] = {}  # a user's module's stored logits on probe rows

    def __init__(
        self, network: nn.Module, preprocessing: Preprocessing, meta: dict[str, Any]
    ) -> None:
        """Wrap a network with its preprocessing. `meta` has the classes and the decision rule."""
        super().__init__()
        self.preprocessing, self.network = preprocessing, network
        self.rule: Rule = meta.get("rule", {})
        self.classes: list[str] = rules.answers(meta["classes"], self.rule)
        self.description = meta

    def __getstate__(self) -> dict[str, Any]:
        return with_format(super().__getstate__())

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        super().__setstate__(without_format(pickled)[1])

    def encode(self, table: Any, **reading: Any) -> Tensor:
        """Return a table, texts or pictures as the tensor of raw rows that the network takes.

        Parameters
        ----------
        table : data frame, path, array_like or list
            The rows, or a file like the one that was certified.
        **reading
            `decimal`, `encoding`, `sheet` or `header`, which say how to read a file, as for
            `monitor`.

        Returns
        -------
        torch.Tensor

        Examples
        --------
        >>> network.encode(x[:5]).shape
        torch.Size([5, 2])
        """
        if (rows := new_rows.from_objects(table, self.description)) is not None:
            return torch.from_numpy(rows)
        source = as_array(table, "The rows") if isinstance(table, Tensor | list) else table
        encoded = new_rows.encode(source, self.description, Reading(**reading))
        for warning in encoded.warnings:
            warnings.warn(warning, stacklevel=2)
        return torch.tensor(encoded.x)

    def _rows(self, raw: Any) -> Tensor:
        """Return any accepted kind of input as a tensor of raw rows, and warn of an odd scale."""
        if isinstance(raw, str) and new_rows.takes_text(self.description):
            raw = [raw]
        if not isinstance(raw, Tensor):
            made = new_rows.from_objects(raw, self.description)
            raw = raw if made is None else made
        if not isinstance(raw, Tensor | np.ndarray | list | tuple):
            return self.encode(raw)
        rows = raw if isinstance(raw, Tensor) else torch.tensor(as_array(raw, "The rows").copy())
        # Tracing has no values to look at, and looking would make a GPU wait.
        if not being_traced() and rows.device.type == "cpu" and rows.ndim > 1:
            for warning in scales.of_arrays(as_array(rows[:100], "The rows"), self.description):
                warnings.warn(warning, stacklevel=5)
        return rows

    def logits(self, raw: Any) -> Tensor:
        """Return the network's own logits, before any threshold or other rule is applied.

        Parameters
        ----------
        raw : tensor, array_like, data frame or list
            The rows, unscaled: MNIST's pixels run from 0 to 255. Texts and pictures come as a list.

        Returns
        -------
        torch.Tensor

        Examples
        --------
        >>> network.logits(x[:5]).shape
        torch.Size([5, 2])
        """
        x, like = self.preprocessing(self._rows(raw)), next(self.network.parameters())
        x = x.to(like) if x.is_floating_point() else x.to(like.device)
        if not being_traced() and not len(x):
            numbers = WITH_ENDS if self.description["model"].get("ends") else 2
            return like.new_zeros(0, len(self.description["classes"]) or numbers)
        return logits_of(self.network(x), x)

    def outputs(self, raw: Any) -> dict[str, Tensor]:
        """Return all outputs of the certified rule, by name.

        Parameters
        ----------
        raw : tensor, array_like, data frame or list
            The rows, unscaled: MNIST's pixels run from 0 to 255. Texts and pictures come as a list.

        Returns
        -------
        dict of torch.Tensor
            A classifier has `logits` and, with a coverage, `set`. A regression has `value` and,
            with a coverage, its interval's ends `low` and `high`.

        Examples
        --------
        >>> list(network.outputs(x[:5]))
        ['logits']
        """
        return rules.applied(self.logits(raw), self.rule, self.description.get("target"))

    def forward(self, raw: Any) -> Tensor:
        """Return the logits under the certified rule, or a regression's numbers.

        Parameters
        ----------
        raw : tensor, array_like, data frame or list
            The rows, unscaled: MNIST's pixels run from 0 to 255. Texts and pictures come as a list.

        Returns
        -------
        torch.Tensor

        Examples
        --------
        >>> network(torch.tensor([[2.0, 0.0], [-2.0, 0.0]])).argmax(1).tolist()
        [1, 0]
        """
        return next(iter(self.outputs(raw).values()))


def without_first_steps(stored: hdf5.Artifact, steps: int, rows: np.ndarray) -> hdf5.Artifact:
    """Return the stored network for `rows` that have had its first `steps` of preprocessing."""
    rest = {"raw_shape": rows.shape[1:], "preprocessing": stored.meta["preprocessing"][steps:]}
    return hdf5.Artifact(stored.arrays, {**stored.meta, **rest, "row_sizes": None})


def require_architecture(meta: dict[str, Any], model: nn.Module | None) -> None:
    """Raise an error if the network was a user's Python object, and no `model` is passed for it."""
    if model is None and meta["model"]["factory"] == GIVEN:
        raise GibbscertError(
            "This network's architecture was given as a Python object, and only its weights are "
            "stored. Pass a module of the same architecture: load(folder, model=...)."
        )


@torch_defaults()
def assemble(stored: hdf5.Artifact, model: nn.Module | None) -> CertifiedNetwork:
    """Return the network that a network.h5 file holds, with its preprocessing, ready to predict.

    The architecture is that of `model`, which is copied and never changed. If `model` is None, it
    is built from the stored config. For a user's module the file also holds a "signature": the
    logits that it gave on a few probe rows. An architecture that gives other logits there is
    refused.
    """
    meta, weights = stored.meta, torch.from_numpy(stored["weights"])
    preprocessing = Preprocessing(meta["raw_shape"], meta["preprocessing"])
    require_architecture(meta, model)
    if model is None:
        shape = preprocessing(torch.zeros(1, *meta["raw_shape"])).shape[1:]
        model = build_network(meta["model"], shape, len(meta["classes"]))
    layout = restored_layout(
        model, len(weights), stored.group("buffers"), stored.group("signature")
    )
    layout.set_weights(weights)
    network = CertifiedNetwork(layout.module, preprocessing, meta).eval()
    network.signature = stored.group("signature")
    return network


def as_stored(network: CertifiedNetwork) -> hdf5.Artifact:
    """Return what `assemble` made the network from, unless it was changed since."""
    module = network.network
    tensors = {f"buffers/{name}": buffer for name, buffer in module.named_buffers()}
    tensors["weights"] = torch.cat([parameter.flatten() for parameter in module.parameters()])
    arrays = {name: as_array(tensor, name) for name, tensor in tensors.items()}
    arrays |= {f"signature/{name}": array for name, array in network.signature.items()}
    return hdf5.Artifact(arrays, network.description)


def as_state(network: CertifiedNetwork) -> dict[str, Any]:
    """Return the network without any class of gibbscert's, for a pickle. A user's module is kept as
    it is, and a built-in one as its weights."""
    state: dict[str, Any] = {"meta": network.description, "signature": dict(network.signature)}
    module = network.network
    if network.description["model"]["factory"] or not isinstance(module, Network):
        return {**state, "module": module}
    return {**state, "input_shape": tuple(module.image_shape), "weights": Layout(module).flatten()}


@torch_defaults()
def from_state(state: Mapping[str, Any]) -> CertifiedNetwork:
    """Return the network of `as_state`. Unlike `assemble` it runs nothing, so needs no encoder."""
    meta, module = state["meta"], state.get("module")
    if module is None:
        module = build_network(meta["model"], state["input_shape"], len(meta["classes"]))
        Layout(module.to(state["weights"])).set_weights(state["weights"])
    preprocessing = Preprocessing(meta["raw_shape"], meta["preprocessing"])
    network = CertifiedNetwork(module, preprocessing, meta).eval()
    network.signature = state["signature"]
    return network


@torch.no_grad()
def in_blocks(network: CertifiedNetwork, rows: Tensor | np.ndarray) -> Tensor:
    """Return the logits of many rows, without the warnings about their scale."""
    blocks = (rows if isinstance(rows, Tensor) else torch.tensor(rows)).split(2000)
    with warnings.catch_warnings(action="ignore"):
        return torch.cat([network.logits(block) for block in blocks])


class RandomChoice(nn.ModuleList):
    """This module picks one of its networks for each row anew, by torch's generator.

    Averaging the logits or voting would be another predictor, which the certificate is not about.
    """

    def forward(self, x: Tensor) -> Tensor:
        chosen = torch.randint(len(self), (len(x),), device=x.device)
        logits = torch.stack([logits_of(network(x.clone()), x) for network in self])
        return logits[chosen, torch.arange(len(x), device=x.device)]


class RandomisedNetwork(CertifiedNetwork):
    """This module answers each row by a random one of the networks that the Gibbs method kept.

    It picks anew for each row at each call, by torch's generator. The bound covers no single
    network, and no vote among them.

    Examples
    --------
    These chains are far too short for a certificate.

    >>> import numpy as np, torch, gibbscert
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = (x[:, 0] > 0).astype(int)
    >>> model = torch.nn.Linear(2, 2)
    >>> quick = {"prior": {"variance": 1}, "anneal": {"steps": 12, "pilot_steps": 8}}
    >>> quick |= {"betas": [1], "hmc": {"chains": 2, "warmup": 12, "draws": 20, "steps": 3}}
    >>> quick |= {"free_energy": {"steps": 12, "pilot_steps": 8}}
    >>> _ = gibbscert.certify(model, x, y, methods=["gibbs"], out="run", **quick)
    >>> network = gibbscert.load("run", model, method="gibbs")
    >>> network(x[:5]).shape
    torch.Size([5, 2])
    """

    def __init__(self, networks: Sequence[CertifiedNetwork]) -> None:
        choice, first = RandomChoice([each.network for each in networks]), networks[0]
        super().__init__(choice, first.preprocessing, first.description)

    @property
    def networks(self) -> list[CertifiedNetwork]:
        """Return the networks that it picks from.

        Returns
        -------
        list of CertifiedNetwork

        Examples
        --------
        >>> len(network.networks)
        2
        """
        shared = self.preprocessing, self.description
        return [CertifiedNetwork(each, *shared).eval() for each in self.network.children()]


def assemble_randomised(stored: hdf5.Artifact, model: nn.Module | None) -> RandomisedNetwork:
    """Return the random choice among the networks whose weights are the rows in `stored`."""
    each = (hdf5.Artifact({**stored.arrays, "weights": w}, stored.meta) for w in stored["weights"])
    return RandomisedNetwork([assemble(one, model) for one in each]).eval()
