"""Turn rows of text into a pretrained model's features."""

import json
import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.base.errors import listed
from gibbscert.data import texts
from gibbscert.nn.features.encoder_files import MODULES, transformer_in
from gibbscert.nn.features.encoder_loading import (
    BATCH,
    MODEL_OPTIONS,
    ONLY_DATA,
    encoder_half,
    loaded_model,
)

MOST_TOKENS = 256
# The modules of sentence-transformers that are described in full by JSON and safetensors files.
PLAIN_MODULES = ("Transformer", "Pooling", "Dense", "LayerNorm", "Normalize")
_NAMES_A_FILE = re.compile(rb'"(\w+_(?:path|file))"\s*:\s*"')


def _require_vocabulary(tokenizer: Any) -> None:
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("the files of its tokenizer are missing")


class _MeanOverTokens:
    """This encodes a text by pooling the model's last layer over its tokens.

    It returns their sum, which equals their mean once both are scaled to unit length.
    """

    def __init__(self, folder: Path, device: torch.device) -> None:
        """Load the model and its tokenizer, and find the most tokens that a text may have."""
        from transformers import AutoTokenizer

        self.model = loaded_model(folder, encoder_half(folder)).to(device)
        self.lock = threading.Lock()
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, **ONLY_DATA)
        _require_vocabulary(self.tokenizer)
        places = getattr(self.model.config, "max_position_embeddings", MOST_TOKENS)
        self.most = min(MOST_TOKENS, places, self.tokenizer.model_max_length)

    def _batch(self, tokens: Sequence[Sequence[int]]) -> Tensor:
        """Return for each list of token ids the sum of the last layer, without the padding."""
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
        """Return an embedding of each text, as [rows, features]. Long texts are truncated."""
        with self.lock:  # a tokenizer changes its own settings
            found = self.tokenizer(
                texts.as_texts(rows.cpu().numpy()), truncation=True, max_length=self.most
            )
        tokens = [each or [0] for each in found["input_ids"]]  # an empty text may have none
        order = torch.tensor(list(map(len, tokens))).argsort(stable=True)  # so that few are padded
        batches = ([tokens[k] for k in places] for places in order.split(BATCH[rows.device.type]))
        return torch.cat(list(map(self._batch, batches)))[order.argsort()]


def _sentence_transformer(folder: Path, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Return a sentence-transformers encoder, with its own pooling, prompt and greatest length."""
    from sentence_transformers import SentenceTransformer

    types = (module["type"] for module in json.loads((folder / MODULES).read_bytes()))
    if others := [name for name in types if name.rpartition(".")[2] not in PLAIN_MODULES]:
        raise ValueError(f"it needs the modules {listed(others)}")
    home = transformer_in(folder)
    for file in [*home.glob("sentence_*config.json"), *home.glob("adapter_config.json")]:
        if key := _NAMES_A_FILE.search(file.read_bytes()):
            raise ValueError(f"{key[1].decode()} in {file.name} names files that are not its own")
    lock = threading.Lock()

    class SharedByThreads(SentenceTransformer):
        def preprocess(self, *inputs: Any, **options: Any) -> Any:
            with lock:  # a tokenizer changes its own settings
                return super().preprocess(*inputs, **options)

    model = SharedByThreads(
        str(folder), device=str(device), model_kwargs=dict(MODEL_OPTIONS), **ONLY_DATA
    ).float()
    loaded_model(home, type(model.transformers_model))  # which tells of missing weights
    _require_vocabulary(model.tokenizer)
    model.tokenizer.padding_side = "right"  # or a text's places would depend on its batch

    def embed(rows: Tensor) -> Tensor:
        """Return an embedding of each text, as [rows, features]."""
        return model.encode(
            texts.as_texts(rows.cpu().numpy()),
            batch_size=BATCH[device.type],
            convert_to_tensor=True,
            show_progress_bar=False,
        )

    return embed


def text_encoder(folder: Path, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Load the pretrained model in `folder`, and return a function from texts to embeddings.

    A sentence-transformers model is refused if one text's embedding depends on its batch, since the
    bound needs independent rows.
    """
    make = _sentence_transformer if (folder / MODULES).exists() else _MeanOverTokens
    encoder = make(folder, device)
    rows = torch.tensor(texts.as_rows(["A try.", "A longer one. " * 4]), device=device)
    alone, beside = (functional.normalize(encoder(batch)[:1]) for batch in (rows[:1], rows))
    if make is _sentence_transformer and not torch.allclose(alone, beside, rtol=0, atol=1e-3):
        raise ValueError("a text's features depend on the other texts of its batch")
    return encoder
