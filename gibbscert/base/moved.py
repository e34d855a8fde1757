"""Keep pickles loadable across releases: version a new one, and find the classes that an old one
names.

A new pickle of an estimator or a result names `gibbscert`'s public classes alone, and holds the
rest as dictionaries and arrays. A network that is pickled alone names its layers' classes, as any
torch module does. So inner classes may move, unless they are in `MOVED`.
"""

import pkgutil
from collections.abc import Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from gibbscert.base.errors import GibbscertError

PICKLE_FORMAT = 5  # raise it when an earlier release could not read the state
_KEY = "pickle_format"

# Every class that a format 4 pickle of an estimator, a result or a network can name. One that has
# not moved is listed too, so that a test fails when it does.
MOVED = {
    "api.audit_result.Audit": "gibbscert.api.result.Certification",
    "api.audit_result.ClassBound": "gibbscert.api.result.ClassBound",
    "api.estimator.CertifiedClassifier": "gibbscert.api.estimator.CertifiedClassifier",
    "api.estimator.CertifiedRegressor": "gibbscert.api.estimator.CertifiedRegressor",
    "api.result.AnnealedPath": "gibbscert.api.result.AnnealedPath",
    "api.result.Certification": "gibbscert.api.result.Certification",
    "api.result.Folder": "gibbscert.api.result.Folder",
    "data.dataset.Subgroups": "gibbscert.data.dataset.Subgroups",
    "delivery.mean_field.MeanFieldNetwork": "gibbscert.nn.delivery.mean_field.MeanFieldNetwork",
    "delivery.mean_field._Drawing": "gibbscert.nn.delivery.mean_field._Drawing",
    "delivery.network.CertifiedNetwork": "gibbscert.nn.delivery.network.CertifiedNetwork",
    "delivery.randomised.RandomChoice": "gibbscert.nn.delivery.network.RandomChoice",
    "delivery.randomised.RandomisedNetwork": "gibbscert.nn.delivery.network.RandomisedNetwork",
    "features.preprocessing.Preprocessing": "gibbscert.nn.features.preprocessing.Preprocessing",
    "guarantees.requirements.Requirement": "gibbscert.config.requirements.Requirement",
    "guarantees.sample.Sample": "gibbscert.auditing.sample.Sample",
    "losses.outputs.Outputs": "gibbscert.measures.outputs.Outputs",
    "models.convolutions.Convolution": "gibbscert.nn.convolutions.Convolution",
    "models.layout.Layout": "gibbscert.nn.layout.Layout",
    "models.networks.Network": "gibbscert.nn.networks.Network",
    "models.periodic.Periodic": "gibbscert.nn.networks.Periodic",
    "models.positions.Grid": "gibbscert.nn.positions.Grid",
    "models.prior.Prior": "gibbscert.nn.prior.Prior",
    "models.structure.Options": "gibbscert.nn.structure.Options",
    "models.structure.Part": "gibbscert.nn.structure.Part",
    "models.structure.Structure": "gibbscert.nn.structure.Structure",
    "usermodules.stored_prior.Own": "gibbscert.nn.usermodules.stored_prior.Own",
    # Those that a format 5 pickle of a network alone can name.
    "nn.convolutions.Convolution": "gibbscert.nn.convolutions.Convolution",
    "nn.delivery.mean_field.MeanFieldNetwork": "gibbscert.nn.delivery.mean_field.MeanFieldNetwork",
    "nn.delivery.mean_field._Drawing": "gibbscert.nn.delivery.mean_field._Drawing",
    "nn.delivery.network.CertifiedNetwork": "gibbscert.nn.delivery.network.CertifiedNetwork",
    "nn.delivery.network.RandomChoice": "gibbscert.nn.delivery.network.RandomChoice",
    "nn.delivery.network.RandomisedNetwork": "gibbscert.nn.delivery.network.RandomisedNetwork",
    "nn.features.preprocessing.Preprocessing": "gibbscert.nn.features.preprocessing.Preprocessing",
    "nn.layout.Layout": "gibbscert.nn.layout.Layout",
    "nn.networks.Network": "gibbscert.nn.networks.Network",
    "nn.networks.Periodic": "gibbscert.nn.networks.Periodic",
    "nn.positions.Grid": "gibbscert.nn.positions.Grid",
    "nn.prior.Prior": "gibbscert.nn.prior.Prior",
    "nn.structure.Options": "gibbscert.nn.structure.Options",
    "nn.structure.Part": "gibbscert.nn.structure.Part",
    "nn.structure.Structure": "gibbscert.nn.structure.Structure",
}
_MODULES = {f"gibbscert.{name.rsplit('.', levels)[0]}" for name in MOVED for levels in (1, 2)}


def with_format(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return an object's state, for a pickle, with the format's version."""
    return {_KEY: PICKLE_FORMAT, **state}


def without_format(state: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    """Return the format of a pickle's state and the rest of it, or refuse a newer format."""
    rest = dict(state)
    if (version := rest.pop(_KEY, 4)) > PICKLE_FORMAT:
        raise GibbscertError(
            f"This pickle has format {version}, and this release of gibbscert reads up to "
            f"{PICKLE_FORMAT}. Upgrade gibbscert to load it."
        )
    return version, rest


class MovedModules(MetaPathFinder, Loader):
    """An import hook for `pickle`. It answers the import of a module that is gone with a module
    that holds its moved classes."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        for old, new in MOVED.items():
            home, _, name = f"gibbscert.{old}".rpartition(".")
            if home == module.__name__:
                setattr(module, name, pkgutil.resolve_name(new))
