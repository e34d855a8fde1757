"""Turn images, with pixels from 0 to 1, into a pretrained model's features.

An image is resized whole and never cropped, so that no part of a certified row goes unseen.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.features.encoder_loading import BATCH, ONLY_DATA, loaded_model


class _Usage(NamedTuple):
    size: tuple[int, int]
    recoloured: Callable[[Tensor], Tensor]
    pooled: Callable[[Tensor], Tensor]  # from the model's pixel values to its features


def _first_token_or_mean(hidden: Tensor) -> Tensor:
    return hidden.mean((2, 3)) if hidden.ndim == 4 else hidden[:, 0]


def _pooled(model: Any, pixels: Tensor) -> Tensor:
    """Return one vector for each image: the model's projection, class token or mean over places."""
    if hasattr(model, "get_image_features"):  # a model of both images and text
        projected: Tensor = model.get_image_features(pixel_values=pixels).pooler_output
        return projected
    hidden: Tensor = model(pixel_values=pixels).last_hidden_state
    names = (name for name, _ in model.named_parameters())
    has_class_token = any(name.endswith(("cls_token", "class_embedding")) for name in names)
    return _first_token_or_mean(hidden) if has_class_token or hidden.ndim == 4 else hidden.mean(1)


def _own_usage(folder: Path, model: Any) -> _Usage:
    """Return the size, colour transform and pooling that the model expects.

    Its processor is shown squares of one colour. What it does to them is then done to whole
    batches, on the model's device.
    """
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **ONLY_DATA)
    channels = getattr(model.config, "num_channels", 3)

    def processed(colour: Tensor, **options: bool) -> Tensor:
        square = np.tile((255 * colour).round().byte().numpy(), (224, 224, 1))
        found = processor(square, return_tensors="pt", input_data_format="channels_last", **options)
        pixels: Tensor = found["pixel_values"][0].float()
        return pixels

    def colour_of(colour: Tensor) -> Tensor:
        pixels = processed(colour)
        return pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2]

    grey = torch.full([channels], 0.4)
    black = colour_of(0 * grey)
    mixing = torch.stack([colour_of(primary) - black for primary in torch.eye(channels)])
    if not torch.allclose(colour_of(grey), grey @ mixing + black, rtol=1e-4, atol=1e-4):
        raise ValueError("its processor does more to colours than to scale and shift them")
    shapes = (processed(grey).shape[1:], processed(grey, do_center_crop=False).shape[1:])
    height, width = map(min, zip(*shapes, strict=True))
    mixing, black = mixing.to(model.device), black.to(model.device).view(-1, 1, 1)

    def recoloured(images: Tensor) -> Tensor:
        return torch.einsum("bchw,cd->bdhw", images.expand(-1, channels, -1, -1), mixing) + black

    return _Usage((height, width), recoloured, lambda pixels: _pooled(model, pixels))


def _usage_up_to_format_3(folder: Path, model: Any) -> _Usage:
    """Return the size, colour transform and pooling with which formats 1 to 3 were certified."""
    stated = json.loads((folder / "preprocessor_config.json").read_bytes())
    size = stated.get("crop_size") or stated["size"]
    side = size if isinstance(size, int) else min(filter(None, size.values()))
    mean, sd = (
        torch.tensor(stated[key], device=model.device).view(-1, 1, 1)
        for key in ("image_mean", "image_std")
    )
    return _Usage(
        (side, side),
        lambda images: (images - mean) / sd,
        lambda pixels: _first_token_or_mean(model(pixel_values=pixels).last_hidden_state),
    )


def image_encoder(
    folder: Path, device: torch.device, *, own_settings: bool
) -> Callable[[Tensor], Tensor]:
    """Load the pretrained model in `folder`, and return a function from images to embeddings.

    With `own_settings` the model's own processor decides the size and the colours. Without it they
    are as in results of formats 1 to 3.
    """
    model = loaded_model(folder).to(device)
    usage = (_own_usage if own_settings else _usage_up_to_format_3)(folder, model)

    def embed_batch(images: Tensor) -> Tensor:
        """Return the embeddings of one batch, after resizing it and normalising its colours."""
        images = images.float().reshape(len(images), -1, *images.shape[-2:])
        images = functional.interpolate(images, usage.size, mode="bilinear", antialias=True)
        return usage.pooled(usage.recoloured(images))

    def embed(images: Tensor) -> Tensor:
        """Return the pretrained model's embedding of each image, as [images, features].

        Every row that was not declared to be text arrives here. So a row that is no image is most
        likely text, and the error says how to declare it.
        """
        if images.ndim != 3 and (images.ndim != 4 or images.shape[1] not in (1, 3)):
            raise GibbscertError(
                f"An encoder takes text, or images that are grey or RGB, but rows have shape "
                f"{list(images.shape[1:])}. Name a column of text with --text or data.text."
            )
        return torch.cat(list(map(embed_batch, images.split(BATCH[device.type]))))

    embed(torch.zeros(1, *usage.size, device=device))  # an unsuitable model fails at once
    return embed
