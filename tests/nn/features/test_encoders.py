"""With tiny encoders of random weights, which are built here."""

import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import gibbscert
from gibbscert.base.errors import GibbscertError
from gibbscert.cli.main import main
from gibbscert.config.resolve import merged, resolve
from gibbscert.data import texts
from gibbscert.data.dependence import COPIES
from gibbscert.methods.shared import features, final_check
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.features import preprocessing as encoders
from gibbscert.nn.features.encoder_files import ELSEWHERE, located
from gibbscert.run.pipeline import Pipeline
from gibbscert.sampling.precision import repeatable_arithmetic
from tests.support import TINY, WORDS, messages, picture_folder

pytestmark = pytest.mark.slow

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIZES["initializer_range"] = 0.3  # so that the output depends on the input


def text_encoder(folder, seed=0):
    import transformers

    torch.manual_seed(seed)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    config = transformers.BertConfig(
        vocab_size=len(words), intermediate_size=16, max_position_embeddings=32, **SIZES
    )
    transformers.BertModel(config, add_pooling_layer=False).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    return folder


def image_encoder(folder):
    import transformers

    torch.manual_seed(0)
    config = transformers.ViTConfig(image_size=8, patch_size=4, intermediate_size=16, **SIZES)
    transformers.ViTModel(config).save_pretrained(folder)
    usage = {"size": 8, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(usage))
    return folder


def certified(folder, data, encoder=None, **changes):
    features = encoder and {"kind": "encoder", "name": str(encoder)}
    own = {"data": data, "features": features, "methods": ["annealed", "holdout"]}
    linear = {"model": {"hidden": []}, "prior": {"variance": 25.0 if encoder else 0.1}}
    linear["anneal"] = {"steps": 100, "pilot_steps": 30}
    run = resolve({"experiments": {"x": merged(TINY, linear, own, changes)}}).run("x")
    pipeline = Pipeline(run, "x", folder, device="cpu", threads=2)
    pipeline.data()
    return pipeline.certificate()


@pytest.fixture(scope="module")
def texted(tmp_path_factory):
    top = tmp_path_factory.mktemp("text")
    messages(300).assign(sender="anyone").to_csv(top / "m.csv", index=False)
    data = {"train": str(top / "m.csv"), "label": "type", "text": "text"}
    return top, certified(top / "result", data, text_encoder(top / "encoder"))


def test_raw_text_is_certified_predicted_and_verified(texted, capsys):
    top, certificate = texted
    assert certificate["n"] == 300
    assert any("nobody can check" in each for each in certificate["assumptions"])
    frame, network = messages(300), gibbscert.load(top / "result")
    logits = network(list(frame.text))
    predicted = np.array(network.classes)[logits.argmax(1)]
    error = certificate["methods"]["annealed"]["train"]["zero_one"]
    assert (predicted != frame.type).mean() == pytest.approx(error)
    assert error < 0.2
    for same in (frame, frame.text, network.encode(top / "m.csv")):
        assert torch.equal(network(same), logits)
    torch.testing.assert_close(network(frame.text[7]), logits[7:8], atol=1e-4, rtol=1e-4)
    assert network(["", "ü" * 5000, "win " * 500]).isfinite().all()
    assert network([]).shape == (0, 2)
    with pytest.raises(GibbscertError, match="takes texts"):
        network(["win", None])
    assert main(["predict", str(top / "result"), str(top / "m.csv")]) == 0
    assert capsys.readouterr().out.split()[1:] == list(predicted)
    assert verify(top / "result") == []
    assert main(["export", str(top / "result"), str(top / "m.pt2")]) == 2


def test_one_command_encodes_drops_copies_and_learns_a_prior(texted, tmp_path, monkeypatch):
    monkeypatch.chdir(texted[0])
    flags = [
        "--label",
        "type",
        "--text",
        "text",
        "--encoder",
        "encoder",
        "--unique",
        "--learn-prior",
        "0.5",
    ]
    training = {"penalty": 0.1, "steps": 50}
    small = {"anneal": TINY["anneal"], "model": {"hidden": []}, "methods": ["annealed"]}
    small["prior"] = {"variance": 0.01, "training": training}
    (tmp_path / "small.json").write_text(json.dumps(small))
    flags += ["--settings", str(tmp_path / "small.json"), "--out", str(tmp_path / "out")]
    assert main(["certify", "m.csv", *flags]) == 0
    certificate = json.loads((tmp_path / "out" / "certificate.json").read_text())
    assert certificate["n"] == 150
    assert COPIES in certificate["assumptions"]
    assert "test-set bound" in (tmp_path / "out" / "report.html").read_text()
    assert verify(tmp_path / "out") == []


def test_the_features_are_the_mean_over_tokens_whatever_the_padding(texted):
    import transformers

    folder, sentences = texted[0] / "encoder", ["win cash now", "see", "you at home later free"]
    step = encoders.step_for(str(folder), None, "text")
    ours = encoders.encoded(torch.tensor(texts.as_rows(sentences)).double(), step)
    model = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for row, sentence in zip(ours, sentences, strict=True):
        mean = model(**tokenizer(sentence, return_tensors="pt")).last_hidden_state[0].mean(0)
        torch.testing.assert_close(row.float(), mean / mean.norm())


@pytest.mark.parametrize("change", ["nothing", "weights", "vocabulary"])
def test_a_copy_of_the_encoder_serves_and_another_is_refused(texted, tmp_path, monkeypatch, change):
    copy = shutil.copytree(texted[0] / "encoder", tmp_path / "copy")
    if change == "weights":
        text_encoder(copy, seed=1)
    elif change == "vocabulary":
        (copy / "vocab.txt").write_text((copy / "vocab.txt").read_text().replace("win", "won"))
    monkeypatch.setenv(ELSEWHERE, str(copy))
    if change == "nothing":
        assert gibbscert.load(texted[0] / "result")("win").shape == (1, 2)
    else:
        with pytest.raises(GibbscertError, match="not the one that was certified"):
            gibbscert.load(texted[0] / "result")
        assert any("not the one" in line for line in verify(texted[0] / "result"))


def test_no_pickle_and_no_code_of_the_encoder_is_run(tmp_path):
    (tmp_path / "pytorch_model.bin").write_bytes(b"")
    with pytest.raises(GibbscertError, match="pickle"):
        encoders.step_for(str(tmp_path), None, "text")
    text_encoder(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(own))
    with pytest.raises(GibbscertError, match="without code of its own"):
        encoders.encoder_of(encoders.step_for(str(tmp_path), None, "text"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("fault", ["config", "index", "tokenizer"])
def test_an_encoder_must_be_whole_in_the_files_that_its_digest_covers(texted, tmp_path, fault):
    copy = shutil.copytree(texted[0] / "encoder", tmp_path / "copy")
    if fault == "config":
        config = json.loads((copy / "config.json").read_text())
        config["transformers_weights"] = "adapter_model.bin"
        (copy / "config.json").write_text(json.dumps(config))
    elif fault == "index":
        (copy / "model.safetensors.index.json").write_text('{"weight_map": {"a": "w.bin"}}')
    else:
        (copy / "vocab.txt").unlink()
    with pytest.raises(GibbscertError, match="tokenizer" if fault == "tokenizer" else r"\.bin"):
        encoders.encoder_of(encoders.step_for(str(copy), None, "text"))


def test_pixels_on_another_scale_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.linspace(0, 1, 3240).reshape(40, 9, 9), y=np.arange(40) % 2)
    with pytest.raises(GibbscertError, match=r"data\.scale: none"):
        certified(tmp_path, {"train": str(tmp_path / "a.npz")}, image_encoder(tmp_path / "encoder"))


def test_the_hubs_revision_is_pinned_and_what_is_missing_is_named(texted, tmp_path, monkeypatch):
    import huggingface_hub

    def download(name, **_):
        if name != "some/encoder":
            raise OSError("no such model")
        return shutil.copytree(texted[0] / "encoder", tmp_path / ("0a" * 20))

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    step = encoders.step_for("some/encoder", None, "text")
    assert (step["name"], step["revision"]) == ("some/encoder", "0a" * 20)
    with pytest.raises(GibbscertError, match=r"no such model.*local copy"):
        located("some/other", None)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(GibbscertError, match=r"pip install '\.\[encoders\]'"):
        located("some/encoder", None)


@pytest.mark.parametrize("encoded", [False, True])
def test_a_folder_of_pictures(tmp_path, capsys, encoded):
    folder, result = picture_folder(tmp_path / "pictures", 80), tmp_path / "result"
    encoder = image_encoder(tmp_path / "encoder") if encoded else None
    certificate = certified(result, {"train": str(folder), "image_size": 12}, encoder)
    error = certificate["methods"]["annealed"]["train"]["zero_one"]
    assert error < 0.2
    capsys.readouterr()
    assert main(["predict", str(result), str(folder), "--out", str(tmp_path / "p.csv")]) == 0
    table = pd.read_csv(tmp_path / "p.csv")
    assert (table.file.str.partition("/")[0] != table.prediction).mean() == pytest.approx(error)
    network, file = gibbscert.load(result), folder / "dark" / "0.png"
    with Image.open(file) as picture:
        assert torch.equal(network(picture), network([file]))
    assert torch.equal(network(file), network([file]))
    assert verify(result) == []
    if not encoded:
        assert main(["export", str(result), str(tmp_path / "model.pt2")]) == 0
        rule = json.loads((tmp_path / "model.json").read_text())["encoding"]
        assert "from 0 to 255" in rule and "12 by 12" in rule


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@pytest.mark.parametrize("reads", ["text", "images"])
def test_a_card_gives_the_features_that_the_cpu_does(tmp_path, reads):
    folder = (text_encoder if reads == "text" else image_encoder)(tmp_path)
    step, rows = encoders.step_for(str(folder), None, reads), torch.rand(300, 3, 9, 9)
    if reads == "text":
        rows = torch.tensor(texts.as_rows(list(messages(300)["text"]))).double()
    with repeatable_arithmetic():
        on_card = encoders.encoded(rows.cuda(), step).cpu()
        torch.testing.assert_close(on_card, encoders.encoded(rows, step), rtol=0, atol=1e-4)


def test_rows_that_do_not_fit_are_encoded_in_halves():
    def encoder(rows):
        if len(rows) > 3:
            raise torch.OutOfMemoryError
        return 2 * rows

    rows = torch.arange(11.0)
    assert features._on(torch.device("cpu"), encoder, rows).equal(2 * rows)


def test_a_row_that_nearly_ties_is_counted_as_the_delivered_encoder_sees_it():
    sampled = torch.tensor([[5.0, 1.0]]).repeat(500, 1)
    sampled[7], anew = torch.tensor([2.0002, 2.0]), sampled.clone()
    anew[7] = torch.tensor([2.0, 2.0002])
    network = SimpleNamespace(logits=anew.__getitem__)
    assert final_check._encoded_again(network, np.arange(500), sampled).equal(anew)
