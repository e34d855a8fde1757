"""Watch a deployed model on new rows, for `gibbscert.monitor` and for the command.

With labels it raises an alarm once a bound is exceeded. Without them it reports drift. Only the
monitor of a network imports torch.
"""

import os
import uuid
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbscert.api.given_columns import require_same_order
from gibbscert.auditing.audit_tables import USUAL_PREDICTION
from gibbscert.auditing.monitoring import batches, drift
from gibbscert.auditing.monitoring.prints import Naming
from gibbscert.auditing.monitoring.watch import FOLDER, Watch
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json, write_text
from gibbscert.base.user_files import is_nonempty_file, would_overwrite_user_file
from gibbscert.certificate.claims import Claim
from gibbscert.certificate.schema import check_fields, is_audit, model_claims
from gibbscert.config.values import typed_number
from gibbscert.data.readers import tensors
from gibbscert.data.readers.cells import Arrays, Reading
from gibbscert.data.readers.files import Source, content_sha256
from gibbscert.data.readers.frames import as_pandas, from_frame
from gibbscert.measures.catalogue import measure_in
from gibbscert.nn.delivery.stored import predicting_model_folder
from gibbscert.report.monitoring import TITLE, Standing, monitor_page, standing_lines
from gibbscert.report.wording import printable
from gibbscert.run.ownership import owning

PAGE = Path(FOLDER, "report.html")
ORIGIN = "the batch"  # the name of rows that were given in Python
NO_PROOF = (
    "This proves nothing about the error: it can rise while no column moves, and stay as it was "
    "while they do. Only labels can show that."
)
UNBIASED = "Which rows get a label, and when, must not depend on whether the model was right."


class WatchedBound(NamedTuple):
    """This holds one certified bound, and what the new rows show about it.

    Attributes
    ----------
    statement : dict
        The bound, as in `Certification.statements`.
    rows : int
        The number of new rows that have counted for it so far.
    observed : float or None
        The value of its measure on those rows, or None without any.
    alarm : bool
        Whether they show that the bound is exceeded.
    """

    statement: Claim
    rows: int
    observed: float | None
    alarm: bool


@dataclass(frozen=True, repr=False)
class Monitoring:
    """This holds what a monitor has found so far. Printing it gives what the command prints.

    Attributes
    ----------
    counted : int
        The number of this batch's rows that were new and had a label.
    drift : list of str
        A sentence for each column that has drifted, or has become empty or constant.
    warnings : list of str
        A sentence for each warning about this batch.
    page : pathlib.Path or None
        The monitor's page, if it was written, as it is after each batch with labels.

    Examples
    --------
    The examples of the properties and methods continue this one.

    >>> import numpy as np, gibbscert
    >>> x = np.linspace(-1, 1, 500)
    >>> _ = gibbscert.audit(lambda rows: (rows > 0.1) * 1, x, (x > 0) * 1, out="audit")
    >>> labels = np.arange(200) % 2
    >>> found = gibbscert.monitor("audit", labels, labels)
    >>> found.counted, found.page.name
    (200, 'report.html')
    """

    counted: int  # the rows of this batch that were new and had a label
    drift: list[str]  # a sentence for each column that has drifted or stopped varying
    warnings: list[str]
    _standing: Standing
    _of_batch: Sequence[str]  # the sentences on what became of its rows
    page: Path | None = None  # if it was written, as it is after each batch with labels

    @property
    def alarmed(self) -> bool:
        """Return whether there is an alarm, from this batch or from an earlier one.

        Returns
        -------
        bool

        Examples
        --------
        >>> found.alarmed
        False
        """
        return self._standing.alarmed

    @property
    def watched(self) -> list[WatchedBound]:
        """Return each bound that is watched, with its measure's value on the new rows so far.

        Returns
        -------
        list of WatchedBound

        Examples
        --------
        >>> first = found.watched[0]
        >>> first.statement["measure"], first.rows, first.observed
        ('error', 200, 0.0)
        """
        found = []
        for track in self._standing.tracks:
            statement, rows = track["statement"], track["seen"]
            observed = measure_in(statement).value_at(track["sum"] / rows) if rows else None
            found.append(WatchedBound(statement, rows, observed, bool(track["alarm"])))
        return found

    def _warning_lines(self) -> list[str]:
        return [f"Warning: {each}" for each in self.warnings]

    def report(self) -> str:
        """Return the monitor's page, which draws each watched rate against its bound.

        Returns
        -------
        str
            The page as HTML.

        Examples
        --------
        >>> "<h1" in found.report()
        True
        """
        return monitor_page(self._standing, [*self._of_batch, *self._warning_lines()])

    def __repr__(self) -> str:
        return f"Monitoring(alarmed={self.alarmed}, counted={self.counted})"

    def __str__(self) -> str:
        started = any(each["seen"] for each in (*self._standing.tracks, *self._standing.earlier))
        so_far = standing_lines(self._standing) if started or self.counted else []
        return "\n".join(map(printable, [*self._of_batch, *so_far, *self._warning_lines()]))


def _certified(folder: Path) -> tuple[Path, Mapping[str, Any]]:
    """Return the folder of the certified model, and its certificate."""
    file = folder / "certificate.json"
    if file.is_file() and is_audit(certificate := read_json(file)):
        check_fields(certificate, file)
        return folder, certificate
    own = predicting_model_folder(folder)
    from gibbscert.methods.verification.evidence import parsed  # it imports torch

    try:
        return own, parsed(own / "certificate.json")
    except GibbscertError as error:
        raise GibbscertError(f"The certificate in {own} cannot be read: {error}") from None


def _predicted(own: Path, model: Any, source: Source, reading: Reading) -> batches.Predicted:
    """Load the certified network from the folder `own`, and return a batch's rows with its logits
    on them."""
    import torch  # an audit's monitor does without

    from gibbscert.nn.delivery.loading import load
    from gibbscert.nn.delivery.network import in_blocks
    from gibbscert.nn.delivery.new_rows import encode_batch

    network = load(own, model)
    encoded, rows = encode_batch(source, network.description, reading)
    logits = in_blocks(network, torch.tensor(encoded.x)).numpy()
    return batches.Predicted(rows, encoded, logits, network.description)


def _watch(
    folder: Path, own: Path, certificate: Mapping[str, Any], alpha: float | None, model: Any
) -> Watch:
    """Return the monitor of a result, or raise an error if its certificate has no bound to
    watch."""
    predictor = None if is_audit(certificate) else partial(_predicted, own, model)
    watch = Watch(folder, own, certificate, alpha, predictor)
    if watch.tracks:
        return watch
    bounded = {each["measure"] for each in model_claims(certificate) if each["value"] is not None}
    why = "the rows did not support its target"
    if bounded:
        why = f"the monitor cannot watch {', '.join(sorted(bounded))}. Certify the error too"
    raise GibbscertError(f"The certificate in {folder} has no bound to watch: {why}.")


def _name_of(source: Source) -> str:
    return source.name if isinstance(source, Path) else ORIGIN


def _stamp_of(source: Source) -> str:
    """Return what is the same only for a file that has not been written anew. Two batches in
    Python may be equal by chance, so those are told apart by their rows alone."""
    if isinstance(source, Path):
        return f"{source.name} {source.stat().st_mtime_ns} {content_sha256(source)}"
    return f"{ORIGIN} {uuid.uuid4()}"


def _count(watch: Watch, batch: batches.NewBatch, source: Source, given: Naming) -> tuple[int, str]:
    """Count the batch. Return the number of its rows that count, and what became of them all."""
    assert batch.labelled is not None
    name, labelled = _name_of(source), len(batch.labelled.outputs.y)
    counted = watch.add(batch.labelled, name, _stamp_of(source), given)
    watch.store()
    naming, others = watch.ledger.naming, labelled - counted.known - counted.rows
    how = f"by their {naming.id!r}" if naming.id else "by their cells"
    if counted.known == labelled:
        said = f"all its {labelled:,} labelled rows were certified or counted before, {how}"
    else:
        said = f"{counted.rows:,} of {labelled:,} labelled rows are counted"
        said += f"; {counted.known:,} came before, {how}" if counted.known else ""
        said += f"; {others:,} are further rows of groups, which count once" if others else ""
    if labelled < batch.rows:
        batch.warnings.append(f"{batch.rows - labelled:,} rows have no label. {UNBIASED}")
    if counted.in_no_subgroup:
        batch.warnings.append(
            f"{counted.in_no_subgroup:,} rows are of a subgroup that was not certified, so only "
            "the bounds on all rows cover them."
        )
    return counted.rows, f"{name}: {said}."


def _with_page(found: Monitoring, page: Path) -> Monitoring:
    """Write the page, and return the findings with its path. The batch has been counted, so a
    failure is only a warning."""
    try:
        if is_nonempty_file(page) and TITLE.encode() not in page.read_bytes():
            raise would_overwrite_user_file(page, "Move it away.")
        write_text(page, found.report())
    except (GibbscertError, OSError) as error:
        return replace(found, warnings=[*found.warnings, f"The page was not written. {error}"])
    return replace(found, page=page)


def monitored(
    folder: Path,
    source: Source,
    reading: Reading,
    alpha: float | str | None,
    naming: Naming,
    model: Any = None,
) -> Monitoring:
    """Put a batch before the monitor of a folder, and return what that has found so far.
    `model` has the architecture of a network that was certified as a Python object."""
    if alpha is not None and not 0 < typed_number(alpha) < 1:
        raise GibbscertError(f"--alpha (alpha=) must lie strictly between 0 and 1, not {alpha}.")
    alpha = None if alpha is None else typed_number(alpha)
    own, certificate = _certified(folder)
    if model is not None and is_audit(certificate):
        raise GibbscertError("The monitor of an audit runs no model. Give its outputs as the rows.")
    watch = _watch(folder, own, certificate, alpha, model)
    batch = batches.read_batch(own, certificate, source, reading, watch.predictor)
    changes = list(drift.changes(batch.compared))
    if batch.labelled is None:
        label = certificate["provenance"]["config"].get("value") or certificate["data"].get("label")
        why = f"have no label in a column {label!r}" if label else "have no label"
        said = f"{_name_of(source)}: its {batch.rows:,} rows {why}, so none is counted."
        lines = [said, *(changes or ["No column has drifted or stopped varying."]), NO_PROOF]
        return Monitoring(0, changes, batch.warnings, watch.standing(), lines)
    with owning(folder / FOLDER, wait=True):
        watch = _watch(folder, own, certificate, alpha, model)  # another run may have counted
        counted, said = _count(watch, batch, source, naming)
        found = Monitoring(counted, changes, batch.warnings, watch.standing(), [said, *changes])
        return _with_page(found, folder / PAGE)


def _as_predictions(rows: Any, config: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return a plain array as the one column of an audit's predictions or values."""
    values = tensors.as_array(rows, ORIGIN)
    if values.ndim != 1 or config["score"]:
        scores = f", such as {config['score'][0]!r}" if config["score"] else ""
        raise GibbscertError(
            "A plain array can only hold one prediction for each row, of an audit without scores. "
            f"Give a data frame or a dict with the model's outputs in the audited columns{scores}."
        )
    return {config.get("value") or config["prediction"] or USUAL_PREDICTION: values}


def _frame_of(columns: Mapping[str, Any]) -> Any:
    """Return a mapping of columns as a data frame, after checking that they have one length."""
    import pandas as pd

    arrays = {name: tensors.as_array(each, repr(name)) for name, each in columns.items()}
    shapes = {name: each.shape for name, each in arrays.items()}
    if [len(shape) for shape in set(shapes.values())] != [1]:
        raise GibbscertError(f"Each column must have one value a row. Their shapes are {shapes}.")
    return pd.DataFrame(arrays)


def _source_of(rows: Any, y: Any, certificate: Mapping[str, Any]) -> Source:
    """Return what was given in Python as the table or the arrays that a file would hold."""
    require_same_order({"rows": rows, "y": y})
    config, rows = certificate["provenance"]["config"], as_pandas(rows)
    label = config["label"] if is_audit(certificate) else config["data"]["label"]
    if is_audit(certificate) and not (isinstance(rows, Mapping) or hasattr(rows, "columns")):
        rows = _as_predictions(rows, config)
    rows = _frame_of(rows) if isinstance(rows, Mapping) else rows
    is_table = hasattr(rows, "columns") and label is not None
    rows = rows if is_table else tensors.as_array(rows, ORIGIN)
    if not (rows.ndim and len(rows)):
        raise GibbscertError("The batch has no rows.")
    y = None if y is None else tensors.as_array(y, "The labels")
    if y is not None and (y.shape[:1] != (len(rows),) or (is_table and y.ndim > 1)):
        raise GibbscertError(
            f"The batch has {len(rows):,} rows, and y has the shape {list(y.shape)}. Give one "
            "label for each row."
        )
    if not is_table:
        return Arrays(ORIGIN, rows, y)
    if y is not None and label in rows.columns:
        raise GibbscertError(f"The labels are given twice, as y and as the column {label!r}.")
    return from_frame(rows if y is None else rows.assign(**{label: y}), ORIGIN)


def monitor(
    folder: str | os.PathLike[str],
    rows: Any,
    y: Any = None,
    *,
    model: Any = None,
    alpha: float | str | None = None,
    id: str | None = None,
    group: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
) -> Monitoring:
    """Test a batch of new rows against the bounds in `folder`, and return what has been found.

    It shares its state with `gibbscert monitor`, so the evidence grows from call to call. You may
    look after every batch. Without labels it only looks for columns that have drifted.

    Parameters
    ----------
    folder : str or path
        The `out` of `audit` or `certify`. It keeps the state, and the page monitor/report.html.
    rows : path, data frame, dict of columns or array_like
        The batch, with the columns that were certified. An array holds a network's inputs, or the
        predictions of an audited model that had no scores.
    y : array_like, optional
        The labels, if `rows` lacks them.
    model : torch.nn.Module, optional
        A module of the same architecture, if one was given to `certify`.
    alpha : float or str, optional
        The chance of ever raising a false alarm. The first batch fixes it, by default at 0.05.
    id : str, optional
        The column that identifies each row, so that none counts twice. Without it, a batch that is
        sent twice is known by its cells alone, so give it where rows may repeat by chance.
    group : str, optional
        The column with each row's subject, if it is not the one that was certified.
    decimal : {".", ","}, optional
        A file's decimal mark, if it is ambiguous.
    encoding : str, optional
        A file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    sheet : str, optional
        A workbook's sheet, by name or number.
    header : bool, optional
        Whether a file's first row holds the names of the columns.

    Returns
    -------
    Monitoring
        The findings on all batches so far.

    Examples
    --------
    >>> import numpy as np, gibbscert
    >>> x = np.linspace(-1, 1, 500)
    >>> _ = gibbscert.audit(lambda rows: (rows > 0.1) * 1, x, (x > 0) * 1, out="audit")
    >>> labels = np.arange(200) % 2
    >>> gibbscert.monitor("audit", {"id": range(200), "prediction": labels}, labels, id="id")
    Monitoring(alarmed=False, counted=200)
    >>> gibbscert.monitor("audit", {"id": range(200, 400), "prediction": 1 - labels}, labels)
    Monitoring(alarmed=True, counted=200)
    """
    if not isinstance(rows, str | os.PathLike):
        source = _source_of(rows, y, _certified(Path(folder))[1])
    elif y is None:
        source = Path(rows)
    else:
        raise GibbscertError("A file holds its own labels. Leave y out.")
    reading = Reading(decimal, encoding, sheet, header)
    found = monitored(Path(folder), source, reading, alpha, Naming(id, group), model)
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    return found
