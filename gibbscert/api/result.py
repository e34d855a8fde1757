"""Define the result of `certify` and `audit`: a certificate, and the files or rows behind it.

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
    """This names the folder of a result's files. A pickle of it has the path, and no rows."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()


@contextmanager
def folder_for(out: str | os.PathLike[str] | None) -> Iterator[Folder]:
    """Yield the folder `out` or, without one, a private temporary folder. That is removed with
    the result, or at once if the run fails.
    """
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
    """This holds the checkpoints of the annealed method, with an array entry for each.

    A bound that you compute from them must add `selection_cost` to `complexity`. It may then take
    the best checkpoint.

    Attributes
    ----------
    n : int
        The number of rows that the errors are measured on.
    delta : float
        The share of δ that the annealed bound has.
    chosen : int
        The index of the checkpoint that is the annealed method's network.
    number : numpy.ndarray
        Which of the annealed paths each checkpoint is on.
    beta : numpy.ndarray
        The inverse temperature β.
    complexity : numpy.ndarray
        The network's complexity in nats, which takes the place of the KL in a bound.
    selection_cost : numpy.ndarray
        The correction, in nats, for the search, `candidates` and the choice of a checkpoint.
    error : numpy.ndarray
        The error on the `n` rows.
    cross_entropy : numpy.ndarray
        The cross-entropy on the `n` rows, bounded to [0, 1].
    test_error : numpy.ndarray
        The error on the test rows, or NaN without any.
    """

    n: int
    delta: float
    chosen: int
    number: np.ndarray
    beta: np.ndarray
    complexity: np.ndarray
    selection_cost: np.ndarray
    error: np.ndarray
    cross_entropy: np.ndarray
    test_error: np.ndarray


class ClassBound(NamedTuple):
    """This holds the bound on the true error in one class.

    Attributes
    ----------
    rows : int
        The number of rows of the class.
    errors : int
        How many of them the model gets wrong.
    value : float
        The upper bound.
    """

    rows: int
    errors: int
    value: float


class ConfidenceInterval(NamedTuple):
    """This holds both bounds on the true value of a measure.

    Attributes
    ----------
    low : float
        The lower bound.
    high : float
        The upper bound.
    """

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
    """This holds the certified bounds about one model. `audit` and `certify` return it.

    `value` holds with probability 1 − δ. So do `per_class` and `balanced`, all at once. If more
    than the error was asked for, all the `statements` hold together. Printing a result gives the
    summary that the commands print, and a notebook shows that too.

    A result can be saved with `pickle` or `joblib`. That of an audit holds the labels and the
    model's outputs, so it can still be verified. That of `certify` holds the network and no rows,
    so once its folder is gone it can be exported but not verified.

    Attributes
    ----------
    certificate : dict
        The content of certificate.json.
    network : CertifiedNetwork or None
        The network that the bounds are about, as `load` returns it. An audit has none.

    Examples
    --------
    The examples of the properties and methods continue this one.

    >>> import numpy as np, torch, gibbscert
    >>> x = np.linspace(-1, 1, 500)
    >>> y = np.where(x > 0, "ill", "well")
    >>> result = gibbscert.audit(lambda rows: np.where(rows > 0.1, "ill", "well"), x, y)
    >>> result.certificate["kind"], result.network
    ('audit', None)
    """

    __module__ = "gibbscert"  # the name that a pickle holds

    certificate: Any  # the content of certificate.json
    network: "CertifiedNetwork | MaybeNone" = None  # with the certified weights; an audit has none
    _folder: Folder | None = None  # where a certified network's files are
    _own: "Own | None" = None  # the user's objects that the network was built from
    _sample: samples.Sample | None = None  # the rows that an audit rests on
    _verdicts: Sequence[Any] = ()  # on the requirements, which format 4 kept beside the certificate

    def __getstate__(self) -> dict[str, Any]:
        """Return the state for a pickle: the certificate, with an audit's sample or a network's
        arrays. It names no inner class, so that those are free to move."""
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
        """Return the upper bound on the true error.

        Without one, it is the upper bound on the clipped mean error or on a mean value. It is None
        if the run bounds none of these, as when `measure` names others or the rows supported no
        rule for a model that gave only scores.

        Returns
        -------
        float or None

        Examples
        --------
        >>> round(result.value, 3)
        0.069
        """
        claims = model_claims(self.certificate)
        if not (claims or is_audit(self.certificate)):
            return headline(self.certificate)["value"]
        return next((each["value"] for each in main_claims(claims)), None)

    @property
    def errors(self) -> int | None:
        """Return the number of errors among the `n` rows, or None if the error is not bounded.

        Returns
        -------
        int or None

        Examples
        --------
        >>> result.errors
        25
        """
        return next((round(each["sum"]) for each in self._claims("error")), None)

    @property
    def n(self) -> int:
        """Return the number of rows that `value` rests on. A hold-out counts its held-out rows.

        Returns
        -------
        int

        Examples
        --------
        >>> result.n
        500
        """
        main = main_claims(model_claims(self.certificate))
        return main[0]["count"] if main else int(self.certificate["n"])

    @property
    def delta(self) -> float:
        """Return δ, the most that the chance of a wrong bound may be.

        Returns
        -------
        float

        Examples
        --------
        >>> result.delta
        0.05
        """
        return float(self.certificate["delta"])

    @property
    def candidates(self) -> int:
        """Return the number of models or settings among which you may choose.

        The bounds are corrected for that choice (a union bound): they are computed at
        δ/`candidates`.

        Returns
        -------
        int

        Examples
        --------
        >>> result.candidates
        1
        """
        return int(self.certificate["candidates"])

    @property
    def per_class(self) -> dict[str, ClassBound]:
        """Return the bound on each class's true error, by the class's name.

        A class's error is the share of its rows that the model gets wrong, or 1 minus its recall.
        Where two classes have bounds on sensitivity and specificity, it is 1 minus those.

        Returns
        -------
        dict of ClassBound

        Examples
        --------
        >>> ill = result.per_class["ill"]
        >>> ill.rows, ill.errors, round(ill.value, 3)
        (250, 25, 0.144)
        """
        classes = self.certificate["data"]["classes"]
        by_class = {each["class"]: each for each in self._claims("class_error")}
        rates = [*self._claims("sensitivity"), *self._claims("specificity")]
        if len(classes) == len(rates) == 2 and not self._claims("referred"):
            positive = self.certificate["rule"]["positive"]
            by_class = {name: rates[0 if k == positive else 1] for k, name in enumerate(classes)}
        return {name: _class_bound(each) for name, each in by_class.items()}

    @property
    def balanced(self) -> float | None:
        """Return the bound on the mean of the classes' errors, or None if they have no bounds.

        Returns
        -------
        float or None

        Examples
        --------
        >>> round(result.balanced, 3)
        0.079
        """
        if joint := [each for each in self._claims("balanced_error") if each.get("joint")]:
            return joint[0]["value"]
        values = [each.value for each in self.per_class.values()]
        return sum(values) / len(values) if values else None

    @property
    def statements(self) -> list[Claim]:
        """Return every bound about the model, those on classes and subgroups included.

        Returns
        -------
        list of dict
            Each has its `measure`, `side` and `value`, and the other keys of a statement in
            certificate.json.

        Examples
        --------
        >>> first = result.statements[0]
        >>> first["measure"], first["side"]
        ('error', 'at_most')
        """
        return list(map(as_statement, model_claims(self.certificate)))

    @property
    def bounds(self) -> dict[str, float | None]:
        """Return the bounds that are about no single class or subgroup, by measure.

        Returns
        -------
        dict
            A measure with two sides has two keys, such as `mean_at_least` and `mean_at_most`. A gap
            between subgroups has one such as `error_gap`, with the largest value of any column. A
            value is None if the rows did not support its target.

        Examples
        --------
        >>> round(result.bounds["error"], 3)
        0.069
        """
        whole = [each for each in self.statements if not {"class", "column"} & each.keys()]
        found = {_key_of(each): each["value"] for each in whole if "gap_of" not in each}
        gaps = sorted((each for each in whole if "gap_of" in each), key=value_of)
        return found | {f"{each['gap_of']}{OF_GAP}": each["value"] for each in gaps}

    def interval(self, measure: str) -> ConfidenceInterval:
        """Return both bounds on a measure that is bounded from both sides.

        Parameters
        ----------
        measure : str
            Its name, such as "mean" or "difference".

        Returns
        -------
        ConfidenceInterval
            The pair `(low, high)`.

        Examples
        --------
        >>> rated = gibbscert.audit(value=3 + 2 * x, range=(1, 5))
        >>> low, high = rated.interval("mean")
        >>> round(low, 1), round(high, 1)
        (2.8, 3.2)
        """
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
        """Return the score from which a row is flagged as positive, or None if there is none.

        Returns
        -------
        float or None

        Examples
        --------
        >>> found = gibbscert.audit(y=y, score=(x + 1) / 2, positive="ill", sensitivity=0.9)
        >>> round(found.threshold, 2)
        0.53
        """
        threshold: float | None = self.certificate.get("threshold")
        return threshold

    @property
    def passed(self) -> bool:
        """Return whether every target was reached, and every requirement is certified.

        Returns
        -------
        bool

        Examples
        --------
        >>> gibbscert.audit(value=3 + 2 * x, range=(1, 5), require="mean>=2.95").passed
        False
        """
        return passes(self._judged())

    @property
    def assumptions(self) -> list[str]:
        """Return a sentence for each assumption that the bounds rest on.

        Returns
        -------
        list of str

        Examples
        --------
        >>> any("independent" in sentence for sentence in result.assumptions)
        True
        """
        return assumptions(self.certificate)

    @property
    def warnings(self) -> list[str]:
        """Return a sentence for each warning about the rows or the run.

        Returns
        -------
        list of str

        Examples
        --------
        >>> result.warnings
        []
        """
        return list(self.certificate["warnings"])

    @property
    def _annealed(self) -> Any:
        return self.certificate.get("methods", {}).get("annealed")

    @property
    def path(self) -> AnnealedPath:
        """Return the checkpoints of the annealed method, from which to compute other bounds.

        Returns
        -------
        AnnealedPath

        Raises
        ------
        GibbscertError
            If the annealed method did not run.

        Examples
        --------
        >>> rows = np.random.default_rng(0).normal(size=(300, 2))
        >>> labels = (rows[:, 0] > 0).astype(int)
        >>> quick = {"prior": {"variance": 1}, "anneal": {"steps": 12, "pilot_steps": 8}}
        >>> path = gibbscert.certify(torch.nn.Linear(2, 2), rows, labels, **quick).path
        >>> nats = path.complexity + path.selection_cost
        >>> each = gibbscert.bounds.one_sided_upper(path.error, path.n, nats, path.delta)
        >>> bool((each > path.error).all())
        True
        """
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
        """Return a figure of the annealed path or, without one, of the bounds.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> result.plot().savefig("bounds.png")
        """
        from gibbscert.report.figures import style

        return style.styled(self._figure)

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the report, a page that stands alone, and write it to `path` if there is one.

        Parameters
        ----------
        path : str or path, optional
            The file to write.

        Returns
        -------
        str
            The page as HTML.

        Examples
        --------
        >>> "<h1" in result.report("report.html")
        True
        """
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
        """Return what `verify` finds in the result's files. An audit's are first written to a
        temporary folder."""
        from gibbscert.api.verification import verify_folder  # scipy.stats is slow to import

        if self._own is not None:
            model, prior_map = self._own.module, self._own.prior_map
            return verify_folder(self._files(), model=model, prior_map=prior_map).differences
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files_of_audit(self).items():
                Path(folder, name).write_bytes(content)
            return verify_folder(Path(folder)).differences

    def verify(self) -> None:
        """Recompute the certificate from its files or rows, as `gibbscert verify` does.

        Raises
        ------
        GibbscertError
            If anything differs, which the message lists, or if the files are gone.

        Examples
        --------
        It returns nothing if all agrees.

        >>> result.verify()
        """
        if differences := self._differences():
            raise GibbscertError("\n  ".join(["NOT verified. These differ:", *differences]))

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the network as a file that runs without gibbscert, as `gibbscert export` does.

        Parameters
        ----------
        path : str or path
            The file to write, which ends in .pt2 or .onnx.

        Returns
        -------
        pathlib.Path
            The JSON file beside it, which describes its inputs and outputs.

        Raises
        ------
        GibbscertError
            If the result is an audit, which holds no network.

        Examples
        --------
        >>> rows = np.random.default_rng(0).normal(size=(300, 2))
        >>> labels = (rows[:, 0] > 0).astype(int)
        >>> quick = {"holdout": {"steps": 100, "penalty": 0.1}}
        >>> model = torch.nn.Linear(2, 2)
        >>> trained = gibbscert.certify(model, rows, labels, measure="error", **quick)
        >>> trained.export("model.pt2").suffix
        '.json'
        """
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
