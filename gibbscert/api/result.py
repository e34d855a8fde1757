"""What `certify` and `audit` return: a certificate, and the files or the rows that it rests on.

Only a result with a network needs torch, so whatever imports it is imported where it is used.
"""

import html
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gibbscert.auditing import sample as samples
from gibbscert.auditing.requirements import passes, verdict_on
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import json_text
from gibbscert.base.moved import with_format, without_format
from gibbscert.base.user_files import replacing_in_place
from gibbscert.certificate.claims import Claim, overall, value_of
from gibbscert.certificate.schema import claims_of, is_audit, model_claims, read_certificate
from gibbscert.certificate.views import as_statement
from gibbscert.config.guarantees import OF_GAP
from gibbscert.measures.catalogue import measure_in
from gibbscert.report.page import render
from gibbscert.report.summary import summary
from gibbscert.report.wording import assumptions, headline, main_claims

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gibbscert.nn.delivery.network import CertifiedNetwork
    from gibbscert.nn.usermodules.stored_prior import Own

MaybeNone = Any  # None only for an audit, so a type checker asks no user of `certify` to test it
_SHOWN = ("value", "errors", "n", "delta", "candidates", "per_class", "balanced")


class Folder:
    """Where a result's files lie. A copy or a pickle of it has the path, and none of the rows."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()


@contextmanager
def folder_for(out: str | os.PathLike[str] | None) -> Iterator[Folder]:
    """Without `out`, a private one that lasts as long as the result, or until the run fails."""
    if out is not None:
        yield Folder(Path(out))
        return
    folder, owner = Folder(Path(tempfile.mkdtemp(prefix="gibbscert-"))), os.getpid()
    remove = weakref.finalize(folder, _remove, folder.path, owner)
    try:
        yield folder
    except BaseException:
        remove()
        raise


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(path, ignore_errors=True)


class AnnealedPath(NamedTuple):
    """Each array has an entry for each checkpoint of each path. Every bound must add
    `selection_cost` to `complexity`, and may then choose among them."""

    n: int
    delta: float  # the share that the annealed bound may spend
    chosen: int  # the entry of the annealed method's network
    number: np.ndarray  # of the path
    beta: np.ndarray
    complexity: np.ndarray
    selection_cost: np.ndarray
    error: np.ndarray  # on the n rows
    cross_entropy: np.ndarray  # bounded to [0, 1], on the n rows
    test_error: np.ndarray  # NaN without test rows


class ClassBound(NamedTuple):
    """The bound `value` on the true error in one class, from `errors` among its `rows`."""

    rows: int
    errors: int
    value: float


class ConfidenceInterval(NamedTuple):
    """The true value of a measure is at least `low` and at most `high`."""

    low: float
    high: float


def _key_of(claim: Claim) -> str:
    two_sides = len(measure_in(claim).sides) > 1
    return f"{claim['measure']}_{claim['side']}" if two_sides else claim["measure"]


def _class_bound(claim: Claim) -> ClassBound:
    value = 1.0 if claim["value"] is None else measure_in(claim).loss_at(claim["value"])
    return ClassBound(claim["count"], round(claim["sum"]), value)


def _fields_of(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a result's fields, from the state that it gave to a pickle."""
    fields = {"certificate": state["certificate"], "_verdicts": state["verdicts"]}
    if "sample" in state:
        fields["_sample"] = samples.Sample.of(hdf5.Artifact(**state["sample"]))
    if "network" in state:
        from gibbscert.nn.delivery.network import from_state
        from gibbscert.nn.usermodules.stored_prior import Own

        fields |= {"network": from_state(state["network"]), "_own": Own(**state["own"])}
        fields["_folder"] = Folder(Path(state["folder"]))
    return fields


def _fields_of_format_4(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a result's fields, from the attributes that a pickle of format 4 holds."""
    kept = state.keys() & {"certificate", "network", "_folder", "_own", "_sample"}
    verdicts = [verdict_on(each, state["certificate"]) for each in state["required"]]
    return {**{name: state[name] for name in kept}, "_verdicts": verdicts}


@dataclass(frozen=True, eq=False, repr=False)
class Certification:
    """The certified claims about one model.

    `value` holds with probability 1 - δ. So do `per_class` and `balanced`, all at once. If more
    than the error was asked for, all the statements hold together.
    """

    __module__ = "gibbscert"  # the name that a pickle holds

    certificate: Any  # the content of certificate.json
    network: "CertifiedNetwork | MaybeNone" = None  # with the certified weights; an audit has none
    _folder: Folder | None = None  # of a network
    _own: "Own | None" = None  # the user's objects that the network was built from
    _sample: samples.Sample | None = None  # of an audit
    _verdicts: Sequence[Any] = ()  # on the requirements, which format 4 kept beside the certificate

    def __getstate__(self) -> dict[str, Any]:
        state = {"certificate": self.certificate, "verdicts": self._verdicts}
        if self._sample is not None:
            stored = self._sample.as_artifact()
            state["sample"] = {"arrays": stored.arrays, "meta": stored.meta}
        if self._folder is not None and self._own is not None:
            from gibbscert.nn.delivery.network import as_state

            state |= {"network": as_state(self.network), "folder": str(self._folder.path)}
            state["own"] = self._own._asdict()
        return with_format(state)

    def __setstate__(self, pickled: Mapping[str, Any]) -> None:
        version, state = without_format(pickled)
        vars(self).update(_fields_of_format_4(state) if version == 4 else _fields_of(state))

    def _claims(self, measure: str) -> list[Claim]:
        return overall(model_claims(self.certificate), measure)

    def _judged(self) -> Any:
        """Return the certificate, with the verdicts on its requirements."""
        if not self._verdicts:
            return self.certificate
        judged = {**self.certificate, "requirements": self._verdicts}
        return {**judged, "passed": passes(judged)}

    @property
    def value(self) -> float | MaybeNone:
        """The bound on the true error, or else the upper one on the clipped mean error or on a
        mean value. There is none if the run bounds none of these, as when `measure` names others
        or the rows supported no rule for a model that gave only scores."""
        claims = model_claims(self.certificate)
        if not (claims or is_audit(self.certificate)):
            return headline(self.certificate)["value"]
        return next((each["value"] for each in main_claims(claims)), None)

    @property
    def errors(self) -> int | None:
        """The number of errors among the `n` rows."""
        return next((round(each["sum"]) for each in self._claims("error")), None)

    @property
    def n(self) -> int:
        """The number of rows that `value` rests on."""
        main = main_claims(model_claims(self.certificate))
        return main[0]["count"] if main else int(self.certificate["n"])

    @property
    def delta(self) -> float:
        return float(self.certificate["delta"])

    @property
    def candidates(self) -> int:
        return int(self.certificate["candidates"])

    @property
    def per_class(self) -> dict[str, ClassBound]:
        """The bound on each class's error, by its name."""
        classes = self.certificate["data"]["classes"]
        by_class = {each["class"]: each for each in self._claims("class_error")}
        rates = [*self._claims("sensitivity"), *self._claims("specificity")]
        if len(classes) == len(rates) == 2 and not self._claims("referred"):
            positive = self.certificate["rule"]["positive"]
            by_class = {name: rates[0 if k == positive else 1] for k, name in enumerate(classes)}
        return {name: _class_bound(each) for name, each in by_class.items()}

    @property
    def balanced(self) -> float | None:
        """The bound on the mean of the classes' errors."""
        if joint := [each for each in self._claims("balanced_error") if each.get("joint")]:
            return joint[0]["value"]
        values = [each.value for each in self.per_class.values()]
        return sum(values) / len(values) if values else None

    @property
    def statements(self) -> list[Claim]:
        return list(map(as_statement, model_claims(self.certificate)))

    @property
    def bounds(self) -> dict[str, float | None]:
        """The values of the statements that are about no single class or subgroup, by measure. A
        measure with two sides has two keys, such as `mean_at_least` and `mean_at_most`. A gap has
        one such as `error_gap`, with the largest of its columns' values."""
        whole = [each for each in self.statements if not {"class", "column"} & each.keys()]
        found = {_key_of(each): each["value"] for each in whole if "gap_of" not in each}
        gaps = sorted((each for each in whole if "gap_of" in each), key=value_of)
        return found | {f"{each['gap_of']}{OF_GAP}": each["value"] for each in gaps}

    def interval(self, measure: str) -> ConfidenceInterval:
        """Return both bounds on a measure that has two, such as "mean" or "difference"."""
        sides = {each["side"]: each["value"] for each in self._claims(measure)}
        low, high = sides.get("at_least"), sides.get("at_most")
        if low is None or high is None:
            raise GibbscertError(
                f"This result does not bound {measure!r} from both sides. Its bounds are "
                f"{', '.join(self.bounds)}."
            )
        return ConfidenceInterval(low, high)

    @property
    def threshold(self) -> float | None:
        threshold: float | None = self.certificate.get("threshold")
        return threshold

    @property
    def passed(self) -> bool:
        """Whether every target was reached, and every requirement is certified."""
        return passes(self._judged())

    @property
    def assumptions(self) -> list[str]:
        return assumptions(self.certificate)

    @property
    def warnings(self) -> list[str]:
        return list(self.certificate["warnings"])

    @property
    def _annealed(self) -> Any:
        return self.certificate.get("methods", {}).get("annealed")

    @property
    def path(self) -> AnnealedPath:
        """The checkpoints of the annealed method, as arrays."""
        if not (section := self._annealed):
            raise GibbscertError("This result has no annealed path. Add `annealed` to `methods`.")
        claim = next(each for each in claims_of(self.certificate) if each["method"] == "annealed")
        columns = [
            (
                p["path"],
                p["beta"],
                p["complexity"],
                p["selection_cost"],
                p["train"]["zero_one"],
                p["train"]["cross_entropy"],
                p["test"].get("zero_one", np.nan),
            )
            for p in section["points"]
        ]
        arrays = map(np.array, zip(*columns, strict=True))
        places = [(point["path"], point["checkpoint"]) for point in section["points"]]
        chosen = places.index((section["path"], section["checkpoint"]))
        return AnnealedPath(self.certificate["n"], claim["delta"], chosen, *arrays)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Certification):
            return NotImplemented
        names = (*_SHOWN, "assumptions", "warnings", "network")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def __repr__(self) -> str:
        return f"Certification({', '.join(f'{name}={getattr(self, name)!r}' for name in _SHOWN)})"

    def __str__(self) -> str:
        return summary(self._judged())

    def _repr_html_(self) -> str:
        """Return the summary for a notebook. The report's own style would restyle all of it."""
        return f'<pre style="white-space: pre-wrap">{html.escape(str(self))}</pre>'

    def _figure(self) -> "Figure":
        from gibbscert.report.figures import certificates  # matplotlib is slow to import

        drawn = certificates.annealing if self._annealed else certificates.statements
        return drawn(self.certificate)

    def plot(self) -> "Figure":
        """Return a matplotlib figure of the annealed path or, without one, of the bounds."""
        from gibbscert.report.figures import style

        return style.styled(self._figure)

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the page as HTML, and write it to `path` if there is one."""
        pictures = {}
        if self._annealed:
            from gibbscert.report.figures import style

            pictures["annealing_model"] = style.png(self._figure)
        name = self.certificate["data"]["name"] if is_audit(self.certificate) else "model"
        page = render({name: self._judged()}, {}, pictures)
        if path is not None:
            with replacing_in_place(Path(path)) as file:
                file.write_text(page, encoding="utf-8", errors="backslashreplace")
        return page

    def _files(self) -> Path:
        """Return the folder of a network's files, if it still holds this result."""
        assert self._folder is not None
        file = self._folder.path / "certificate.json"
        if not file.is_file():
            raise GibbscertError(
                f"This result's files in {file.parent} are gone, and a pickle leaves them out "
                "since they hold the rows. Verify a result before it is pickled, or keep its files "
                "in the `out` folder of gibbscert.certify or of the command."
            )
        if read_certificate(file) != self.certificate:
            raise GibbscertError(
                f"{file} is not this result's certificate: one of them has changed."
            )
        return file.parent

    def _differences(self) -> list[str]:
        from gibbscert.api.verification import verify_folder  # scipy.stats is slow to import

        if self._own is not None:
            model, prior_map = self._own.module, self._own.prior_map
            return verify_folder(self._files(), model=model, prior_map=prior_map).differences
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files_of_audit(self).items():
                Path(folder, name).write_bytes(content)
            return verify_folder(Path(folder)).differences

    def verify(self) -> None:
        """Check the result as `gibbscert verify` does, and raise an error with whatever differs."""
        if differences := self._differences():
            raise GibbscertError("\n  ".join(["NOT verified. These differ:", *differences]))

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the network as `gibbscert export` does, to a .pt2 or .onnx file. Return the JSON
        file that describes it."""
        if self.network is None or self._folder is None or self._own is None:
            raise GibbscertError("An audit holds no network to export: the model is your own.")
        from gibbscert.nn.delivery.export import export, export_loaded

        if not (self._folder.path / "certificate.json").is_file():
            return export_loaded(self.network, self.certificate, Path(path), self._own.module)
        return export(self._files(), Path(path), self._own.module)[0]


def files_of_audit(result: Certification) -> dict[str, bytes]:
    """Return the content of each file in an audit's folder, by its name."""
    assert result._sample is not None
    stored = result._sample.as_artifact()
    return {
        samples.FILE: hdf5.as_bytes(samples.KIND, stored.arrays, stored.meta),
        "report.html": result.report().encode(errors="backslashreplace"),
        "certificate.json": json_text(result.certificate).encode(errors="backslashreplace"),
    }
