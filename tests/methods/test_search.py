import math

import pytest

from gibbscert.base import hdf5
from gibbscert.config.designs import designs
from gibbscert.config.resolve import resolve
from gibbscert.methods.shared import search
from gibbscert.methods.shared.search_trials import Score
from gibbscert.methods.shared.spec import PriorStage
from gibbscert.methods.verification.verify import verify
from tests.support import patients, table_pipeline

pytestmark = pytest.mark.slow

OPEN = {
    "methods": ["annealed"],
    "model": {"hidden": None},
    "prior": {"variance": None},
    "search": {"hidden": [[], [2]], "variance": [1e-6, 3], "steps": 8},
    "anneal": {"sampler": "hmc", "leapfrog_steps": 2},
}


def test_every_prior_is_paid_for_and_workers_change_nothing(tmp_path, monkeypatch):
    certificate = table_pipeline(tmp_path / "a", patients(), OPEN).certificate()
    prior, section = certificate["prior"], certificate["methods"]["annealed"]
    assert all("score" in each for each in prior["search"])
    assert (certificate["candidates"], prior["variance"]) == (4, 3)  # of 8 designs
    assert section["beta_1"]["selection_cost"] == pytest.approx(math.log(4))
    assert verify(tmp_path / "a") == []
    monkeypatch.setattr(search, "WORTH_WORKERS", 0)
    file = table_pipeline(tmp_path / "b", patients(), OPEN, threads=2).make("prior.h5")
    assert hdf5.read(file, "prior").meta["search"] == prior["search"]


def searched_with(tmp_path, monkeypatch, value_of, complexity=400):
    """The default search, on made-up scores whose noise is 0.01."""

    def scores(_, trial):
        return [Score(value_of(design), complexity, 0.01) for design in trial.designs]

    monkeypatch.setattr(search, "scores", scores)
    keys = {"model": {"hidden": None}, "prior": {"variance": None}}
    return hdf5.read(table_pipeline(tmp_path, patients(), keys).make("prior.h5"), "prior").meta


@pytest.mark.parametrize(
    ("by_width", "tried", "finalists", "chosen"),
    [
        ({0: 0.2, 16: 0.3, 64: 0.1}, 12, 0, []),
        ({0: 0.3, 16: 0.2, 64: 0.1}, 14, 0, [64]),
        ({0: 0.3, 16: 0.2, 64: 0.199}, 14, 2, [16]),
        ({0: 0.3, 16: 0.2, 64: 0.195}, 14, 2, [64]),
    ],
)
def test_a_hopeless_design_is_not_tried_and_is_paid_for(
    tmp_path, monkeypatch, by_width, tried, finalists, chosen
):
    def value_of(design):
        others = (design.variance != 3) + (design.path_p_min is None)
        return by_width[sum(design.model.hidden)] + 0.05 * others

    prior = searched_with(tmp_path, monkeypatch, value_of)
    assert sum("score" in each for each in prior["search"]) == tried
    assert sum("final_score" in each for each in prior["search"]) == finalists
    assert (prior["model"]["hidden"], prior["variance"], prior["candidates"]) == (chosen, 3, 9)


def test_no_wider_network_is_tried_while_the_units_carry_little(tmp_path, monkeypatch):
    prior = searched_with(tmp_path, monkeypatch, lambda d: 0.3 - sum(d.model.hidden) / 1000, 100)
    assert prior["model"]["hidden"] == [16]


def test_the_next_wider_prior_gets_a_second_look(tmp_path, monkeypatch):
    def value_of(design):
        others = (design.variance != 0.3) + (design.path_p_min is None) + len(design.model.hidden)
        return 0.2 + 0.05 * others

    tried = searched_with(tmp_path, monkeypatch, value_of)["search"]
    assert [each["variance"] for each in tried if "final_score" in each] == [0.3, 3]


def test_the_pilot_shortens_only_a_path_whose_steps_were_left_open(tmp_path):
    def planned(**anneal):
        run = table_pipeline(tmp_path, patients(), {"anneal": anneal})
        return len(hdf5.read(run.make("annealed/pilot.h5"), "pilot")["plan/betas"]) - 1

    assert planned(steps=3000) == 15_000
    assert 20 < planned(steps=3000, least_steps=4) < 5000


def test_a_path_with_a_floor_of_its_own_certifies_the_experiments_loss(tmp_path):
    run = table_pipeline(tmp_path, patients(), {**OPEN, "search": {"hidden": [[]], "steps": 8}})
    job = run.job(run.stage_for(PriorStage.at()))
    search.write_prior(job, job.settings.designs[-1], hdf5.read(tmp_path / "data.h5", "data"))
    run.finished.add(PriorStage.at())
    assert run.certificate()["prior"]["path_p_min"] == 0.3
    assert (len(job.settings.designs), run.certificate()["candidates"]) == (6, 3)  # the variances
    assert verify(tmp_path) == []


def test_what_the_config_names_is_not_searched():
    def searched(**keys):
        run = resolve({"experiments": {"t": {"data": {"source": "digits"}, **keys}}}).run("t")
        return {(each.model.activation, each.path_p_min) for each in designs(run.experiment)}

    assert searched() == {("tanh", None), ("tanh", 0.3)}
    assert searched(model={"activation": "relu"}, loss={"p_min": 1e-4}) == {("relu", None)}
    assert searched(model={"hidden": [5]}) == {("relu", None)}
    assert searched(model={"hidden": [5]}, search={"p_min": 0.1}) == {("relu", None), ("relu", 0.1)}


def test_the_recorded_config_gives_the_same_search():
    first = resolve({"experiments": {"t": {"data": {"source": "digits"}}}}).run("t").experiment
    again = resolve({"experiments": {"t": first.as_json()}}).run("t").experiment
    assert designs(again) == designs(first)
    assert again.anneal.least_steps == first.anneal.least_steps == 400
