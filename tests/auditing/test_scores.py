"""A threshold is on the model's own score, and holds where that score is used."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import gibbscert
from gibbscert.auditing.scores import classes_named
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GENERATOR = np.random.default_rng(0)
Y = GENERATOR.integers(3, size=600)
LOGITS = GENERATOR.normal(size=(600, 3)) + 2.5 * np.eye(3)[Y]
BITS, Z = (Y == 1).astype(int), LOGITS[:, 1] - LOGITS[:, [0, 2]].max(1)


@given(st.floats(-1e9, 1e9), st.sampled_from(["sensitivity", "specificity"]))
def test_tied_scores_stay_on_their_side_in_float32_and_in_text(score, target):
    y, asked = np.arange(100) % 2, {"positive": 1, target: 0.8, "independent": True}
    threshold = gibbscert.audit(None, y, y, score=np.full(100, score), **asked).threshold
    assert threshold == float(f"{threshold:.7g}")
    forms = ["{!r}", "{:.6g}", *["{:.6f}"] * (abs(score) >= 1e-3)]
    for used in (
        float(form.format(each)) for form in forms for each in (score, float(np.float32(score)))
    ):
        flags = used >= threshold, np.float32(used) >= np.float32(threshold)
        assert flags == (target == "sensitivity",) * 2


class Probabilities(torch.nn.Module):
    def forward(self, x):
        return x.softmax(1)


@pytest.mark.parametrize(
    ("model", "own"),
    [
        (torch.nn.Identity(), LOGITS),
        (Probabilities(), softmax(LOGITS, 1)),
        (svm := LinearSVC().fit(LOGITS, Y), svm.decision_function(LOGITS)),
    ],
)
def test_the_threshold_is_on_the_score_as_the_model_gives_it(model, own):
    result = gibbscert.audit(model, LOGITS, Y, positive=1, sensitivity=0.9)
    assert (own[Y == 1, 1] < result.threshold).sum() == result.statements[0]["sum"] > 0


def test_the_command_and_python_match_columns_by_name(tmp_path):
    table, asked = (
        pd.DataFrame(LOGITS, columns=["s_0", "s_1", "s_2"]),
        {"positive": 1, "coverage": 0.9},
    )
    table.assign(label=Y).to_csv(tmp_path / "t.csv", index=False)
    flags = "--positive 1 --coverage 0.9 --score s_2 s_0 s_1 --classes 0 1 2"
    assert (
        main(["audit", str(tmp_path / "t.csv"), *flags.split(), "--out", str(tmp_path / "a")]) == 0
    )
    stated, names = read_json(tmp_path / "a/certificate.json"), ["s_1", "s_2", "s_0"]
    for model, score in ((None, names), (None, table[names]), (lambda rows: rows[names], None)):
        result = gibbscert.audit(model, table, Y, score=score, classes=[0, 1, 2], **asked)
        assert result.statements == stated["statements"]


def test_names_that_end_alike_go_to_their_own_classes():
    assert classes_named(["p_1", "p_-1"], ["-1", "1"], False) == ["1", "-1"]
    assert classes_named(["p_a", "p_A"], ["A", "a"], False) == ["a", "A"]
    assert classes_named(["first", "second"], ["b", "a"], True) == ["b", "a"]
    with pytest.raises(GibbscertError, match="do not name the classes"):
        classes_named(["p_a", "other"], ["b", "a"], True)


@pytest.mark.parametrize("classes", [None, [0, 1]])
def test_a_single_probability_is_the_second_classes(classes, tmp_path):
    def audit(**asked):
        return gibbscert.audit(lambda _: expit(Z), LOGITS, BITS, classes=classes, **asked)

    assert audit(positive=1, coverage=0.9).errors == ((Z > 0) != BITS).sum()
    first = audit(positive=0, sensitivity=0.9, out=tmp_path)
    assert (1 - expit(Z[BITS == 0]) < first.threshold).sum() == first.statements[0]["sum"]
    assert first.bounds["specificity"] > 0.8 and "1 minus that" in str(first)
    pd.DataFrame({"label": BITS, "score": expit(Z + 0.01)}).to_csv(
        tmp_path / "new.csv", index=False
    )
    assert main(["monitor", str(tmp_path), str(tmp_path / "new.csv")]) == 0


def test_scores_of_pairs_are_not_taken_for_classes():
    model = SVC(decision_function_shape="ovo").fit(LOGITS, Y)
    for own, score in (
        (make_pipeline(model), None),
        (model, model.decision_function),
        (None, model.decision_function(LOGITS)),
    ):
        with pytest.raises(GibbscertError, match="pair of classes"):
            gibbscert.audit(own, LOGITS, Y, score=score, positive=0, sensitivity=0.9)


@pytest.mark.parametrize("asked", [{"coverage": 0.9}, {"max_error": 0.05}])
@pytest.mark.parametrize(("x", "y"), [(LOGITS, Y), (Z[:, None], BITS)])
def test_the_sets_and_the_abstention_of_a_module_are_on_its_probabilities(asked, x, y, tmp_path):
    own = softmax(x if x.shape[1] > 1 else np.c_[0 * x, x], 1)
    result = gibbscert.audit(torch.nn.Identity(), x, y, out=tmp_path, **asked)
    plain = gibbscert.audit(Probabilities(), np.log(own), y, **asked)
    assert result.threshold == pytest.approx(plain.threshold, abs=1e-3)
    assert "softmax" in str(result) and "softmax" not in str(plain)
    result.verify()
    for scores, status in ((np.log(own), 2), (own.round(3), 0)):
        new = pd.DataFrame(scores).add_prefix("probability_").assign(label=y)
        new.to_csv(tmp_path / "new.csv", index=False)
        assert main(["monitor", str(tmp_path), str(tmp_path / "new.csv")]) == status


@pytest.mark.parametrize("score", [LOGITS, 100 * softmax(LOGITS, 1).max(1)])
def test_a_probability_is_no_level_for_logits_or_percentages(score):
    with pytest.raises(GibbscertError, match="not on the scale"):
        gibbscert.audit(lambda x: x.argmax(1), LOGITS, Y, score=score, abstain=0.9)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("target", ["sensitivity", "specificity"])
def test_an_infinite_score_in_python_counts_as_a_very_large_one(sign, target):
    """The logarithm of a probability of 0 is one."""
    generator = np.random.default_rng(0)
    y, x = generator.integers(2, size=400), generator.normal(size=(400, 2))

    def audited(size, rows):
        score = np.where(np.arange(400) < rows, sign * size, x[:, 0] + 3 * y)
        return gibbscert.audit(None, x, y, score=score, positive=1, **{target: 0.8})

    infinite, large = audited(np.inf, 30), audited(1e30, 30)
    assert infinite.passed and infinite.threshold == large.threshold
    assert infinite.bounds == large.bounds
    with pytest.warns(UserWarning):
        assert audited(np.inf, 400).threshold is None
