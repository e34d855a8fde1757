"""Find the stored network that a certificate is about."""

import warnings
from pathlib import Path
from typing import Any

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError, listed
from gibbscert.base.files import damaged
from gibbscert.certificate.folders import evidence_of, require_folder
from gibbscert.certificate.schema import (
    delivered_by,
    is_audit,
    network_digest,
    network_kind,
    read_certificate,
)
from gibbscert.config.methods import WITH_NETWORK
from gibbscert.report.wording import gibbs_claim, headline

NOT_USED_BY_PREDICT = (
    "This is not the network that `predict` uses. If you chose it after seeing both bounds, its "
    "bound does not hold with probability 1 − δ. With `deliver: best`, the bounds are corrected "
    "for that choice (a union bound)."
)
DRAWN_BESIDE_ANOTHER = (
    "`predict` uses another network. If you chose this predictor after seeing both bounds, its "
    "bound does not hold with probability 1 − δ, unless `candidates` counted that choice."
)
FAILED_CHAINS = "These networks' chains failed their diagnostics, so do not rely on their bound."


def _predicting_method(folder: Path) -> str | None:
    """Return the method whose network `predict` uses. An experiment's certificates must agree."""
    files = {part: folder / part / "certificate.json" for part in ("", *WITH_NETWORK)}
    found = {part: read_certificate(file) for part, file in files.items() if file.is_file()}
    try:
        asked = {c["provenance"]["config"].get("deliver", "annealed") for c in found.values()}
        together = delivered_by(found[""]) if "" in found else None
    except (KeyError, TypeError):
        raise damaged(folder, "a certificate in it lacks its config or its methods") from None
    if len(asked) > 1:
        raise GibbscertError(
            f"The certificates in {folder} were made with different `deliver`. Build its "
            "certificate.json again, and move away the folder of a method that no longer runs."
        )
    built = [method for method in WITH_NETWORK if (folder / method / "network.h5").is_file()]
    return together or next((m for m in built if m in asked), next(iter(built), None))


def _warn_if_not_used_by_predict(folder: Path) -> None:
    """Warn if this method's network is not the one that `predict` uses.

    There is no warning if its bound is corrected for the choice between the two.
    """
    whole = folder.parent / "certificate.json"
    if folder.name in WITH_NETWORK and whole.is_file():
        certificate = read_certificate(whole)
        corrected = "other_method" in headline(certificate)["delta_split"]
        if certificate.get("delivered", folder.name) != folder.name and not corrected:
            warnings.warn(NOT_USED_BY_PREDICT, stacklevel=4)


def _warn_of_drawn_networks(folder: Path) -> None:
    """Warn if the chains of this randomised predictor failed, or if `predict` uses another one."""
    entry = gibbs_claim(read_certificate(folder / "certificate.json"))
    if entry and entry["status"] == "failed_diagnostics":
        warnings.warn(FAILED_CHAINS, stacklevel=4)
    if _predicting_method(folder.parent):
        warnings.warn(DRAWN_BESIDE_ANOTHER, stacklevel=4)


def _folder_of(method: str, path: Path) -> Path | None:
    """Return the method's folder, given either that folder or the whole result's."""
    folders = [*([path] if path.name == method else []), path / method, evidence_of(path) / method]
    name = "certificate.json" if method == "mfvi" else f"{network_kind(method)}.h5"
    return next((folder for folder in folders if (folder / name).is_file()), None)


def predicting_model_folder(path: Path) -> Path:
    """Return the folder with the network.h5 that `predict` uses, and with its certificate."""
    require_folder(path)
    if (path / "network.h5").is_file():
        _warn_if_not_used_by_predict(path)
        return path
    if (file := path / "certificate.json").is_file() and is_audit(read_certificate(file)):
        raise GibbscertError(
            f"{path} holds an audit, which bounds the error of your own model and does not store "
            "it. Predict with that model, by any rule that the audit's report states."
        )
    for folder in (path, evidence_of(path)):
        if (method := _predicting_method(folder)) and (folder / method / "network.h5").is_file():
            return folder / method
    if method := next((each for each in ("gibbs", "mfvi") if _folder_of(each, path)), None):
        raise GibbscertError(
            f"{path} certifies no single network. In Python, gibbscert.load(folder, "
            f'method="{method}") gives its randomised predictor.'
        )
    raise GibbscertError(
        f"{path} holds no certified network. Give results/<experiment> once its "
        "annealed/certificate.json is built, or the --out folder of `gibbscert certify`."
    )


def certified_network(folder: Path, method: str | None = None) -> hdf5.Artifact:
    """Return the stored network, or raise an error if the certificate beside it is of another."""
    kind, file = network_kind(method or "annealed"), folder / "certificate.json"
    stored = hdf5.read(folder / f"{kind}.h5", kind)
    certificate: Any = read_certificate(file)
    try:
        certified = network_digest(certificate, method or str(delivered_by(certificate)))
    except (KeyError, TypeError):
        raise damaged(file, "it has no method with the digest of a network") from None
    if hdf5.content_digest(stored.arrays, stored.meta) != certified:
        raise GibbscertError(
            f"{folder / f'{kind}.h5'} is not the network that the certificate is about. "
            "Restore the one that was certified, or certify again."
        )
    return stored


def named_folder(path: Path, method: str) -> Path:
    """Return the folder of the method that the user names, with a warning if choosing it may void
    its bound."""
    require_folder(path)
    if method not in (known := (*WITH_NETWORK, "gibbs", "mfvi")):
        raise GibbscertError(f"method must be one of {listed(known)}, and not {method!r}.")
    if not (folder := _folder_of(method, path)):
        since = " Results before format 4 kept no drawn networks." if method == "gibbs" else ""
        raise GibbscertError(
            f"{path} holds no network of the method {method}. Add it to `methods`, and build the "
            f"certificate.{since}"
        )
    (_warn_if_not_used_by_predict if method in WITH_NETWORK else _warn_of_drawn_networks)(folder)
    return folder
