"""The part of the config that each stage depends on. A job re-runs when its slice changes."""

from typing import Any

from gibbscert.config.resolve import Run
from gibbscert.config.schema import Experiment

Settings = dict[str, Any]


def _dump(run: Run) -> Settings:
    return run.experiment.model_dump(mode="json", by_alias=True)


def _pick(run: Run, *keys: str) -> Settings:
    values = _dump(run)
    return {"seed": run.seed, **{key: values[key] for key in keys}}


def _without(section: Settings, *keys: str) -> Settings:
    return {key: value for key, value in section.items() if key not in keys}


def designs(experiment: Experiment) -> list[Settings]:
    """The networks and priors to choose between: `search` fills in what the config leaves open."""
    model, prior, search = experiment.model, experiment.prior, experiment.search
    fixed = model.hidden is not None or model.factory or model.conv
    usual = [0.003, 0.03, 0.3] if model.factory else [0.03, 0.3, 3.0]
    variances = search.variance or ([1e-4, 1e-3, 1e-2] if prior.mean == "pretrained" else usual)
    shared = {"mean": prior.mean, **({"constants": experiment.constants} if model.factory else {})}
    return [
        {"model": {**model.model_dump(), "hidden": hidden}, "variance": each, **shared}
        for hidden in ([model.hidden or []] if fixed else search.hidden)
        for each in (variances if prior.variance is None else [prior.variance])
    ]


def data(run: Run) -> Settings:
    return _pick(run, "data")


def features(run: Run) -> Settings:
    return {"features": _dump(run)["features"]}


def prior(run: Run) -> Settings:
    settings = {"seed": run.seed, "designs": designs(run.experiment)}
    if len(designs(run.experiment)) > 1:
        shared = {"beta_max", "leapfrog_steps", "persistence", "target_acceptance"}
        anneal = run.experiment.anneal.model_dump(include=shared)
        anneal["pilot_steps"] = run.experiment.search.steps
        settings |= {**_pick(run, "loss", "lambda"), "anneal": anneal}
    return settings


def chains(run: Run, beta: float) -> Settings:
    hmc = _without(_dump(run)["hmc"], "draws", "prior_draws")
    if beta == 0:  # exact draws, which no setting of the sampler touches
        plain = type(run.experiment.hmc)(chains=hmc["chains"], keep_every=hmc["keep_every"])
        hmc = _without(plain.model_dump(), "draws", "prior_draws")
    draws = run.experiment.hmc.draws_at(beta)
    return {**_pick(run, "loss", "lambda"), "beta": beta, "hmc": hmc, "draws": draws}


def diagnostics(run: Run) -> Settings:
    return _dump(run)["diagnostics"]


def mfvi_train(run: Run) -> Settings:
    mfvi = _without(_dump(run)["mfvi"], "draws", "kl_weights")
    return {**_pick(run, "loss", "lambda"), "mfvi": mfvi}


def mfvi_weighted(run: Run) -> Settings:
    return {**_pick(run, "loss"), "mfvi": _without(_dump(run)["mfvi"], "draws", "lambda_rate")}


def mfvi_evaluate(run: Run) -> Settings:
    return {**_pick(run, "loss"), "draws": run.experiment.mfvi.draws}


def pilot(run: Run) -> Settings:
    return {**_pick(run, "loss", "lambda"), "anneal": _without(_dump(run)["anneal"], "paths")}


def path(run: Run, number: int) -> Settings:
    return {**_pick(run, "loss", "lambda"), "path": number}


def ladder(run: Run) -> Settings:
    return {"nodes": run.experiment.auto_nodes}


_METHOD_KEYS = {
    "gibbs": ("betas", "auto_nodes", "hmc", "diagnostics", "thesis_arithmetic"),
    "mfvi": ("mfvi",),
    "annealed": ("anneal",),
}


def certificate(run: Run, name: str, method: str | None = None) -> Settings:
    """With the resolved config to record; one method's certificate leaves out the others' keys."""
    others = [key for m, keys in _METHOD_KEYS.items() if method not in (None, m) for key in keys]
    config = _without(_dump(run), *others, *(["methods"] if method else []))
    return {"experiment": name, "seed": run.seed, "delta": run.delta, "config": config}
