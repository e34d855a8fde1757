"""An encoder is used as its makers describe it, and a stored result keeps its features."""

import json

import pytest
import torch
import transformers
from torch.nn.functional import normalize

from gibbscert.base.errors import GibbscertError
from gibbscert.data import texts
from gibbscert.nn.features import preprocessing as encoders
from gibbscert.nn.features.encoder_files import encoder_digest
from tests.nn.features.test_encoders import SIZES, image_encoder, text_encoder

SENTENCE = "win cash now see you at home"
IMAGES = torch.rand(3, 3, 16, 16, generator=torch.Generator().manual_seed(0))
MEAN = {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": True}
FIRST = {**MEAN, "pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True}


def sentence_transformer(folder, files, last="Pooling"):
    (text_encoder(folder) / "1_Pooling").mkdir()
    modules = [
        {"idx": k, "name": str(k), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for k, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", last)])
    ]
    for name, content in {"modules.json": modules, "1_Pooling/config.json": MEAN, **files}.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def tokens_of(folder, sentence):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    return model(**tokenizer(sentence, return_tensors="pt")).last_hidden_state


def features(step):
    rows = torch.tensor(texts.as_rows([SENTENCE])) if step["reads"] == "text" else IMAGES
    return encoders.encoded(rows.double(), step).float()


def as_in_format_3(folder, reads):
    pinned = {"name": str(folder), "revision": None}
    return {"reads": reads, **pinned, "sha256": encoder_digest(folder, own_settings=False)}


PROMPT = {"prompts": {"own": "free "}, "default_prompt_name": "own"}


@pytest.mark.parametrize(
    ("files", "seen", "pooled"),
    [
        ({}, SENTENCE, slice(None)),
        ({"1_Pooling/config.json": FIRST}, SENTENCE, slice(1)),
        ({"config_sentence_transformers.json": PROMPT}, f"free {SENTENCE}", slice(None)),
        ({"sentence_bert_config.json": {"max_seq_length": 4}}, "win cash", slice(None)),
    ],
)
def test_a_text_encoders_pooling_prompt_and_length(tmp_path, files, seen, pooled):
    folder = sentence_transformer(tmp_path, files)
    expected = normalize(tokens_of(folder, seen)[:, pooled].mean(1))
    torch.testing.assert_close(features(encoders.step_for(str(folder), None, "text")), expected)
    plain = normalize(tokens_of(folder, SENTENCE).mean(1))
    torch.testing.assert_close(features(as_in_format_3(folder, "text")), plain)


def test_the_digest_covers_the_pooling(tmp_path):
    step = encoders.step_for(str(sentence_transformer(tmp_path, {})), None, "text")
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(FIRST))
    with pytest.raises(GibbscertError, match="not the one that was certified"):
        features(step)


@pytest.mark.parametrize(("last", "cause"), [("Router", "Router"), ("Pooling", "lack the weights")])
def test_other_modules_and_missing_weights_are_refused(tmp_path, last, cause):
    config = sentence_transformer(tmp_path, {}, last) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 2}))
    with pytest.raises(GibbscertError, match=cause):
        features(encoders.step_for(str(tmp_path), None, "text"))


def test_a_tokenizer_from_elsewhere_is_refused(tmp_path):
    elsewhere = {"tokenizer_name_or_path": str(text_encoder(tmp_path / "other"))}
    folder = sentence_transformer(tmp_path / "own", {"sentence_bert_config.json": elsewhere})
    with pytest.raises(GibbscertError, match="tokenizer_name_or_path"):
        features(encoders.step_for(str(folder), None, "text"))


def test_a_text_has_the_same_features_in_any_batch(tmp_path):
    folder = sentence_transformer(tmp_path, {"tokenizer_config.json": {"padding_side": "left"}})
    step = encoders.step_for(str(folder), None, "text")
    both = encoders.encoded(torch.tensor(texts.as_rows([SENTENCE, SENTENCE * 3])).double(), step)
    torch.testing.assert_close(both[:1].float(), features(step))


def saved(folder, model, **usage):
    model.eval().save_pretrained(folder)
    usual = {
        "size": {"height": 16, "width": 16},
        "image_mean": [0.1, 0.2, 0.3],
        "image_std": [2] * 3,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(usual | usage))
    return encoders.step_for(str(folder), None, "images")


NORMALISED = (IMAGES - torch.tensor([0.1, 0.2, 0.3]).view(3, 1, 1)) / 2


@pytest.mark.parametrize(
    ("usage", "pixels"),
    [
        ({}, NORMALISED),
        ({"do_normalize": False}, IMAGES),
        ({"do_normalize": False, "do_rescale": False}, 255 * IMAGES),
        ({"do_center_crop": False, "crop_size": 8}, NORMALISED),
    ],
)
def test_an_image_encoders_colours_and_size(tmp_path, usage, pixels):
    config = transformers.ViTConfig(image_size=16, patch_size=4, intermediate_size=16, **SIZES)
    step = saved(tmp_path, model := transformers.ViTModel(config), **usage)
    expected = normalize(model(pixels).last_hidden_state[:, 0])
    torch.testing.assert_close(features(step), expected, atol=1e-4, rtol=0)


def test_a_model_without_a_class_token_pools_all_patches(tmp_path):
    sizes = {"embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 2}
    model = transformers.SwinModel(transformers.SwinConfig(image_size=16, **sizes))
    step, outputs = saved(tmp_path, model), model(NORMALISED)
    torch.testing.assert_close(features(step), normalize(outputs.pooler_output))
    first_patch = normalize(outputs.last_hidden_state[:, 0])
    torch.testing.assert_close(features(as_in_format_3(tmp_path, "images")), first_patch)


def test_clip_gives_its_image_embedding(tmp_path):
    sizes = {**SIZES, "intermediate_size": 16}
    vision = {**sizes, "image_size": 16, "patch_size": 4}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=sizes, vision_config=vision))
    step = saved(tmp_path, model)
    expected = model.visual_projection(model.vision_model(NORMALISED).pooler_output)
    torch.testing.assert_close(features(step), normalize(expected))


def test_plain_settings_give_the_features_of_format_3(tmp_path):
    step = encoders.step_for(str(image_encoder(tmp_path)), None, "images")
    torch.testing.assert_close(features(step), features(as_in_format_3(tmp_path, "images")))


def test_a_transformer_in_a_subfolder_is_used_and_digested(tmp_path):
    folder, home = sentence_transformer(tmp_path, {}), tmp_path / "0_Transformer"
    expected = normalize(tokens_of(folder, SENTENCE).mean(1))
    home.mkdir()
    for name in ("config.json", "model.safetensors", "vocab.txt"):
        (folder / name).rename(home / name)
    modules = (folder / "modules.json").read_text()
    (folder / "modules.json").write_text(modules.replace('""', '"0_Transformer"'))
    step = encoders.step_for(str(folder), None, "text")
    torch.testing.assert_close(features(step), expected)
    (home / "vocab.txt").write_text("[PAD]")
    with pytest.raises(GibbscertError, match="not the one that was certified"):
        features(step)
    (folder / "modules.json").write_text(modules.replace('""', '"../other"'))
    with pytest.raises(GibbscertError, match=r"names the folder '\.\./other'"):
        encoders.step_for(str(folder), None, "text")


@pytest.mark.parametrize("kind", ["T5EncoderModel", "T5ForConditionalGeneration"])
@pytest.mark.parametrize("pooled", [False, True])
def test_of_a_t5_the_encoder_alone_is_used(tmp_path, kind, pooled):
    folder = sentence_transformer(tmp_path, {}) if pooled else text_encoder(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    model = getattr(transformers, kind)(transformers.T5Config(vocab_size=16, **sizes)).eval()
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    tokens = model.encoder(tokenizer(SENTENCE, return_tensors="pt").input_ids).last_hidden_state
    found = features(encoders.step_for(str(folder), None, "text"))
    torch.testing.assert_close(found, normalize(tokens.mean(1)))
