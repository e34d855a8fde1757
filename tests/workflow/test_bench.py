"""A researcher's study: the manual's example, and what a sweep pays for."""

import csv
import math
import re
import subprocess
import sys
from statistics import fmean, stdev

import pytest
import yaml

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.certificate.claims import risk_of, rows_of
from gibbscert.config.resolve import resolve
from gibbscert.methods.reports.sweep import _of_certificate
from gibbscert.report.sweeps import sweep_table
from gibbscert.report.tables import all_tables
from gibbscert.report.text import as_latex
from gibbscert.report.wording import headline
from tests.docs.pages import PAGES
from tests.support import command, how_to

PAGE = PAGES["own-prior"].read_text("utf-8") + how_to("own-bound", "own-force")


def swept(**sweep):
    return resolve({"seed": 5, "sweeps": {"s": {"experiment": "digits", **sweep}}})


def test_each_run_of_a_grid_pays_for_all_of_them():
    grid = {"prior.variance": [0.1, 1], "model.hidden": [[], [4], [4, 4]]}
    config = swept(grid=grid, seeds=2, overrides={"candidates": 7})
    runs = [config.run(point) for point in config.points("s")]
    assert {run.experiment.candidates for run in runs} == {7 * 12}
    assert (
        len({(r.seed, r.experiment.prior.variance, *r.experiment.model.hidden) for r in runs}) == 12
    )
    assert {run.seed for run in runs} == {5, 6}
    assert swept(key="lambda", values=[0.5, 1]).points("s") == ["sweeps/s/at_0.5", "sweeps/s/at_1"]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({}, "give a grid"),
        ({"key": "seed", "values": [1], "grid": {"delta": [0.1]}}, "either grid, or key"),
        ({"grid": {"seed": [1, 2]}, "seeds": 2}, "seeds repeats"),
        ({"grid": {"lambda": [1, 1]}}, "a value twice"),
        ({"grid": {"prior.tail": ["laplace"]}}, "Did you mean 'tails'"),
        ({"grid": {k: list(range(1, 1000)) for k in "abcd"}}, "the limit is 1,000"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_named(sweep, message):
    with pytest.raises(GibbscertError, match=message):
        swept(**sweep)


def test_values_that_a_folders_name_would_confuse_are_two_runs():
    own = {"t": {"data": {"train": "t.csv", "label": "y"}}}
    sweep = {"experiment": "t", "grid": {"tolerance": [10, "10%"]}}
    config = resolve({"experiments": own, "sweeps": {"s": sweep}})
    assert [config.run(each).experiment.tolerance for each in config.points("s")] == [10, "10%"]
    assert config.points("s")[0] == "sweeps/s/at_10"


def test_one_list_of_constants_serves_every_prior_of_a_sweep():
    overrides = {"constants": ["map"], "model": {"hidden": []}}
    config = swept(grid={"prior.map": [None, "mine:Mine"]}, overrides=overrides)
    maps = [config.run(each).experiment.prior.map for each in config.points("s")]
    assert maps == [None, "mine:Mine"]


def test_values_by_name_take_each_others_place_whole():
    values = [{"*": 1}, {"*": 1, "*.weight": 2}, {"*": 1, "*weight": 2}]
    base = {"prior": {"variance": {"*": 3, "*.bias": 4}}}
    config = swept(grid={"prior.variance": values}, overrides=base)
    assert [config.run(point).experiment.prior.variance for point in config.points("s")] == values


def test_a_hold_outs_row_has_the_rows_that_it_rests_on(tabled):
    row, entry = _of_certificate(file := tabled / "certificate.json"), headline(read_json(file))
    assert (row["method"], row["n"], row["train_zero_one"]) == (
        "holdout",
        rows_of(entry),
        risk_of(entry),
    )


def test_a_sweep_of_an_earlier_release_still_gives_its_table():
    rows = [{"value": 1, "certificate": 0.12341, "status": "rigorous"}]
    table = sweep_table({"experiment": "e", "key": "k", "measure": "certificate", "rows": rows})
    assert (table.rows, table.note[-5:]) == ([["1", "0.1235", "rigorous"]], "by 1.")


def test_a_users_experiment_gets_a_table_without_the_thesis(tabled):
    certificate = read_json(tabled / "certificate.json")
    tables = all_tables({"t": certificate})
    assert tables["methods"] == (table := tables["certificates"])
    assert table.columns[2:6] == ["n", "error", "complexity", "certificate"]
    assert not re.search("ublished|Ujv|thesis", as_latex(table))
    held = next(e for e in certificate["certificates"] if e["method"] == "holdout")
    assert table.rows[-1][2:5] == [str(held["n"]), f"{held['risk']:.4f}", "n/a"]


@pytest.mark.slow
def test_the_example_gives_a_mean_and_an_sd_of_three_seeds(tmp_path):
    [prior, *snippets], [config] = (
        re.findall(f"```{k}\n(.*?)```", PAGE, re.S) for k in ("python", "yaml")
    )
    (tmp_path / "horseshoe.py").write_text(prior)
    config = yaml.safe_load(config)
    config["experiments"]["linear"]["anneal"] = {"steps": 6, "pilot_steps": 6}
    grid = config["sweeps"]["priors"]["grid"]
    grid |= {key: values[-1:] for key, values in grid.items()}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    command("gibbscert", "run", "sweep_priors", "--configfile", "study.yaml", cwd=tmp_path)

    results = tmp_path / "results"
    row = next(iter(csv.DictReader((results / "tables/sweep_priors.csv").read_text().splitlines())))
    each = [read_json(f) for f in results.glob("sweeps/priors/at_horseshoe*/certificate.json")]
    values = [certificate["certificates"][0]["value"] for certificate in each]
    assert sorted(certificate["provenance"]["seed"] for certificate in each) == [0, 1, 2]
    assert 0 <= float(row["certificate"]) - fmean(values) < 1e-4
    assert float(row["certificate_sd"]) == pytest.approx(stdev(values), rel=1e-3)
    assert each[0]["methods"]["annealed"]["beta_1"]["selection_cost"] == pytest.approx(math.log(3))
    assert rf"{row['certificate']} $\pm$" in (results / "tables/sweep_priors.tex").read_text()
    assert (results / "figures/sweep_priors.pdf").is_file()

    script = "\n".join(snippets).replace('"steps": 200', '"steps": 20, "pilot_steps": 12')
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
