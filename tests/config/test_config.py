import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from pydantic import create_model

from gibbscert.base.errors import GibbscertError
from gibbscert.config import json_schema
from gibbscert.config.messages import fields
from gibbscert.config.resolve import experiment_model, resolve
from gibbscert.config.schema import Study
from gibbscert.config.sweeps import Sweep
from gibbscert.config.values import setting
from gibbscert.run.pipeline import jobs_for
from tests.support import ROOT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detla: 0.1", r"unknown key detla\. Did you mean 'delta'"),
        ("defaults: {hmc: {drws: 5}}", r"defaults\.hmc\.drws\. Did you mean 'draws'"),
        ("hmc: {draws: 5}", r"belongs under defaults"),
        ("delta: 1", r"delta has the value 1: it should be less than 1"),
        ("delta: 0", r"delta .*greater than 0"),
        ("delta: .nan", r"delta"),
        ("experiments: {digits: {betas: [0.5, 1.5]}}", r"digits\.betas has the value 1\.5"),
        ("defaults: {betas: [-0.1]}", r"defaults\.betas .*-0\.1"),
        ("defaults: {lambda: 2}", r"lambda .*less than 2"),
        ("defaults: {hmc: {draws: {0.5: 100}}}", r"hmc\.draws.*default"),
        ("defaults: {anneal: {paths: yes}}", r"anneal\.paths"),
        ("run: [mnsit]", r"Did you mean 'mnist'"),
        ("experiments: {mine: {}}", r"experiments\.mine\.data is missing"),
        ("experiments: {tables: {data: {source: digits}}}", r"name is taken"),
        ("experiments: {../up: {data: {source: digits}}}", r"experiments"),
        ("sweeps: {s: {experiment: digits, key: hmc.stpes, values: [1]}}", r"'steps'"),
        ("device: gpu", r"device .*'cuda'"),
    ],
)
def test_bad_input_names_the_key(text, message):
    with pytest.raises(GibbscertError, match=message):
        resolve(yaml.safe_load(text))


def test_numbers_may_arrive_as_strings():
    text = "{delta: 1e-4, defaults: {betas: [1e-4, 1, 1e0], hmc: {draws: '7', keep_every: 'null'}}}"
    run = resolve(yaml.safe_load(text)).run("binary_half")
    assert run.delta == 0.0001
    assert run.experiment.betas == [0, 0.0001, 1]
    assert run.experiment.hmc.draws_at(1.0) == 7


def test_an_experiment_overrides_defaults_which_override_presets():
    own = {"mnist": {"hmc": {"draws": {"default": 9, "1": 11}}}}
    config = resolve({"defaults": {"hmc": {"draws": 5}}, "experiments": own})
    assert config.run("binary").experiment.hmc.draws_at(1.0) == 5
    assert [config.run("mnist").experiment.hmc.draws_at(b) for b in (0.5, 1.0)] == [9, 11]
    assert config.run("mnist").experiment.model.hidden == [128, 128]


def test_each_beta_has_one_file_name():
    def settings(beta):
        jobs = jobs_for(resolve({}).run("digits"), "digits", Path(f"chains/beta_{beta}.h5"))
        return jobs[f"chains_{beta}"].settings()

    assert settings("1.0").beta == 1
    with pytest.raises(GibbscertError, match=r"beta_1\.0\.h5"):
        settings("1e0")


@pytest.mark.parametrize("file", sorted(ROOT.glob("config/*.yaml")), ids=lambda file: file.name)
def test_shipped_configs_are_valid(file):
    assert resolve(yaml.safe_load(file.read_text())).study.run


def described(model, start=""):
    """Yield each key below `model`, sections included, with its description."""
    declared = zip(fields(model).items(), model.model_fields.values(), strict=True)
    for (name, section), field in declared:
        yield start + name, field.description
        if section:
            yield from described(section, f"{start}{name}.")


def undescribed(model):
    return [key for key, text in described(model) if not (text or "").endswith(".")]


@pytest.mark.parametrize("model", [Study, Sweep, experiment_model()])
def test_every_key_has_a_description(model):
    assert undescribed(model) == []


def test_a_key_without_a_description_is_found():
    inner = create_model("Inner", bare=(int, 0))
    assert undescribed(create_model("Outer", part=(inner, setting(..., "A part.")))) == [
        "part.bare"
    ]


def test_the_docs_list_every_key():
    page = (ROOT / "docs/reference/config.md").read_text()
    tables = set(re.findall(r"\{config-keys\} (\S+)", page))
    sections = {key.rpartition(".")[0] for key, _ in described(experiment_model())} - {""}
    assert tables == sections | {"study", "sweep", "experiment", "guarantees"}


def test_defaults_need_not_suit_experiments_that_are_not_run():
    mine = {"mine": {"data": {"train": "t.csv"}}}
    config = resolve({"run": "mine", "defaults": {"data": {"label": "y"}}, "experiments": mine})
    assert config.run("mine").experiment.data.label == "y"
    with pytest.raises(GibbscertError, match="label does not go with source"):
        config.run("digits")


def test_the_schema_is_the_models_and_tells_good_configs_from_bad():
    stored = yaml.safe_load((ROOT / "workflow/schemas/config.schema.yaml").read_bytes())
    assert stored == json_schema.schema(), "run `make schema`"
    validator = jsonschema.Draft202012Validator(stored)
    for file in ROOT.glob("config/*.yaml"):
        validator.validate(yaml.safe_load(file.read_text()))
    assert not validator.is_valid({"defaults": {"hmc": {"drows": 5}}})
    assert not validator.is_valid({"experiments": {"mine": {"lambda": 2}}})


def test_delta_may_be_written_in_percent():
    assert Study(delta="2.5%").delta == 0.025
    with pytest.raises(ValueError, match="less than 1"):
        Study(delta="250%")
