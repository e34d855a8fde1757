"""Resolve a config, as it was written, into the full settings of every experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import create_model

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.config import presets
from gibbscert.config.messages import check_keys, validated
from gibbscert.config.methods import METHODS, keys_of
from gibbscert.config.plain import TOO_DEEP, plain
from gibbscert.config.schema import Experiment, Study
from gibbscert.config.sweeps import Sweep
from gibbscert.config.values import Section

RESERVED = ("tables", "figures", "sweeps", "toy", "logs", "report.html", "README.md")
_WHOLE = ("draws", "variance", "tails", "smooth", "rank", "scales")  # replaced, never merged
Keys = TypeVar("Keys", bound=Section)


@cache
def experiment_model() -> type[Experiment]:
    """Return the class of an experiment that has the keys of every method."""
    bases: Any = (*map(keys_of, METHODS), Experiment)
    return create_model("Experiment", __base__=bases)


def merged(base: Mapping[str, Any], *layers: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with the layers merged in, section by section. Later layers win.

    Values by β or by name are replaced whole.
    """
    result = dict(base)
    for layer in layers:
        for key, value in layer.items():
            below = result.get(key)
            sections = (
                isinstance(value, Mapping) and isinstance(below, Mapping) and key not in _WHOLE
            )
            result[key] = merged(below or {}, value) if sections else value
    return result


def nested(key: str, value: Any) -> dict[str, Any]:
    """Return a dotted key as nested dicts: `a.b` and 1 give {"a": {"b": 1}}."""
    if key.count(".") > limits.MOST_CONFIG_DEPTH:
        raise GibbscertError(f"Config: {TOO_DEEP}")
    first, _, rest = key.partition(".")
    return {first: nested(rest, value) if rest else value}


@dataclass(frozen=True)
class Run:
    """Holds one experiment, with the top-level keys that its results depend on."""

    experiment: Experiment
    seed: int
    delta: float

    def keys(self, of_method: type[Keys]) -> Keys:
        """Return the experiment, typed as one method's keys."""
        assert isinstance(self.experiment, of_method)
        return self.experiment


@dataclass(frozen=True)
class Config:
    """Holds a checked config, with every experiment and sweep spelt out."""

    study: Study
    runs: dict[str, Run]  # by folder under results/; a sweep's point is sweeps/<name>/<value>
    sweeps: dict[str, Sweep]
    unusable: dict[str, GibbscertError]  # built-in experiments that `defaults` makes invalid

    def run(self, name: str) -> Run:
        """Return the experiment of this name, or raise an error if it is unknown or invalid."""
        if name in self.unusable:
            raise self.unusable[name]
        if name not in self.runs:
            named = [known for known in self.runs if "/" not in known]
            raise GibbscertError(f"There is no experiment {name!r}. {suggestion(name, named)}")
        return self.runs[name]

    def points(self, sweep: str) -> list[str]:
        """Return the names of a sweep's runs."""
        if sweep not in self.sweeps:
            raise GibbscertError(f"There is no sweep {sweep!r}. {suggestion(sweep, self.sweeps)}")
        return [f"sweeps/{sweep}/{point.folder}" for point in self.sweeps[sweep].points()]


def _sweep_runs(
    study: Study, name: str, sweep: Sweep, written: Mapping[str, Mapping[str, Any]]
) -> dict[str, Run]:
    """Return a sweep's runs by folder. `written` has each experiment's keys, not yet checked."""
    where, runs = f"sweeps.{name}.", {}
    if sweep.experiment not in written:
        hint = suggestion(sweep.experiment, written)
        raise GibbscertError(
            f"Config: {where}experiment: no experiment {sweep.experiment!r}. {hint}"
        )
    for point in sweep.points():
        values = merged(written[sweep.experiment], sweep.overrides)
        shared = {"seed": study.seed + point.repeat, "delta": study.delta}
        for key, value in point.values.items():
            if key in shared:
                shared[key] = value
            else:
                values = merged(values, nested(key, value))
        top, own = validated(Study, shared, where), validated(experiment_model(), values, where)
        if sweep.measure == "certificate":  # a union bound, so that the best run may be quoted
            own.candidates *= sweep.runs
        runs[f"sweeps/{name}/{point.folder}"] = Run(own, top.seed, top.delta)
    if len(runs) < sweep.runs:
        raise GibbscertError(f"Config: {where}values has a value twice. Remove one.")
    return runs


def resolve(config: Mapping[str, Any]) -> Config:
    """Return the checked config, or raise one `GibbscertError` about its first fault."""
    study = validated(Study, {k: v for k, v in plain(config).items() if v is not None})
    check_keys(experiment_model(), study.defaults, "defaults.")
    written, runs, sweeps, unusable = {}, {}, {}, {}
    for name in {**study.experiments, **presets.EXPERIMENTS}:
        if name in RESERVED:
            raise GibbscertError(f"Config: experiments.{name}: that name is taken. Choose another.")
        own = study.experiments.get(name, {})
        check_keys(experiment_model(), own, f"experiments.{name}.")
        written[name] = merged(presets.EXPERIMENTS.get(name, {}), study.defaults, own)
        where = f"experiments.{name}." if name in study.experiments else "defaults."
        try:
            runs[name] = Run(
                validated(experiment_model(), written[name], where), study.seed, study.delta
            )
        except GibbscertError as error:
            if name in study.experiments or name in study.run:
                raise
            unusable[name] = error
    for name in {**presets.SWEEPS, **study.sweeps}:
        values = merged(presets.SWEEPS.get(name, {}), own := study.sweeps.get(name, {}))
        if "grid" in own:  # a grid replaces a built-in sweep's key and values
            values = {k: v for k, v in values.items() if k in own or k not in ("key", "values")}
        if name not in study.sweeps and values["experiment"] in unusable:
            continue
        sweeps[name] = validated(Sweep, values, f"sweeps.{name}.")
        runs.update(_sweep_runs(study, name, sweeps[name], written))
    for name in study.run:
        if name not in written:
            raise GibbscertError(
                f"Config: run: no experiment {name!r}. {suggestion(name, written)}"
            )
    return Config(study, runs, sweeps, unusable)
