"""Risk certificates for neural networks. The public surface is what `__all__` lists."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gibbscert.base.errors import GibbscertError
from gibbscert.base.moved import MovedModules

if TYPE_CHECKING:
    from gibbscert import bounds
    from gibbscert.api.auditing import audit
    from gibbscert.api.certification import certify
    from gibbscert.api.estimator import CertifiedClassifier, CertifiedRegressor
    from gibbscert.api.inference_data import open_chains
    from gibbscert.api.monitoring import monitor
    from gibbscert.api.result import Certification
    from gibbscert.auditing.sizing import size
    from gibbscert.nn.delivery.loading import load

__version__ = "0.1.0"
__all__ = [
    "Certification",
    "CertifiedClassifier",
    "CertifiedRegressor",
    "GibbscertError",
    "audit",
    "bounds",
    "certify",
    "load",
    "monitor",
    "open_chains",
    "size",
]
_HOMES = {
    "Certification": "api.result",
    "CertifiedClassifier": "api.estimator",
    "CertifiedRegressor": "api.estimator",
    "audit": "api.auditing",
    "certify": "api.certification",
    "load": "nn.delivery.loading",
    "monitor": "api.monitoring",
    "open_chains": "api.inference_data",
    "size": "auditing.sizing",
}
sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    """Import on first use, so that parsing the Snakefile does not load torch."""
    if name == "bounds":
        return import_module("gibbscert.bounds")
    if name not in _HOMES:
        raise AttributeError(f"module 'gibbscert' has no attribute {name!r}")
    return getattr(import_module(f"gibbscert.{_HOMES[name]}"), name)
