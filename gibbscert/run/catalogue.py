"""List the tables and figures that a config asks for, and the files that each is drawn from."""

import json
from pathlib import Path

from gibbscert.base.errors import GibbscertError
from gibbscert.config.resolve import Config, Run
from gibbscert.config.sweeps import Sweep
from gibbscert.methods.gibbs.keys import GibbsKeys
from gibbscert.methods.gibbs.spec import BothSides, Chains, Diagnostics
from gibbscert.methods.shared.spec import Combine

TABLES = [*(f"table_4_{k}" for k in range(1, 7)), "poster", "methods", "corrections"]
TABLES += ["certificates"]
TOY_FIGURES = ["toy_prior", "toy_objective", "toy_methods"]
FREE_ENERGY = "free_energy"
_OF_METHOD = {"gibbs": ["traces", "diagnostics", "integrand"], "annealed": ["annealing"]}
DRAWN_FROM = {  # by kind of figure, the file of each experiment that it shows
    "annealing": Path("annealed", "certificate.json"),
    FREE_ENERGY: BothSides.at(),
    **dict.fromkeys(["ece", "diagnostics", "integrand"], Diagnostics.at()),
}


def selected(config: Config) -> list[str]:
    return list(dict.fromkeys(config.study.run))


def certificates(config: Config) -> list[str]:
    return [f"results/{name}/certificate.json" for name in selected(config)]


def _with_chains(config: Config) -> list[str]:
    return [name for name in selected(config) if "gibbs" in config.run(name).experiment.methods]


def diagnostics(config: Config) -> list[str]:
    return [f"results/{name}/diagnostics.json" for name in _with_chains(config)]


def free_energy_figures(config: Config) -> list[str]:
    return [f"{FREE_ENERGY}_{name}" for name in _with_chains(config)]


def _kind_and_subject(figure: str) -> tuple[str, str]:
    if figure.startswith(f"{FREE_ENERGY}_"):
        return FREE_ENERGY, figure.removeprefix(f"{FREE_ENERGY}_")
    kind, _, subject = figure.partition("_")
    return kind, subject


def kinds_of_figure(run: Run) -> list[str]:
    return [kind for method in run.experiment.methods for kind in _OF_METHOD.get(method, [])]


def figures(config: Config) -> list[str]:
    """Return the figures of the selected experiments. The side studies have targets of their
    own.
    """
    own = (f"{k}_{name}" for name in selected(config) for k in kinds_of_figure(config.run(name)))
    return ["methods", *(["ece"] if diagnostics(config) else []), *own]


def figure_settings(config: Config, figure: str) -> str:
    kind, subject = _kind_and_subject(figure)
    experiments = selected(config) if figure in ("methods", "ece") else []
    return json.dumps({"kind": kind, "subject": subject, "experiments": experiments})


def figure_inputs(config: Config, figure: str) -> list[str]:
    """Return the files that a figure is drawn from. The traces are not covered, since the
    workflow may know their chains only after a checkpoint.
    """
    kind, subject = _kind_and_subject(figure)
    if figure in ("methods", "ece"):
        return certificates(config) if figure == "methods" else diagnostics(config)
    if figure in TOY_FIGURES:
        return ["results/toy/toy.h5"]
    if kind == "sweep":
        return [f"results/sweeps/{subject}/sweep.json"]
    if kind in DRAWN_FROM and subject:
        return [f"results/{subject}/{DRAWN_FROM[kind]}"]
    raise GibbscertError(f"There is no figure {figure!r}. docs/how-to/run-a-study.md lists them.")


def sweep_target(sweep: Sweep) -> Path:
    return Chains.at(beta=1.0) if sweep.measure == "chains" else Combine.at()


def sweep_inputs(config: Config, name: str) -> list[str]:
    return [f"results/{p}/{sweep_target(config.sweeps[name])}" for p in config.points(name)]


def sweep_settings(config: Config, name: str) -> str:
    limits = [
        config.run(point).keys(GibbsKeys).diagnostics.as_json() for point in config.points(name)
    ]
    return json.dumps({"sweep": config.sweeps[name].as_json(), "limits": limits})
