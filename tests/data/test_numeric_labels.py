"""A regression's label has the scale that the user meant, or the run stops."""

import numpy as np
import pandas as pd
import pytest
from torch import nn

import gibbscert
from gibbscert.base.errors import GibbscertError
from gibbscert.cli.main import main
from gibbscert.config.schema import DataKeys
from gibbscert.config.task import Task
from gibbscert.data.numeric_labels import in_table
from gibbscert.data.readers.cells import Reading
from gibbscert.data.readers.files import read_rows
from gibbscert.methods.shared.own_files import load_own

PRICES = [f"{100 + k}.{215 + k}" for k in range(60)]
AREAS = [f"{40 + k},{k % 9}" for k in range(60)]


def saved(folder, sep="\t", **columns):
    pd.DataFrame({"price": PRICES, **columns}).to_csv(folder / "t.csv", sep=sep, index=False)
    return folder / "t.csv"


@pytest.mark.parametrize(
    ("sep", "other", "first"),
    [
        *((sep, AREAS, 100215) for sep in "\t;,|"),
        (";", ["61.3"] * 60, 100.215),
        (",", range(60), 100.215),
        (",", ["1,2", "3", "1,2,4"] * 20, 100.215),
    ],
)
def test_it_takes_the_decimal_mark_that_the_file_shows(tmp_path, sep, other, first):
    cells = read_rows(saved(tmp_path, sep, other=other), Reading(header=True))
    assert in_table(cells, "price", None)[0] == first


@pytest.mark.parametrize("others", [{"a": range(60)}, {"a": AREAS, "b": ["0.5"] * 60}])
def test_it_needs_the_option_if_the_file_shows_no_mark_or_both(tmp_path, others):
    cells = read_rows(saved(tmp_path, **others), Reading(header=True))
    with pytest.raises(GibbscertError, match=r"line 2, column 'price'.*`decimal`"):
        in_table(cells, "price", None)
    assert in_table(cells, "price", ",")[0] == 100215


def test_certify_and_audit_count_an_error_of_thousands(tmp_path, capsys):
    file = saved(tmp_path, area=AREAS, prediction=PRICES[1:] + PRICES[:1])
    assert (
        load_own(DataKeys(train=str(file), label="price"), 0, Task(regression=True)).y.min() > 1e5
    )
    flags = "--label", "price", "--tolerance", "500", "--require", "error<=0.5"
    assert main(["audit", str(file), *flags]) == 1
    assert "60 of 60" in capsys.readouterr().out


STAYS = pd.Series(pd.to_timedelta(np.arange(60) * 3000 + 500, unit="s"))
TIMES = {
    "seconds": STAYS.dt.as_unit("s"),
    "nanoseconds": STAYS.dt.as_unit("ns").to_numpy(),
    "objects": np.array(list(STAYS.dt.as_unit("ns").to_numpy()), object),
    "dates": pd.Timestamp("2020") + STAYS,
    "in a time zone": pd.Timestamp("2020", tz="UTC") + STAYS,
}


@pytest.mark.parametrize("kind", TIMES)
def test_a_duration_or_a_date_needs_a_unit(kind):
    x, y = np.random.default_rng(0).standard_normal((60, 2)), TIMES[kind]
    calls = (
        lambda: gibbscert.CertifiedRegressor(tolerance=3600).fit(x, y),
        lambda: gibbscert.CertifiedRegressor(tolerance=3600).fit(pd.DataFrame(x), y),
        lambda: gibbscert.certify(nn.Linear(2, 1), x, y, tolerance=3600),
        lambda: gibbscert.audit(lambda rows: rows[:, 0], x, y, tolerance=3600),
        lambda: gibbscert.audit(lambda _: y, x, x[:, 0], tolerance=3600),
    )
    for call in calls:
        with pytest.raises(GibbscertError, match="needs its unit"):
            call()


def test_a_duration_in_a_file_needs_a_unit(tmp_path):
    pd.DataFrame({"stay": STAYS}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(GibbscertError, match=r"row 1, column 'stay'.*needs its unit"):
        in_table(read_rows(tmp_path / "t.parquet", Reading()), "stay", None)
