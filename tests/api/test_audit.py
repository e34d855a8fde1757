from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import beta
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.cli.main import main
from gibbscert.report.text import csv_text

X = np.linspace(-1, 1, 270)[:, None]
Y = (X[:, 0] > 0) ^ (np.arange(270) < 8)  # the sign of x errs on eight rows
NAMES = np.array(["no", "yes"])
BOUND = beta.ppf(0.95, 9, 262)


def linear(*weights):
    layer = nn.Linear(1, len(weights), bias=False)
    layer.weight.data = torch.tensor(weights)[:, None]
    return layer


class Reversed(nn.Module):
    def forward(self, x):
        return -x

    def predict(self, x):
        return self(x) < 0


CASES = {
    "two logits": lambda: (linear(-1.0, 1.0), X, Y.astype(int)),
    "one logit, truth values": lambda: (linear(1.0), X, Y),
    "float64, one-hot": lambda: (linear(-1.0, 1.0).double(), torch.tensor(X), np.eye(2)[Y * 1]),
    "loader": lambda: (linear(1.0), DataLoader(TensorDataset(*map(torch.tensor, (X, Y))), 7, True)),
    "scikit-learn": lambda: (DecisionTreeClassifier().fit([[-1], [1]], NAMES), X, NAMES[Y * 1]),
    "fitted on truth values": lambda: (
        DecisionTreeClassifier().fit([[-1], [1]], [False, True]),
        X,
        Y,
    ),
    "function of a frame": lambda: (lambda rows: rows.a > 0, pd.DataFrame({"a": X[:, 0]}), Y * 1.0),
    "function, loader": lambda: (
        linear(-1.0, 1.0).double().forward,
        TensorDataset(*map(torch.tensor, (X, Y))),
    ),
    "named scores": lambda: (
        lambda x: pd.DataFrame({"yes": x[:, 0], "no": 0}),
        X,
        pd.get_dummies(NAMES[Y * 1]),
    ),
    "objects": lambda: (linear(1.0), pd.DataFrame(X, dtype=object), pd.Series(Y, dtype=object)),
    "own predict": lambda: (Reversed(), X, Y),
    "function with scores": lambda: (lambda rows: np.hstack([-rows, rows]), X, list(Y * 1)),
}


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_model_gets_the_exact_bound(case):
    result = gibbscert.audit(*CASES[case]())
    assert (result.errors, result.n, result.value) == (8, 270, pytest.approx(BOUND))
    expected = [1 - 0.025 ** (1 / 127), beta.ppf(0.975, 9, 135)]
    assert [bound.value for bound in result.per_class.values()] == pytest.approx(expected)
    assert result.balanced == pytest.approx(np.mean(expected))


def test_a_subclass_of_embedding_gets_its_indices():
    class Lookup(nn.Embedding):
        pass

    model, tokens = Lookup.from_pretrained(torch.eye(2)), (X > 0).astype(int)
    assert gibbscert.audit(model, tokens, Y).errors == 8


def test_candidates_share_delta():
    chosen = gibbscert.audit(linear(1.0), X, Y, candidates=10)
    alone = gibbscert.audit(linear(1.0), X, Y, delta=0.005)
    assert (chosen.value, chosen.per_class) == (alone.value, alone.per_class)


def test_a_module_is_run_in_evaluation_mode_and_left_as_it_was():
    model = nn.Sequential(nn.BatchNorm1d(1), nn.Dropout(0.9), linear(-1.0, 1.0))
    assert gibbscert.audit(model, X, NAMES[Y * 1], classes=NAMES).errors == 8
    assert model.training and model[0].training and model[0].num_batches_tracked == 0


@pytest.mark.parametrize("weights", [(0.0, 0.0), (1.0, 1.0000001), (1.0, float("nan"))])
def test_ties_and_scores_that_are_no_numbers_are_errors(weights):
    with pytest.warns(UserWarning) as caught:
        assert gibbscert.audit(linear(*weights), X, np.zeros(270)).value == 1
    assert "count as errors" in str(caught[0].message)


def test_a_sigmoid_is_not_taken_for_a_logit_because_of_one_nan():
    with pytest.raises(GibbscertError, match="probability or a logit"):
        gibbscert.audit(nn.Sequential(linear(1.0), nn.Sigmoid()), np.where(X > -1, X, np.nan), Y)


def test_a_class_that_the_model_lacks_is_all_errors_and_others_are_assumed_away():
    tree = DecisionTreeClassifier().fit([[-1], [1]], ["a", "b"])
    with pytest.warns(UserWarning):
        result = gibbscert.audit(tree, [[-1]] * 20 + [[1]] * 10, list("aAb" * 10))
    assert result.per_class["A"] == (10, 10, 1)
    assert "only classes that occur" in str(result)


def test_a_rare_class_that_is_never_predicted():
    with pytest.warns(UserWarning, match="never predicts '1'"):
        result = gibbscert.audit(lambda x: np.zeros(len(x)), X, np.arange(270) < 5)
    assert result.value < 0.04
    assert result.per_class["1"] == (5, 5, 1)
    assert result.balanced > 0.5


def test_a_certified_network_takes_its_raw_rows(finished):
    data = hdf5.read(finished / "data.h5", "data")
    network = gibbscert.load(finished)
    result = gibbscert.audit(network, data["test/x"], data["test/y"], classes=network.classes[::-1])
    stated = read_json(finished / "certificate.json")["methods"]["annealed"]["test"]["zero_one"]
    assert result.errors / result.n == pytest.approx(stated)


@pytest.mark.parametrize(
    ("model", "y", "options", "cause"),
    [
        (nn.Sequential(linear(1.0), nn.Sigmoid()), Y, {}, "probability or a logit"),
        (lambda x: 1 / (1 + np.exp(-x)), Y, {}, "is a score"),
        (lambda x: x > 0, NAMES[Y * 1], {}, "Spell both alike"),
        (linear(-1.0, 1.0), NAMES[Y * 1], {}, "List `classes`"),
        (linear(-1.0, 1.0), Y + 1, {}, "not the place"),
        (linear(1.0), Y[1:], {}, "one label per row"),
        (linear(-1.0, 0.0, 1.0), np.eye(2)[Y * 1], {}, "one-hot over 2"),
        (linear(1.0), ["yes", np.nan] * 135, {"classes": NAMES}, "is 'nan'"),
        (lambda x: ["Co", "Ni"] * 135, ["CO", "Ni"] * 135, {}, "one class or two"),
        (lambda x: ["Co", "20"] * 135, ["CO", "20"] * 135, {}, "one class or two"),
        (lambda x: ["Co", "Fe"] * 135, ["CO", "NO"] * 135, {}, "one class or two"),
        (lambda x: ["AA", "b"] * 135, ["AA", "b", "Aa"] * 90, {}, "one class or two"),
        (lambda x: ["1", "50"] * 135, ["1", "50", "1,000"] * 90, {}, "one class or two"),
        (
            lambda x: ["A", "b"] * 135,
            ["a", "b"] * 135,
            {"classes": ["a", "b"]},
            "'A', which is not one",
        ),
        (nn.Sequential(nn.BatchNorm1d(1, track_running_stats=False)), Y, {}, "other rows"),
        (linear(1.0), None, {}, "no labels"),
        (linear(1.0), Y, {"delta": 5}, "delta"),
        (linear(1.0), Y, {"candidates": 0}, "candidates"),
        ("model.pt", Y, {}, "not a str"),
    ],
)
def test_what_cannot_be_audited_is_refused_by_its_cause(model, y, options, cause):
    with pytest.raises(GibbscertError, match=cause):
        gibbscert.audit(model, X, y, **options)


def test_the_list_of_classes_settles_a_spelling_and_makes_any_other_answer_an_error():
    answers, y = ["Co", "20", "I cannot say"] * 90, ["CO", "20", "20"] * 90
    with pytest.warns(UserWarning, match="90 of 270 predictions are none of the classes"):
        result = gibbscert.audit(lambda _: answers, X, y, classes=["CO", "20"])
    assert (result.errors, list(result.per_class)) == (90, ["CO", "20"])
    with pytest.warns(UserWarning, match="No row has the label 'I cannot say'"):
        result = gibbscert.audit(lambda _: ["20", *answers[1:3]] * 90, X, y)
    assert "(no row has that label)" in str(result)


@pytest.mark.parametrize("form", ["city {}", "{}", "{}.5"])
def test_free_answers_are_right_if_they_match_exactly(form, tmp_path):
    gold = [form.format(k) for k in range(270)]
    result = gibbscert.audit(lambda _: ["no idea"] * 8 + gold[8:], X, gold, out=tmp_path)
    assert (result.value, result.per_class) == (pytest.approx(BOUND), {})
    assert "at most 5.29%" in str(result) and "at most 5.29%" in result.report()
    new = pd.DataFrame({"label": [f"town {k}" for k in range(40)], "prediction": gold[:40]})
    new.to_csv(tmp_path / "new.csv", index=False)
    assert main(["verify", str(tmp_path)]) == 0
    assert main(["monitor", str(tmp_path), str(tmp_path / "new.csv")]) == 1


def test_a_text_pipeline_gives_its_labels_and_with_all_of_them_its_scores():
    def every(_):
        pairs = ((("yes", 0.5 + x / 2), ("no", 0.5 - x / 2)) for x in X[:, 0])
        return [[{"label": name, "score": score} for name, score in pair] for pair in pairs]

    def best(x):
        return [max(row, key=lambda each: each["score"]) for row in every(x)]

    y = NAMES[Y * 1]
    assert gibbscert.audit(best, X, y).errors == gibbscert.audit(every, X, y).errors == 8
    assert gibbscert.audit(every, X, y, positive="yes", sensitivity=0.8).threshold > 0.5
    with pytest.raises(GibbscertError, match="top_k=None"):
        gibbscert.audit(best, X, y, positive="yes", sensitivity=0.8)


def test_a_model_with_an_attention_mask_gets_it_or_is_refused():
    class Attending(nn.Embedding):
        config = SimpleNamespace(pad_token_id=0)

        def forward(self, input_ids, attention_mask=None):
            mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
            return {"logits": (super().forward(input_ids) * mask[..., None]).sum(1)}

    model = Attending.from_pretrained(torch.tensor([[9.0, 0], [1, 0], [0, 1]]))
    ids = np.stack([1 + Y, np.zeros(270, int)], 1)
    inputs = {"input_ids": ids, "attention_mask": ids.clip(0, 1)}
    assert gibbscert.audit(model, inputs, Y, independent=True).errors == 0
    assert gibbscert.audit(model, ids[:, :1], Y, independent=True).errors == 0
    with pytest.raises(GibbscertError, match="attention_mask"):
        gibbscert.audit(model, ids, Y)


def audited(tmp_path, capsys, text, *flags):
    (tmp_path / "p.csv").write_text(text)
    status = main(["audit", str(tmp_path / "p.csv"), *flags])
    return status, "".join(capsys.readouterr())


def test_the_command_gives_the_same_bounds_however_the_file_is_saved(tmp_path, capsys):
    pairs = list(zip(NAMES[Y * 1], NAMES[(X[:, 0] > 0) * 1], strict=True))
    clean = "label,prediction\n" + "".join(f"{a},{b}\n" for a, b in pairs)
    saved = "Run 3\n\nPrediction;Label\r\n" + "".join(f"{b.upper()}; {a}\r\n" for a, b in pairs)
    for text in (clean, saved):
        status, printed = audited(tmp_path, capsys, text)
        assert status == 0
        assert "95%, the true error of the model is at most 5.29%" in printed
        assert "(8 of 143 rows wrong)" in printed


def test_the_command_counts_empty_predictions_and_keeps_letters_apart(tmp_path, capsys):
    text = "label,prediction\n" + "a,a\n" * 5 + "b,b\n" * 5 + "a,A\nb,\n"
    assert "errs on 2 of 12 rows" in audited(tmp_path, capsys, text)[1]
    status, printed = audited(tmp_path, capsys, text, "--prediction", "LABEL")
    assert status == 2 and "two columns" in printed


@pytest.mark.parametrize(("first", "other"), [("cat,", ""), ("cat,dog,NA", ",0.5")])
def test_leading_errors_are_no_title(tmp_path, capsys, first, other):
    text = f"{first}\n" * 2 + f"cat,cat{other}\ndog,dog{other}\n" * 20
    flags = "--no-header", "--label", "1", "--prediction", "2"
    assert "errs on 2 of 42 rows" in audited(tmp_path, capsys, text, *flags)[1]


def test_what_predict_writes_can_be_audited(tmp_path, capsys):
    names, p = np.array(["-ve", "+ve"]), (X[:, 0] + 1) / 2
    rows = zip(names[Y * 1], names[(p > 0.5) * 1], map(str, p), map(str, 1 - p), strict=True)
    text = csv_text([["label", "prediction", "probability_+ve", "probability_-ve"], *rows])
    status, printed = audited(tmp_path, capsys, text, "--coverage", "0.9", "--positive", "+ve")
    assert status == 0 and "(8 of 270)" in printed and "'+ve" in text


def test_a_missing_label_is_no_correct_prediction(tmp_path, capsys):
    text = "label,prediction\n" + "yes,yes\nno,NA\nNA,NA\n" * 10
    assert "is 'NA'" in audited(tmp_path, capsys, text)[1]
    assert "errs on 10 of 30" in audited(tmp_path, capsys, text, "--classes", "yes,no,NA")[1]


def test_y_may_name_a_column_which_the_model_then_does_not_get():
    rows = pd.DataFrame({"truth": Y, "x": X[:, 0]})
    assert gibbscert.audit(lambda x: x.iloc[:, 0] > 0, rows, "truth").value == pytest.approx(BOUND)
    with pytest.raises(GibbscertError, match=r"y: .* no column 'truht'.*'truth'"):
        gibbscert.audit(lambda x: x.x > 0, rows, "truht")


def test_groups_may_name_a_column():
    rows = pd.DataFrame({"patient": np.arange(270) // 3, "x": X[:, 0]})
    assert gibbscert.audit(lambda x: x.iloc[:, 0] > 0, rows, Y, groups="patient").n == 90


def test_the_ends_of_intervals_may_be_models():
    y, low, high = np.sin(np.arange(270)), X[:, 0] - 1, X[:, 0] + 1
    models = {"low": DecisionTreeRegressor().fit(X, low), "high": lambda x: x[:, 0] + 1}
    found = gibbscert.audit(x=X, y=y, coverage=0.9, independent=True, **models)
    given = gibbscert.audit(x=X, y=y, coverage=0.9, independent=True, low=low, high=high)
    assert found.certificate["rule"] == given.certificate["rule"]


def test_a_missing_folder_or_column_of_values_is_named(tmp_path):
    with pytest.raises(GibbscertError, match="There is no folder"):
        gibbscert.monitor(tmp_path / "out", {"right": Y})
    gibbscert.audit(value=pd.Series(Y, name="right"), independent=True, out=tmp_path / "out")
    assert "in a column 'right'" in str(gibbscert.monitor(tmp_path / "out", {"correct": Y}))
