"""The classes that pickles of format 4 name by a module that is gone, and where each is now."""

import pkgutil
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "delivery.mean_field.MeanFieldNetwork": "gibbscert.nn.delivery.mean_field.MeanFieldNetwork",
    "delivery.mean_field._Drawing": "gibbscert.nn.delivery.mean_field._Drawing",
    "delivery.network.CertifiedNetwork": "gibbscert.nn.delivery.network.CertifiedNetwork",
    "delivery.randomised.RandomChoice": "gibbscert.nn.delivery.network.RandomChoice",
    "delivery.randomised.RandomisedNetwork": "gibbscert.nn.delivery.network.RandomisedNetwork",
    "features.preprocessing.Preprocessing": "gibbscert.nn.features.preprocessing.Preprocessing",
    "guarantees.requirements.Requirement": "gibbscert.config.requirements.Requirement",
    "models.convolutions.Convolution": "gibbscert.nn.convolutions.Convolution",
    "models.networks.Network": "gibbscert.nn.networks.Network",
    "models.periodic.Periodic": "gibbscert.nn.networks.Periodic",
    "models.structure.OwnMap": "gibbscert.nn.structure.OwnMap",
    "usermodules.stored_prior.Own": "gibbscert.nn.usermodules.stored_prior.Own",
}
_MODULES = {f"gibbscert.{name.rsplit('.', levels)[0]}" for name in MOVED for levels in (1, 2)}


class MovedModules(MetaPathFinder, Loader):
    """Answers `pickle`'s import of a module that is gone with one that holds its moved classes."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        for old, new in MOVED.items():
            home, _, name = f"gibbscert.{old}".rpartition(".")
            if home == module.__name__:
                setattr(module, name, pkgutil.resolve_name(new))
