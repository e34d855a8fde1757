"""Write gibbs/certificate.json, and the drawn networks that it certifies to gibbs/networks.h5."""

from collections.abc import Mapping
from functools import cached_property
from statistics import fmean
from typing import Any

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError, StaleInputError
from gibbscert.base.files import read_json
from gibbscert.bounds.free_energy import stepping_stones
from gibbscert.certificate.schema import Certificate, write_certificate
from gibbscert.jobs.job import Job, digest
from gibbscert.methods.gibbs.drawn import DrawnNetworks, drawn_claims, is_implausible
from gibbscert.methods.gibbs.integrated import gibbs_claims
from gibbscert.methods.gibbs.keys import GibbsKeys
from gibbscert.methods.gibbs.spec import CertifyGibbs
from gibbscert.methods.gibbs.thesis import thesis_variants
from gibbscert.methods.gibbs.whole_posterior import Thinned, range_once_claims
from gibbscert.methods.shared.caveats import RERUN_IS_COUNTED
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.final_check import raw_rows
from gibbscert.methods.shared.spec import CertifySettings
from gibbscert.sampling.convergence import thinned_chains
from gibbscert.sampling.precision import repeatable_arithmetic

IMPLAUSIBLE = (
    "The drawn networks have a mean U of {potential:.1f}, far above the upper limit of "
    "{neg_log_z_upper:.1f} on -log Z. They are not draws from the Gibbs posterior: raise "
    "hmc.warmup."
)


def _ladder_warnings(diagnostics: Mapping[str, Any], concave: list[float]) -> list[str]:
    """Return the diagnostics' messages, with warnings where g(β) is concave or its slope does not
    match the variance of U."""
    warnings = [f"{advice} {RERUN_IS_COUNTED}" for advice in diagnostics["messages"]]
    if concave:
        warnings.append(
            f"g(β) is concave at β = {', '.join(f'{beta:g}' for beta in concave)}, so the "
            "trapezium may fall short there. Add nodes nearby, or quote a certificate that does "
            "not use it: that of the whole posterior, or of the drawn networks."
        )
    return warnings + [
        "Between β = {:g} and {:g} the slope of g does not match -Var U. ".format(*check["betas"])
        + "Add a node between them, or raise hmc.warmup."
        for check in diagnostics["slope_checks"]
        if not check["consistent"]
    ]


class GibbsCertificate:
    """A Gibbs certificate under construction. It starts with the claims that follow from
    diagnostics.json, and each `add_` method reads the draws themselves."""

    def __init__(self, job: Job[CertifyGibbs.Inputs, CertifySettings]) -> None:
        """Read diagnostics.json, and make the claims that follow by thermodynamic integration."""
        self.inputs, self.keys = job.inputs, job.settings.keys(GibbsKeys)
        self.certifying, diagnostics = Certifying(job), read_json(job.inputs.diagnostics)
        self.setting, self.nodes = self.certifying.setting, diagnostics["nodes"]
        for node in self.nodes:
            self.certifying.require_same_inputs(node, job.inputs.diagnostics)
        self.claims, self.section = gibbs_claims(self.setting, self.nodes)
        if self.keys.thesis_arithmetic:
            self.claims += thesis_variants(self.setting, self.nodes)
        self.warnings = _ladder_warnings(diagnostics, self.section["convexity"]["concave_at"])
        self.stages = {f"chains_{node['beta']}": node["provenance"] for node in self.nodes}
        self.stages["diagnostics"] = diagnostics["provenance"]

    @cached_property
    def _draws(self) -> list[dict[str, Any]]:
        """The series that the chains recorded at each β, each of shape [chains, draws]."""
        found = []
        for file, node in zip(self.inputs.chains, self.nodes, strict=True):
            chains = hdf5.read(file, "chains", only=["draws"])
            if any(chains.meta[key] != node[key] for key in ("beta", "inputs", "settings")):
                raise StaleInputError.of(self.inputs.diagnostics, file.name)
            found.append({name: series.T for name, series in chains.group("draws").items()})
        return found

    def thinned_draws(self) -> list[Thinned]:
        """Return the losses at each β, thinned to their effective sample size."""
        return [
            {
                "cross_entropy": thinned_chains(each["train_cross_entropy"], node["ess"]),
                "zero_one": thinned_chains(each["train_zero_one"], node["ess_zero_one"]),
            }
            for each, node in zip(self._draws, self.nodes, strict=True)
        ]

    def add_stepping_stones(self) -> None:
        betas = [node["beta"] for node in self.nodes]
        works = stepping_stones(betas, [each["potential"] for each in self._draws])
        self.section["stepping_stones"] = {"neg_log_z": fmean(works), "works": works}

    def _forward_works(self) -> list[float | None]:
        """Return the work of each forward path, or None where it is not finite. The paths'
        provenance, gradients and warnings are added to the certificate."""
        [pilot_file] = self.inputs.pilot
        pilot, works = hdf5.read(pilot_file, "pilot", only=[]), []
        self.certifying.require_same_inputs(pilot.meta, pilot_file)
        self.stages["gibbs_pilot"] = pilot.meta["provenance"]
        self.section["gradients"] += pilot.meta["gradients"]
        for number, file in enumerate(self.inputs.forward):
            path = hdf5.read(file, "work", only=[]).meta
            self.certifying.require_same_inputs(path, file, pilot=digest(pilot))
            if (path["direction"], path["path"]) != ("forward", number):
                raise GibbscertError(f"{file} is a copy of another path. Delete it and run again.")
            self.stages[f"forward_{number}"] = path["provenance"]
            self.section["gradients"] += path["gradients"]
            works.append(path["work"])
            if path["overheated"]:
                self.warnings.append(
                    f"Forward path {number} overheated (its steps were unstable), so the upper "
                    "limit of -log Z is loose. Set free_energy.step_scale to "
                    f"{self.keys.free_energy.step_scale / 2:.2g}. {RERUN_IS_COUNTED}"
                )
        return works

    def add_drawn(self, networks: DrawnNetworks, errors: list[int]) -> None:
        """Add the claims about the drawn networks. Call it after `add_stepping_stones`. Only the
        settings decide which works bound the free energy F, and never their values."""
        source, stones = self.keys.free_energy.bound, self.section["stepping_stones"]["works"]
        works = self._forward_works() if source == "paths" else stones
        drawn = self.section["drawn"] = networks.section(errors, source, works)
        self.claims += drawn_claims(self.setting, drawn, self.section["failed_betas"])
        if is_implausible(self.setting, drawn):
            self.warnings.append(IMPLAUSIBLE.format(**drawn))

    def add_whole_posterior(self) -> None:
        """Add the claims about the whole posterior. Call it after `add_drawn`, whose works it
        uses."""
        section, at_one = self.section, self.thinned_draws()[-1]
        claims, section["range_once"] = range_once_claims(
            self.setting, at_one, section["drawn"], section["failed_betas"]
        )
        self.claims += claims

    def networks(self) -> DrawnNetworks:
        raw = raw_rows(self.certifying, self.inputs.data)
        return DrawnNetworks(self.certifying, raw, self.inputs.chains[-1])

    def content(self) -> Certificate:
        return self.certifying.content(
            "gibbs", self.claims, self.section, self.stages, self.warnings
        )


@repeatable_arithmetic()
def run(job: Job[CertifyGibbs.Inputs, CertifySettings]) -> None:
    """Bound the risk of the Gibbs posterior, and of each chain's last draw at β = 1. Write those
    networks to gibbs/networks.h5, and all the claims to gibbs/certificate.json."""
    made = GibbsCertificate(job)
    made.add_stepping_stones()
    networks = made.networks()
    made.add_drawn(networks, networks.count_errors())
    made.add_whole_posterior()
    hdf5.write(job.outputs[1], "networks", networks.stored.arrays, networks.stored.meta)
    write_certificate(job.output, made.content())
