"""Load a `transformers` model with all its weights, and without running any code of its own."""

from pathlib import Path
from typing import Any

import torch

from gibbscert.base.errors import listed

BATCH = {"cpu": 16, "cuda": 128}
ONLY_DATA: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
MODEL_OPTIONS: dict[str, Any] = {
    "use_safetensors": True,
    "dtype": torch.float32,
    "attn_implementation": "eager",  # a config could name a kernel, which is code
}


def encoder_half(folder: Path) -> Any:
    """Return the class of the encoder alone, if the model also has a decoder, as T5 does."""
    import transformers

    config = transformers.AutoConfig.from_pretrained(folder, **ONLY_DATA)
    return getattr(
        transformers, f"{type(config).__name__.removesuffix('Config')}EncoderModel", None
    )


def loaded_model(folder: Path, architecture: Any = None) -> Any:
    """Return the frozen model, or raise an error if its files lack weights.

    `transformers` would draw the missing ones at random. A pooler's may be missing, since they are
    not used.
    """
    from transformers import AutoModel

    model, report = (architecture or AutoModel).from_pretrained(
        folder, output_loading_info=True, **MODEL_OPTIONS, **ONLY_DATA
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"its files lack the weights {listed(missing)}")
    return model.eval().requires_grad_(False)
