"""The networks that the variant `drawn` is about: the last draw of each chain at β = 1."""

from pathlib import Path
from statistics import fmean

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.drawn import free_energy_limit
from gibbscert.bounds.free_energy import Works
from gibbscert.bounds.totals import ERROR
from gibbscert.certificate.entries import LOSSES
from gibbscert.certificate.sections import Drawn
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.final_check import deliver, network_of


class DrawnNetworks:
    """`raw` is data.h5. `stored` is the content of networks.h5."""

    def __init__(self, certifying: Certifying, raw: hdf5.Artifact, file: Path) -> None:
        self.certifying, self.raw = certifying, raw
        chains = hdf5.read(file, "chains", only=["draws", "last_weights"])
        if "last_weights" not in chains.arrays:
            raise GibbscertError(f"{file} holds no networks. Delete it and run again.")
        self.last = {name: series[-1] for name, series in chains.group("draws").items()}
        self.stored = network_of(certifying, raw, chains["last_weights"])

    def count_errors(self) -> list[int]:
        """Of each network, loaded and called as its user will. A near tie is an error."""
        counts = []
        for weights, sampled in zip(
            self.stored["weights"], self.last["train_zero_one"], strict=True
        ):
            one = hdf5.Artifact({**self.stored.arrays, "weights": weights}, self.stored.meta)
            total = deliver(self.certifying, one, self.raw, in_float64=True).totals()[ERROR]
            counts.append(round(max(total["sum"], sampled * total["count"])))
        return counts

    def section(self, errors: list[int], source: str, works: Works) -> Drawn:
        setting = self.certifying.setting
        means = {name: float(values.mean()) for name, values in self.last.items()}
        return {
            "train": {
                ERROR: fmean(errors) / setting.n,
                "cross_entropy": means["train_cross_entropy"],
            },
            "test": {loss: means[f"test_{loss}"] for loss in LOSSES if f"test_{loss}" in means},
            "errors": errors,
            "potential": means["potential"],
            "free_energy": source,
            "works": list(works),
            "neg_log_z_upper": free_energy_limit(setting, works),
            "network_digest": hdf5.content_digest(self.stored.arrays, self.stored.meta),
        }
