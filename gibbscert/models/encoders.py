"""Pretrained encoders of text and images, as a step of a preprocessing.

They run on the device that the rows are on.
"""

import json
import os
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.data import texts
from gibbscert.errors import GibbscertError, first_line, listed
from gibbscert.models.encoder_files import (
    ELSEWHERE,
    NO_EXTRA,
    encoder_digest,
    located,
    only_digested,
)

MOST_TOKENS = 256
CPU = torch.device("cpu")
BATCH = {"cpu": 16, "cuda": 128}
_ONLY_DATA: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
Step = Mapping[str, Any]


def _model(folder: Path, device: torch.device) -> Any:
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    model, report = transformers.AutoModel.from_pretrained(
        folder,
        use_safetensors=True,
        dtype=torch.float32,
        attn_implementation="eager",  # a config could name a kernel, which is code
        output_loading_info=True,
        **_ONLY_DATA,
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"its files lack the weights {listed(missing)}")
    return model.eval().requires_grad_(False).to(device)


class _TextEncoder:
    """The mean of the last layer over the tokens."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import AutoTokenizer

        self.model, self.lock = _model(folder, device), threading.Lock()
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, **_ONLY_DATA)
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise ValueError("the files of its tokenizer are missing")
        places = getattr(self.model.config, "max_position_embeddings", MOST_TOKENS)
        self.most = min(MOST_TOKENS, places, self.tokenizer.model_max_length)
        self(torch.tensor(texts.as_rows(["A first try."]), device=device))

    def _batch(self, tokens: Sequence[Sequence[int]]) -> Tensor:
        padded = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(each, dtype=torch.long) for each in tokens],
            batch_first=True,
            padding_value=self.tokenizer.pad_token_id or 0,
        )
        mask = torch.arange(padded.shape[1]) < torch.tensor(list(map(len, tokens)))[:, None]
        padded, mask = padded.to(self.model.device), mask.to(self.model.device)
        hidden: Tensor = self.model(padded, attention_mask=mask.long()).last_hidden_state
        return hidden.where(mask[..., None], 0).sum(1)

    def __call__(self, rows: Tensor) -> Tensor:
        with self.lock:  # a tokenizer changes its own settings
            found = self.tokenizer(
                texts.as_texts(rows.cpu().numpy()), truncation=True, max_length=self.most
            )
        tokens = [each or [0] for each in found["input_ids"]]  # an empty text may have none
        order = torch.tensor(list(map(len, tokens))).argsort(stable=True)  # so that few are padded
        batches = ([tokens[k] for k in places] for places in order.split(BATCH[rows.device.type]))
        return torch.cat(list(map(self._batch, batches)))[order.argsort()]


class _ImageEncoder:
    """A transformer's first token, or the mean of a convolutional network's last map."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.model = _model(folder, device)
        usage = json.loads((folder / "preprocessor_config.json").read_bytes())
        size = usage.get("crop_size") or usage["size"]
        self.side = size if isinstance(size, int) else min(filter(None, size.values()))
        self.mean, self.sd = (
            torch.tensor(usage[key], device=device).view(-1, 1, 1)
            for key in ("image_mean", "image_std")
        )
        self(torch.zeros(1, 3, self.side, self.side, device=device))

    def _batch(self, images: Tensor) -> Tensor:
        images = images.float().reshape(len(images), -1, *images.shape[-2:])
        images = functional.interpolate(images, self.side, mode="bilinear", antialias=True)
        hidden: Tensor = self.model(pixel_values=(images - self.mean) / self.sd).last_hidden_state
        return hidden.mean((2, 3)) if hidden.ndim == 4 else hidden[:, 0]

    def __call__(self, images: Tensor) -> Tensor:
        if images.ndim != 3 and (images.ndim != 4 or images.shape[1] not in (1, 3)):
            raise GibbscertError(
                f"An encoder takes text, or images that are grey or RGB, but rows have shape "
                f"{list(images.shape[1:])}. Name a column of text with --text or data.text."
            )
        return torch.cat(list(map(self._batch, images.split(BATCH[images.device.type]))))


@lru_cache(maxsize=2)
def _encoder(
    folder: Path, digest: str, reads: str, device: torch.device
) -> _TextEncoder | _ImageEncoder:
    """`digest` tells apart what a folder has held at different times."""
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad(), only_digested(folder) as own:
            return (_TextEncoder if reads == "text" else _ImageEncoder)(own, device)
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
    """It pins the encoder that `name` stands for now. `reads` is text or images."""
    folder, commit = located(name, revision)
    pinned = {"name": name if commit else str(folder), "revision": commit}
    return {"kind": "encoder", "reads": reads, **pinned, "sha256": encoder_digest(folder)}


_folder = lru_cache(maxsize=8)(located)  # asking the Hub takes time


def encoder_of(step: Step, device: torch.device = CPU) -> _TextEncoder | _ImageEncoder:
    folder, _ = _folder(os.environ.get(ELSEWHERE) or step["name"], step["revision"])
    if (digest := encoder_digest(folder)) != step["sha256"]:
        raise GibbscertError(
            f"The encoder in {folder} is not the one that was certified: its digest is "
            f"{digest[:12]}, not {step['sha256'][:12]}. Name the right one in {ELSEWHERE}."
        )
    return _encoder(folder, digest, step["reads"], device)


@torch.no_grad()
def encoded(rows: Tensor, step: Step) -> Tensor:
    """At unit length."""
    device = rows.device if rows.is_cuda else CPU
    encoder = encoder_of(step, device)
    if not len(rows):
        return encoded(rows.new_zeros(1, *rows.shape[1:]), step)[:0]
    features = encoder(rows.to(device)).to(rows)
    return functional.normalize(features)


def has_encoder(meta: Mapping[str, Any]) -> bool:
    """It is then the last step."""
    return any(step["kind"] == "encoder" for step in meta["preprocessing"])
