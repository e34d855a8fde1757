"""Apply all the steps from raw rows to a network's inputs, pretrained encoders included.

An encoder of text or images runs on the device that the rows are on.
"""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.nn.features.encoder_files import (
    ELSEWHERE,
    NO_EXTRA,
    encoder_digest,
    located,
    only_digested,
)
from gibbscert.nn.features.image_encoders import image_encoder
from gibbscert.nn.features.orientations import orientations
from gibbscert.nn.features.scaling import STEPS, Scaling
from gibbscert.nn.features.steps import Step
from gibbscert.nn.features.text_encoders import text_encoder

CPU = torch.device("cpu")
Encoder = Callable[[Tensor], Tensor]


@lru_cache(maxsize=2)
def _encoder(
    folder: Path, digest: str, reads: str, device: torch.device, own_settings: bool
) -> Encoder:
    """Load and cache an encoder. `digest` tells apart what a folder has held at different times."""
    try:
        import transformers

        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        with (
            torch.random.fork_rng(devices=[]),
            torch.no_grad(),
            only_digested(folder, own_settings=own_settings) as links,
        ):
            if reads == "text":
                return text_encoder(links, device)
            return image_encoder(links, device, own_settings=own_settings)
    except torch.OutOfMemoryError:
        raise
    except ModuleNotFoundError as error:
        raise GibbscertError(f"{NO_EXTRA} ({error})") from None
    except Exception as error:  # transformers has no common type of error
        raise GibbscertError(
            f"The model in {folder} cannot serve as an encoder of {reads} ({first_line(error)}). "
            "Use one that transformers loads without code of its own."
        ) from None


def step_for(name: str, revision: str | None, reads: str) -> dict[str, Any]:
    """Return the preprocessing step that pins the encoder that `name` now stands for.

    `reads` is "text" or "images".
    """
    folder, commit = located(name, revision)
    pinned = {"name": name if commit else str(folder), "revision": commit}
    pinned["sha256"] = encoder_digest(folder)
    return {"kind": "encoder", "reads": reads, **pinned, "own_settings": True}


_folder = lru_cache(maxsize=8)(located)  # asking the Hub takes time


def encoder_of(step: Step, device: torch.device = CPU) -> Encoder:
    """Return the encoder that a step pins, or raise an error if its digest has changed.

    Up to format 3 a step has no `own_settings`: every encoder was used in one way.
    """
    own_settings = step.get("own_settings", False)
    folder, _ = _folder(os.environ.get(ELSEWHERE) or step["name"], step["revision"], own_settings)
    if (digest := encoder_digest(folder, own_settings=own_settings)) != step["sha256"]:
        raise GibbscertError(
            f"The encoder in {folder} is not the one that was certified: its digest is "
            f"{digest[:12]}, not {step['sha256'][:12]}. Name the right one in {ELSEWHERE}."
        )
    return _encoder(folder, digest, step["reads"], device, own_settings)


@torch.no_grad()
def encoded(rows: Tensor, step: Step) -> Tensor:
    """Return the encoder's features of the rows, scaled to unit length."""
    device = rows.device if rows.is_cuda else CPU
    encoder = encoder_of(step, device)
    if not len(rows):
        return encoded(rows.new_zeros(1, *rows.shape[1:]), step)[:0]
    features = encoder(rows.to(device)).to(rows)
    return functional.normalize(features)


def has_encoder(meta: Mapping[str, Any]) -> bool:
    """Return whether the preprocessing has a pretrained encoder, which is then its last step."""
    return any(step["kind"] == "encoder" for step in meta["preprocessing"])


class Preprocessing(Scaling):
    """This is `Scaling` with the costly steps too: feature maps and encoders.

    features.h5 holds their results, so the samplers' code does not depend on this class.
    """

    known = STEPS | {"orientations": orientations, "encoder": encoded}
