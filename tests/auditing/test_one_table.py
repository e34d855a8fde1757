"""The command reads a file, and `gibbscert.audit` a frame. Both must give the same audit."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import gibbscert
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS, SEEDS = 300, 64
CLASSES = [["ill", "well"], [0, 1], [False, True], ["a", "A", "b"], [3, 10, -1], [1.0, 2.0, 4.0]]
OF_PREDICTIONS = [{}, {"positive": ...}, {"abstain": "refer"}]
OF_SCORES = [
    {"positive": ..., "sensitivity": 0.8},
    {"positive": ..., "specificity": 0.8},
    {"positive": ..., "precision": 0.6},
    {"positive": ..., "max_error": 0.2},
    {"positive": ..., "coverage": 0.8},
    {"positive": ..., "abstain": 0.7},
]
OF_NUMBERS = [{"regression": True}, {"tolerance": "10%", "coverage": 0.8, "clip": 5}]
OF_ROWS = [{}, {"group": "ward"}, {"unique": True}, {"independent": True}]


def one_of(generator, choices):
    return choices[generator.integers(len(choices))]


def with_gaps(generator, values):
    return pd.Series(values, dtype=object).where(generator.random(ROWS) > 0.03)


def regression(generator):
    y = generator.normal(20, 5, ROWS)
    predicted = with_gaps(generator, y + generator.normal(size=ROWS))
    return {"label": y, "prediction": predicted}, one_of(generator, OF_NUMBERS)


def classification(generator):
    """Return the label's and the model's columns, and options that they suffice for."""
    classes = np.array(one_of(generator, CLASSES), object)
    y = generator.integers(len(classes), size=ROWS)
    logits = generator.normal(size=(ROWS, len(classes))) + 2 * np.eye(len(classes))[y]
    columns = {"label": classes[y], "prediction": with_gaps(generator, classes[logits.argmax(1)])}
    asked = dict(one_of(generator, OF_PREDICTIONS + OF_SCORES))
    if asked.get("abstain") == "refer":
        columns["prediction"][logits.max(1) < 1] = "refer"
    if asked in OF_SCORES:
        scores = one_of(generator, [logits, softmax(logits, 1), softmax(logits, 1).round(2)])
        places = one_of(generator, [[0], generator.permutation(len(classes))])
        columns |= {f"p_{classes[k]}": scores[:, k] for k in places}
        asked["score"] = [f"p_{classes[k]}" for k in places]
        if generator.random() < 0.5:
            del columns["prediction"]
    asked |= {"positive": classes[0]} if "positive" in asked else {}
    return columns, asked | ({"classes": list(classes[::-1])} if generator.random() < 0.3 else {})


def drawn(seed):
    """Return a table, whose rows may be copies, and the options of its audit."""
    generator = np.random.default_rng(seed)
    columns, asked = (regression if seed % 4 == 0 else classification)(generator)
    table = pd.DataFrame(columns).assign(
        age=generator.normal(50, 10, ROWS),
        weight=generator.normal(70, 10, ROWS),
        site=generator.choice(["north", "North", "1", ""], ROWS),
        ward=generator.integers(200, size=ROWS),
    )
    table = pd.concat([table] * one_of(generator, [1, 1, 2]), ignore_index=True)
    return table, asked | one_of(generator, OF_ROWS) | one_of(generator, [{}, {"by": "site"}])


def by_the_command(table, asked, folder):
    table.to_csv(folder / "t.csv", index=False)
    words = ["audit", str(folder / "t.csv"), "--out", str(folder / "out")]
    for name, value in asked.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, list):
            words += [flag, *map(str, value)]
        else:
            words += [flag if value is True and name != "positive" else f"{flag}={value}"]
    return read_json(folder / "out/certificate.json") if main(words) < 2 else None


def in_python(table, asked, folder):
    options = {name: value for name, value in asked.items() if name != "group"}
    options |= {"groups": table.ward} if "group" in asked else {}
    model = (lambda _: table.prediction) if "prediction" in table else None
    x = table.drop(columns=["label", "prediction"], errors="ignore")
    try:
        gibbscert.audit(model, x, table.label, out=folder, **options)
    except GibbscertError:
        return None
    return read_json(folder / "certificate.json")


def figures(certificate):
    """Return all of a certificate but the words on where its rows came from, or None."""
    if certificate is None:
        return None
    data, provenance = certificate["data"], certificate["provenance"]
    digests = data["rows_digest"], provenance["outcomes_digest"]
    return {**certificate, "data": data["classes"], "provenance": digests, "warnings": None}


def test_the_command_and_python_give_the_same_audit_or_both_refuse(tmp_path):
    refused = 0
    for seed in range(SEEDS):
        (folder := tmp_path / str(seed)).mkdir()
        table, asked = drawn(seed)
        command = figures(by_the_command(table, asked, folder))
        assert figures(in_python(table, asked, folder / "python")) == command, (seed, asked)
        refused += command is None
    assert 0 < refused < SEEDS / 3


@pytest.mark.parametrize("seed", range(8))
def test_both_read_another_model_and_a_models_own_intervals_alike(tmp_path, seed):
    table, asked = drawn(seed)
    table["old"] = np.roll(table.label, 1)
    table["old"] = table.old.where(table.index % 50 > 0)
    asked |= {"against": "old", "independent": True}
    if seed % 4 == 0:
        table = table.assign(start=table.prediction - 1, end=table.prediction + 2)
        asked |= {"low": "start", "high": "end", "coverage": 0.8}
    command = figures(by_the_command(table, asked, tmp_path))
    assert figures(in_python(table, asked, tmp_path / "python")) == command
    assert command or seed % 4


def test_one_changed_prediction_would_be_seen(tmp_path):
    table, asked = drawn(0)
    command = figures(by_the_command(table, asked | {"independent": True}, tmp_path))
    table.loc[table.prediction.first_valid_index(), "prediction"] += 1e-9
    python = figures(in_python(table, asked | {"independent": True}, tmp_path / "python"))
    assert None not in (command, python) and command != python


@pytest.mark.parametrize("name", ["label", "Prediction", "score", "groups"])
def test_a_subgroup_in_python_may_have_the_name_of_an_output(name):
    y, site = np.arange(ROWS) % 2, np.arange(ROWS) % 3
    options = {"score": y / 2, "groups": np.arange(ROWS), "independent": True}
    found = [
        gibbscert.audit(lambda _: y * (site > 0), y, y, by={each: site}, **options).statements
        for each in (name, "site")
    ]
    assert [each["sum"] for each in found[0]] == [each["sum"] for each in found[1]]
    assert [each["sum"] for each in found[0] if each.get("column") == name] == [50, 0, 0]


@pytest.mark.parametrize(
    ("asked", "warned"), [({}, 1), ({"independent": True}, 0), ({"group": "ward"}, 0)]
)
def test_both_warn_of_a_column_that_looks_like_a_group(tmp_path, asked, warned):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.integers(2, size=(ROWS, 2)), columns=["label", "prediction"])
    table["ward"] = table["order_id"] = generator.integers(200, size=ROWS)
    table["age"] = generator.normal(size=ROWS)
    for found in (by_the_command(table, asked, tmp_path), in_python(table, asked, tmp_path / "p")):
        assert sum("'order_id' looks like a group" in w for w in found["warnings"]) == warned
