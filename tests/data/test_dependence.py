"""Evidence of dependence stops a run, and ordinary tables go through."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from torch import nn

import gibbscert
from gibbscert.base.errors import GibbscertError
from gibbscert.cli.main import main
from gibbscert.data.dependence import BY_THE_USERS_WORD
from gibbscert.data.encoding import table_step
from gibbscert.measures.errors import ClassError

SUBJECT = np.repeat(np.arange(30), 10)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def frame(x, y, **columns):
    return pd.DataFrame(x).add_prefix("x").assign(**columns, outcome=y)


def near_copies(**columns):
    return frame(normal(30, 5)[SUBJECT] + 0.1 * normal(300, 5, seed=1), SUBJECT % 2, **columns)


def categories(columns, rows=1500, agreeing=0.9):
    """They go together, so rows repeat far more often than their margins would have it."""
    side = np.arange(rows) % 2
    draws = np.random.default_rng(0).random((rows, columns))
    return frame(np.where((draws < agreeing) == side[:, None], "for", "against"), side)


SIZES = 1 + np.random.default_rng(0).poisson(2.3, 2000)


def with_column(name, values):
    return frame(normal(len(values), 2), np.arange(len(values)) % 2, **{name: values})


DEPENDENT = {
    "eleven families": (with_column("family", np.arange(300) % 11 + 1), "column 'family'"),
    "families of any size": (with_column("family", SIZES * 5 % 13), "column 'family'"),
    "families in turn": (with_column("family", np.sort(SIZES)), "column 'family'"),
    "a family's number": (with_column("family_no", SIZES), "column 'family_no'"),
    "patients with few visits": (with_column("patient", SIZES), "column 'patient'"),
    "named": (frame(normal(300, 2), SUBJECT % 2, patient_id=SUBJECT), "column 'patient_id'"),
    "one repeat": (
        frame(normal(300, 2), SUBJECT % 2, **{"Device No": [0, *range(299)]}),
        "'Device No'",
    ),
    "near-copies": (near_copies(q=SUBJECT), "'q' are near-copies"),
    "by text": (near_copies(q=[f"s{k}" for k in SUBJECT]), "'q' are near-copies"),
    "copies": (frame(normal(30, 3)[SUBJECT], SUBJECT % 2), "row 2 is of row 1"),
    "of four rows": (frame(normal(4, 5)[SUBJECT % 4], SUBJECT % 2), "296 of its"),
    "with dates": (
        frame(normal(30, 3)[SUBJECT], SUBJECT % 2, day=pd.date_range("2020", periods=300)),
        "leaving aside 'day'",
    ),
    "a few, often": (
        frame(normal(200, 3), np.arange(200) % 2).iloc[[*range(200), *[*range(5)] * 100]],
        "500 of its",
    ),
    "camel case": (frame(normal(300, 2), SUBJECT % 2, studyPatientId=SUBJECT), "'studyPatientId'"),
    "of one column": (frame(normal(30, 1)[SUBJECT], SUBJECT % 2), "exact copies"),
    "a fifth again": (
        frame(normal(200, 3), np.arange(200) % 2).iloc[[*range(200), *range(40)]],
        "40 of its",
    ),
    "categories thrice": (pd.concat([categories(20, 200, 0.6)] * 3), "exact copies"),
}


@pytest.mark.parametrize("case", DEPENDENT)
def test_evidence_is_named_with_the_ways_on_and_the_users_word_is_recorded(load, case):
    table, named = DEPENDENT[case]
    with pytest.raises(GibbscertError, match=rf"{named}.*--group.*--unique.*--independent"):
        load(table.to_csv(index=False))
    assert BY_THE_USERS_WORD in load(table.to_csv(index=False), independent=True).assumptions


def test_dropping_the_column_is_no_way_on_and_naming_it_is(load):
    content = near_copies(q=SUBJECT).to_csv(index=False)
    with pytest.raises(GibbscertError, match="near-copies"):
        load(content, drop=["q"])
    rows = load(content, group="q")
    assert len(rows.y) + rows.held_out == 30


def test_groups_that_share_a_subject_are_still_dependent(load):
    table = frame(normal(300, 2), SUBJECT % 2, visit=np.arange(300) // 2, patient=SUBJECT)
    with pytest.raises(GibbscertError, match="column 'patient'"):
        load(table.to_csv(index=False), group="visit")


def ordinary_tables():
    for loader in (datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer):
        yield loader(as_frame=True).frame.rename(columns={"target": "outcome"})
    yield from map(categories, (3, 8, 16))
    yield with_column("family", SIZES)
    yield with_column("Household", np.where(np.arange(300) % 9, SIZES[:300].clip(0, 6), np.nan))
    age = np.random.default_rng(0).integers(20, 90, 2000)
    yield frame(age[:, None], age % 2, born=2020 - age, device=np.resize(["phone", "tablet"], 2000))
    cm = (170 + 10 * normal(2000, 1)).round(1)
    yield frame(cm, cm[:, 0] % 2 > 1, inch=(cm[:, 0] / 2.54).round(2), m=cm[:, 0] / 100)
    level = normal(2000, 1)
    yield frame((10 * level + 0.5 * normal(2000, 6, seed=1)).round(), level[:, 0] > 0.3)


@pytest.mark.parametrize("table", list(ordinary_tables()))
def test_ordinary_tables_go_through(load, table):
    assert BY_THE_USERS_WORD not in load(table.to_csv(index=False)).assumptions


def test_every_way_in_stops_before_any_work(tmp_path, capsys):
    x, y = normal(30, 5)[SUBJECT], SUBJECT % 2
    calls = (
        lambda: gibbscert.CertifiedClassifier().fit(x, y),
        lambda: gibbscert.certify(nn.Linear(5, 2), x, y, out=tmp_path / "a"),
        lambda: gibbscert.audit(lambda _: y, x, y),
        lambda: gibbscert.audit(lambda _: y, near_copies(q=SUBJECT).drop(columns="outcome"), y),
    )
    for call in calls:
        with pytest.raises(GibbscertError, match="seem to be dependent"):
            call()
    frame(x, y).to_csv(tmp_path / "t.csv", index=False)
    flags = "--label", "outcome", "--out", str(tmp_path / "b")
    assert main(["certify", str(tmp_path / "t.csv"), *flags]) == 2
    assert [file.name for file in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_audit_counts_one_row_of_each_group_or_copy(tmp_path, capsys):
    x, y = normal(30, 5)[SUBJECT], SUBJECT % 2
    for options, n in (
        ({"groups": SUBJECT}, 30),
        ({"unique": True}, 30),
        ({"independent": True}, 300),
    ):
        result = gibbscert.audit(lambda _: y, x, y, **options)
        # With groups, the error shares δ with the mean error per group and the classes.
        delta = 0.05 / (2 + ClassError.weight) if "groups" in options else 0.05
        assert (result.n, result.value) == (n, pytest.approx(1 - delta ** (1 / n)))
    assert BY_THE_USERS_WORD in result.assumptions
    [weaker] = gibbscert.audit(lambda _: y, y[:, None] / 3, y).warnings
    assert "298 of 300 rows are duplicates" in weaker
    pd.DataFrame({"patient_id": SUBJECT, "label": y, "prediction": y}).to_csv(tmp_path / "a.csv")
    assert main(["audit", str(tmp_path / "a.csv")]) == 2
    assert "'patient_id'" in capsys.readouterr().err
    assert main(["audit", str(tmp_path / "a.csv"), "--group", "patient_id"]) == 0
    assert "0 of 30" in capsys.readouterr().out


def test_a_column_that_gives_the_label_away_is_named(load):
    y = np.repeat([0, 1], 150)
    leaks = {"code": np.where(y, "p", "q"), "stamp": 1e9 + np.cumsum(normal(300) ** 2)}
    table = frame(normal(300, 1, seed=1) + y[:, None], y, **leaks)
    warnings = load(table.to_csv(index=False)).warnings
    assert [each.split("'")[1] for each in warnings if "gives the label away" in each] == list(
        leaks
    )


def test_no_value_of_one_row_reaches_the_description(load):
    town = [f"secret{k}" if k % 2 else "common" for k in range(300)]
    table = frame(
        normal(300, 1), SUBJECT % 2, town=town, mail=[f"secret{k}@a.example" for k in range(300)]
    )
    rows = load(table.to_csv(index=False))
    assert rows.dropped == ["mail"] and rows.columns[1]["levels"] == ["common"]
    assert "secret" not in repr([rows.columns, rows.preprocessing, rows.notes, rows.warnings])


def test_a_frames_index_counts_and_may_be_the_group(load):
    content = (
        frame(normal(300, 2), SUBJECT % 2, patient_id=SUBJECT).set_index("patient_id").to_parquet()
    )
    with pytest.raises(GibbscertError, match="column 'patient_id'"):
        load(content, "t.parquet")
    rows = load(content, "t.parquet", group="patient_id")
    assert len(rows.y) + rows.held_out == 30


def test_a_models_rounded_probabilities_are_no_copies(tmp_path):
    p = np.random.default_rng(0).dirichlet([0.1] * 3, 2000).round(2)
    table = pd.DataFrame(p).add_prefix("p").assign(label=p.argmax(1), prediction=p.argmax(1))
    table.to_csv(tmp_path / "a.csv", index=False)
    assert main(["audit", str(tmp_path / "a.csv")]) == 0


def test_measurements_are_no_ids_and_a_lone_value_is_not_stored(load):
    columns = {"body_mass_index": 25 + normal(300), "population": np.arange(300) ** 2 + 7}
    rows = load(frame(normal(300, 1), SUBJECT % 2, **columns).to_csv(index=False))
    assert rows.dropped == []
    phone = np.where(np.arange(20)[:, None], np.nan, 5837241486.0)
    assert "5837241" not in repr(table_step([{"name": "phone"}], phone, scale=True))


def test_the_marks_of_a_table_are_of_all_its_columns_and_not_of_a_calendar(load):
    content = categories(4).to_csv(index=False)
    assert load(content).marks == load(content, drop=["x0"]).marks
    tables = (
        frame(normal(600, 2, seed=k), np.arange(600) % 2, hour=np.arange(600) % 24) for k in (0, 1)
    )
    first, second = (set(load(table.to_csv(index=False)).marks) for table in tables)
    assert first.isdisjoint(second)


def test_a_table_of_categories_is_known_shuffled_and_not_by_its_ids(load):
    def marks(seed, order=None):
        generator = np.random.default_rng(seed)
        table = pd.DataFrame({name: generator.choice([*"abc"], 400) for name in ("u", "outcome")})
        table = table.sample(frac=1, random_state=order) if order else table
        ids = {"ticket": [f"T{k:03}" for k in range(400)], "number": np.arange(400) * 7919 % 10007}
        return set(load(table.assign(**ids).to_csv(index=False)).marks)

    assert marks(0) & marks(0, order=1) and marks(0).isdisjoint(marks(1))
