"""The tables and figures that a config gives rise to, and what each is drawn from."""

from gibbscert.config.resolve import Config
from gibbscert.config.slices import Settings
from gibbscert.errors import GibbscertError

TABLES = [*(f"table_4_{k}" for k in range(1, 7)), "poster", "methods", "corrections"]
TOY_FIGURES = ["toy_prior", "toy_objective", "toy_methods"]
_OF_METHOD = {"gibbs": ["traces", "diagnostics", "integrand"], "annealed": ["annealing"]}


def selected(config: Config) -> list[str]:
    return list(dict.fromkeys(config.study.run))


def certificates(config: Config) -> list[str]:
    return [f"results/{name}/certificate.json" for name in selected(config)]


def diagnostics(config: Config) -> list[str]:
    names = (name for name in selected(config) if "gibbs" in config.run(name).experiment.methods)
    return [f"results/{name}/diagnostics.json" for name in names]


def figures(config: Config) -> list[str]:
    """Those of the selected experiments; the side studies have targets of their own."""
    own = (
        f"{kind}_{name}"
        for name in selected(config)
        for method in config.run(name).experiment.methods
        for kind in _OF_METHOD.get(method, [])
    )
    return ["methods", *(["ece"] if diagnostics(config) else []), *own]


def figure_settings(config: Config, figure: str) -> Settings:
    kind, _, subject = figure.partition("_")
    return {"kind": kind, "subject": selected(config) if figure in ("methods", "ece") else subject}


def figure_inputs(config: Config, figure: str) -> list[str]:
    """Of all but the traces, whose chains the workflow may only know after a checkpoint."""
    kind, _, subject = figure.partition("_")
    if figure in ("methods", "ece"):
        return certificates(config) if figure == "methods" else diagnostics(config)
    if figure in TOY_FIGURES:
        return ["results/toy/toy.h5"]
    if kind == "sweep":
        return [f"results/sweeps/{subject}/sweep.json"]
    if kind == "annealing":
        return [f"results/{subject}/annealed/certificate.json"]
    if kind in _OF_METHOD["gibbs"]:
        return [f"results/{subject}/diagnostics.json"]
    raise GibbscertError(f"There is no figure {figure!r}. docs/workflow.md lists them.")


def sweep_inputs(config: Config, name: str) -> list[str]:
    points, chains = config.points(name), config.sweeps[name].measure == "chains"
    return [f"results/{p}/{'chains/beta_1.0.h5' if chains else 'certificate.json'}" for p in points]


def sweep_settings(config: Config, name: str) -> Settings:
    limits = [
        config.run(point).experiment.diagnostics.model_dump() for point in config.points(name)
    ]
    return {**config.sweeps[name].model_dump(mode="json"), "limits": limits}
