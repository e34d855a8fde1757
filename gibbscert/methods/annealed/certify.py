"""Write annealed/certificate.json, and the network that it certifies to annealed/network.h5."""

from collections.abc import Sequence
from dataclasses import replace

from gibbscert.auditing.assessment import claim_of
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.claims import Assessment, Claim, made_by
from gibbscert.certificate.schema import Certificate, write_certificate
from gibbscert.certificate.sections import AnnealedSection, Choice, Recount, Tally
from gibbscert.config.requirements import scope_of
from gibbscert.jobs.job import Job, digest
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.errors import MeanError
from gibbscert.measures.measure import Correction, limit_of_mean
from gibbscert.measures.totals import ERROR, LOSSES, mean
from gibbscert.methods.annealed.choice import Point, annealed_claims
from gibbscert.methods.annealed.keys import Anneal, AnnealedKeys
from gibbscert.methods.annealed.spec import CertifyAnnealed
from gibbscert.methods.shared.caveats import RERUN_IS_COUNTED, assuming
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.final_check import logits_as_loaded, network_of, raw_rows, unpredicted
from gibbscert.methods.shared.pac_bayes import Setting
from gibbscert.methods.shared.spec import CertifySettings
from gibbscert.sampling.precision import repeatable_arithmetic

SHORTER_STEPS = "Its steps were too long: set anneal.step_scale to {:.2g} or anneal.sampler to hmc."


def _points(path: hdf5.Artifact, setting: Setting, own_potential: bool) -> list[Point]:
    """Return a `Point` for each checkpoint of one annealing run (a path). The network to certify is
    chosen among these.

    A point has β, the losses, the complexity C (the bound's penalty, in place of a KL divergence)
    and the work C + βU. The potential U is nλ times the mean bounded cross-entropy on the n
    training rows. `own_potential` says that the path was trained on another loss, such as one that
    balances the classes. The work then still uses U, and not the potential that the path recorded.
    """
    trace, kept, points = path.group("trace"), path.group("checkpoints"), []
    for index, step in enumerate(kept.get("step", [])):
        train, test = (
            {k: float(kept[f"{part}_{k}"][index]) for k in LOSSES if f"{part}_{k}" in kept}
            for part in ("train", "test")
        )
        beta = float(trace["beta"][step])
        potential = setting.n * setting.lam * train["cross_entropy"]
        if "kick" in trace:  # a Langevin path, which stores C at its checkpoints
            complexity = float(kept["complexity"][index])
        else:
            complexity = float(trace["work"][step]) - beta * float(trace["potential"][step])
            potential = potential if own_potential else float(trace["potential"][step])
        work = complexity + beta * potential
        errors = kept["class_errors"][index].tolist() if "class_errors" in kept else None
        points.append(Point(path.meta["path"], index, beta, work, complexity, train, test, errors))
    return points


def _warnings(paths: Sequence[hdf5.Artifact], anneal: Anneal) -> list[str]:
    """Return a warning for each path that stopped early, with the setting that would prevent it."""
    return [
        f"Path {path.meta['path']} {how} by β = {path['trace/beta'][-1]:.3g}, and any later "
        f"checkpoints are lost. {SHORTER_STEPS.format(anneal.step_scale / 2)} {RERUN_IS_COUNTED}"
        for path in paths
        if (how := path.meta.get("stopped"))
    ]


class Paths:
    """The checkpoints of all annealed paths, from which the certificate and its network are
    made."""

    def __init__(self, job: Job[CertifyAnnealed.Inputs, CertifySettings]) -> None:
        """Read the paths without their weights, and check that they follow this pilot, prior and
        data."""
        self.certifying = certifying = Certifying(job)
        self.pilot = hdf5.read(job.inputs.pilot, "pilot", only=["plan/checkpoints", "shares"])
        certifying.require_same_inputs(self.pilot.meta, job.inputs.pilot)
        self.files, large = job.inputs.paths, ["checkpoints/weights", "checkpoints/latent"]
        self.paths = [hdf5.read(file, "path", skip=large) for file in self.files]
        for number, (file, path) in enumerate(zip(self.files, self.paths, strict=True)):
            certifying.require_same_inputs(path.meta, file, pilot=digest(self.pilot))
            if path.meta["path"] != number:
                raise GibbscertError(f"{file} is a copy of another path. Delete it and run again.")
        own = bool(certifying.setting.balance or certifying.prior.meta.get("path_p_min"))
        self.points = [_points(path, certifying.setting, own) for path in self.paths]
        self.warnings = _warnings(self.paths, job.settings.keys(AnnealedKeys).anneal)
        if not any(self.points):
            raise GibbscertError(
                f"No path reached a checkpoint, so there is no network. {self.warnings[0]}"
            )
        self.recounted: list[Recount] = []

    def recount(
        self, path: int, checkpoint: int, zero_one: float, class_errors: list[int] | None = None
    ) -> bool:
        """Raise a checkpoint's error counts to those of its network as stored and loaded, and
        return whether any of them rose."""
        point = self.points[path][checkpoint]
        error = max(zero_one, point.train["zero_one"])
        raised = replace(point, train={**point.train, "zero_one": error})
        recount: Recount = {"path": path, "checkpoint": checkpoint, "zero_one": error}
        if class_errors and point.class_errors:
            recount["class_errors"] = list(map(max, class_errors, point.class_errors))
            raised = replace(raised, class_errors=recount["class_errors"])
        if raised == point:
            return False
        self.points[path][checkpoint] = raised
        self.recounted.append(recount)
        return True

    def _certificates(self) -> tuple[list[Claim], Choice]:
        planned = len(self.pilot["plan/checkpoints"])
        shares = self.pilot["shares"].tolist() if "shares" in self.pilot.arrays else None
        return annealed_claims(self.certifying.setting, self.points, planned, shares)

    def best(self) -> tuple[int, int]:
        """Return the numbers of the path and the checkpoint that hold the chosen network."""
        section = self._certificates()[1]
        return section["path"], section["checkpoint"]

    def network(self, raw: hdf5.Artifact) -> hdf5.Artifact:
        """Return the content of network.h5 for the chosen network. `raw` is data.h5."""
        path, checkpoint = self.best()
        weights = hdf5.read(self.files[path], "path")["checkpoints/weights"][checkpoint]
        return network_of(self.certifying, raw, weights)

    def mean_error(self, decisions: Decisions) -> Claim:
        """Return the bound on the mean error of a regression's chosen network. It is a betting
        bound, corrected for the same complexity and the same choices as the bound on the error."""
        section, setting = self._certificates()[1], self.certifying.setting
        [measure] = MeanError.each(scope_of(self.certifying.job.settings.asked), decisions, ())
        cost, share = (
            measure.nats + section["selection_cost"],
            setting.path_split["other_statements"],
        )
        choice = Correction(max(0.0, section["complexity"]) + cost)
        limit = limit_of_mean(measure.per_row(decisions).values, share, choice)
        return {**claim_of(measure, limit, share, cost), "divergence": section["complexity"]}

    def content(
        self, network: hdf5.Artifact, tally: Tally | None, mean_error: Claim | None = None
    ) -> Certificate:
        """Return the certificate. `tally` has the stored classifier's counts by class, which
        formats 1 and 2 lack."""
        claims, choice = self._certificates()
        section: AnnealedSection = {
            **choice,
            "sampler": self.paths[0].meta.get("sampler", "hmc"),
            "gradients": sum(each.meta["gradients"] for each in (self.pilot, *self.paths)),
            "recounted": self.recounted,
            "network_digest": hdf5.content_digest(network.arrays, network.meta),
        }
        warnings, setting = list(self.warnings), self.certifying.setting
        if tally:
            errors = self.points[choice["path"]][choice["checkpoint"]].class_errors or ()
            section["classes"] = {**tally, "errors": list(errors)}
            classes = list(setting.class_rows)
            warnings += unpredicted("annealed network", classes, tally, setting.balance)
        stages = {f"path_{path.meta['path']}": path.meta["provenance"] for path in self.paths}
        stages = {"pilot": self.pilot.meta["provenance"], **stages}
        assessment = None
        if mean_error:
            claims += made_by("annealed", [mean_error], setting.network_split("annealed"))
            assessment = Assessment(statements=[mean_error], rule={}, trade_offs=[])
        if self.certifying.config["anneal"].get("force"):
            claims = [assuming(claim, "own_force") for claim in claims]
        return self.certifying.content("annealed", claims, section, stages, warnings, assessment)


@repeatable_arithmetic()
def run(job: Job[CertifyAnnealed.Inputs, CertifySettings]) -> None:
    """Choose the checkpoint with the best bound, and write its network and its certificate.

    The chosen network is stored, loaded again and its errors are counted. If it then makes more
    errors than the path recorded, its count is raised and the choice is made again.
    """
    paths = Paths(job)
    raw = raw_rows(paths.certifying, job.inputs.data)
    while True:
        network = paths.network(raw)
        logits = logits_as_loaded(paths.certifying, network, raw)
        tally = logits.tally() if raw.meta["classes"] else None
        error = mean(logits.totals()[ERROR])
        if not paths.recount(*paths.best(), error, tally["errors"] if tally else None):
            break
    mean_error = None if tally else paths.mean_error(Decisions(logits.outputs()))
    hdf5.write(job.outputs[1], "network", network.arrays, network.meta)
    write_certificate(job.output, paths.content(network, tally, mean_error))
