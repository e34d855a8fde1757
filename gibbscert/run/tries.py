"""Record repeated runs on the same rows, in the folder of `certify` or `audit`.

The code and the stored files call each run whose figures were shown a "try". A union bound corrects
for a choice among them only if their list was fixed before the first. Counting them afterwards is
not valid, since later settings follow from the figures that were seen.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import digest_of, read_json, write_json
from gibbscert.certificate.folders import EARLIER, LATEST
from gibbscert.certificate.schema import read_certificate
from gibbscert.config.guarantees import Asked
from gibbscert.config.methods import WITH_NETWORK
from gibbscert.config.resolve import Run
from gibbscert.config.schema import Try
from gibbscert.config.selection import added_by_requirements
from gibbscert.jobs.file_digests import factory_digest

EARLIER_RUNS_FILE = "tries.json"
# Changing one of these keys shows no other figure, or is corrected for in its own way.
_NOT_IDENTIFYING = ("candidates", "compared", "deliver", "methods", "name", "require", "tries")
_TRAINING = "hidden penalty steps batch_size learning_rate shift warp flip"
# The config's keys, by section, when repeated runs were first recorded. Never add to them.
_FORMAT_4_KEYS = {
    "": """regression tolerance by positive sensitivity specificity precision max_error coverage
        per_class clip data features model prior search constants loss lambda balance anneal holdout
        mfvi betas auto_nodes thesis_arithmetic hmc diagnostics free_energy""",
    "data": """source train_size binary stride pixels train test label group text image_size unique
        independent drop categorical keep decimal encoding sheet header classes scale""",
    "features": "kind name revision deskew bins grid pooling power signed intensity",
    "model": "hidden activation conv periodic bias unit_length files factory",
    "model.conv": "filters kernel stride padding pooling pool grid sd power offset",
    "model.periodic": "frequencies amplitude columns",
    "prior": "tails smooth rank scales scale_sd map variance mean learn training",
    "prior.training": _TRAINING,
    "search": "hidden variance activation periodic p_min steps",
    "loss": "p_min floor",
    "anneal": """minibatch force pilot_steps beta_max leapfrog_steps persistence target_acceptance
        sampler steps least_steps checkpoints step_scale friction paths batch""",
    "holdout": _TRAINING,
    "mfvi": "optimizer learning_rate momentum epochs batch_size kl_weights lambda_rate draws",
    "hmc": """chains warmup warmup_annealing warmup_friction sampler steps trajectory step_size
        search_draws target_acceptance persistence jitter keep_every draws prior_draws""",
    "diagnostics": "max_rhat min_ess min_acceptance max_divergent",
    "free_energy": "steps pilot_steps step_scale friction bound paths",
}
_Entry = TypedDict("_Entry", {"try": Try, "marks": list[str]})
_ENTRIES = TypeAdapter(list[_Entry])


def _without_new_defaults(keys: Any, changed: Any, section: str) -> Any:
    """Return the `section` of the config `keys`, without new keys that are at their defaults.

    A key is new if it was added after format 4. `changed` has the keys that are not at their
    defaults.
    """
    if section not in _FORMAT_4_KEYS or keys is None:
        return keys
    if isinstance(keys, list):
        return [_without_new_defaults(*pair, section) for pair in zip(keys, changed, strict=True)]
    first = {
        key: _without_new_defaults(keys[key], changed.get(key, {}), f"{section}.{key}".lstrip("."))
        for key in _FORMAT_4_KEYS[section].split()
        if key in keys
    }
    return {**changed, **first}


def identifying(settings: Asked, classes: Sequence[str] = ()) -> dict[str, Any]:
    """Return the settings that tell one run on the same rows from another.

    A key that was added to the config after format 4 counts only if it is not at its default. So
    after an upgrade, a recorded run with the same settings is still the same run. A requirement
    counts only by the claims that it adds.
    """
    changed = settings.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    keys = _without_new_defaults(settings.as_json(), changed, "")
    if added := added_by_requirements(settings, classes):
        keys["required_claims"] = added
    return {key: value for key, value in keys.items() if key not in _NOT_IDENTIFYING}


def _identity(run: Run, inputs: Any, classes: Sequence[str]) -> str:
    """Return a digest of the settings, seed, δ and `inputs`, which tells repeated runs apart."""
    config = identifying(run.experiment, classes)
    unused = ("train", "test", "independent")
    config["data"] = {k: v for k, v in config["data"].items() if k not in unused}
    force = config["anneal"].get("force")
    return digest_of([config, run.seed, run.delta, inputs, force and factory_digest(force)])[:16]


@dataclass(frozen=True)
class Attempt:
    """This is one run in a folder. `marks` are digests by which its rows are recognised again."""

    folder: Path
    own: Try
    marks: Collection[str]

    @classmethod
    def of_run(
        cls,
        folder: Path,
        run: Run,
        marks: Collection[str],
        inputs: Any,
        classes: Sequence[str] = (),
    ) -> "Attempt":
        """Return the record of a run of `certify`. `inputs` tell apart what the config does not:
        the data and the module.
        """
        identity = _identity(run, inputs, classes)
        own = Try(id=identity, seed=run.seed, candidates=run.experiment.candidates)
        return cls(folder, own, marks)

    def _recorded(self) -> list[dict[str, Any]]:
        """Return the earlier runs in the folder's tries.json, or raise an error if it is
        damaged."""
        if not (file := self.folder / EARLIER_RUNS_FILE).is_file():
            return []
        recorded: Any = read_json(file).get("tries")
        try:
            _ENTRIES.validate_python(recorded)
        except ValidationError:
            raise GibbscertError(
                f"{file} should list the earlier runs in this folder, but it is damaged. Restore "
                "it. Without it, only rows that no run here has used give a rigorous bound."
            ) from None
        return list(recorded)

    def tries(self) -> list[Try]:
        """Return the runs on these rows, this one included, in the order in which they were
        first shown. The list is empty if there is no other.
        """
        marks, found = set(self.marks), dict[str, Try]()
        for each in self._recorded():
            if marks.intersection(each["marks"]):
                found.setdefault(each["try"]["id"], Try(**each["try"]))
        found.setdefault(self.own.id, self.own)
        return list(found.values()) if len(found) > 1 else []

    def record(self) -> None:
        """Add this run to the folder's record. Call it before the figures are shown."""
        recorded = self._recorded()
        entry = next((each for each in recorded if each["try"]["id"] == self.own.id), None)
        if entry is None:
            recorded.append(entry := {"try": self.own.as_json(), "marks": []})
        if not set(self.marks) <= set(entry["marks"]):
            entry["marks"] = sorted({*entry["marks"], *self.marks})
            write_json(self.folder / EARLIER_RUNS_FILE, {"tries": recorded})


def model_chosen_after_results(folder: Path, deliver: str) -> bool:
    """Return whether the model for `predict` is being chosen after its bounds were seen.

    That is so if a certificate in `folder` was made with another `deliver`, or was itself corrected
    for such a change.
    """
    for results, part in product((folder, folder / EARLIER, folder / LATEST), ("", *WITH_NETWORK)):
        with suppress(GibbscertError, KeyError, TypeError):  # there is none, or it is damaged
            config = read_certificate(results / part / "certificate.json")["provenance"]["config"]
            if config.get("compared") or config.get("deliver", "annealed") != deliver:
                return True
    return False


def require_corrected_model_choice(folder: Path, run: Run) -> None:
    """Stop a workflow whose `deliver` has changed, since its config is the user's to correct."""
    experiment = run.experiment
    corrected = experiment.compared or experiment.deliver == "best"
    if not corrected and model_chosen_after_results(folder, experiment.deliver):
        raise GibbscertError(
            f"The bounds in {folder} were shown before `deliver` changed, so they may have guided "
            "the choice of a network. Set `compared: true` for that experiment, so that the bounds "
            "are corrected for that choice (a union bound)."
        )
