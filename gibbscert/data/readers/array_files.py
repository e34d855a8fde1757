"""Read NPZ files and folders of image arrays, under the names that published data sets use."""

import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError, listed
from gibbscert.base.memory import require_memory
from gibbscert.data.readers import idx
from gibbscert.data.readers.cells import Arrays
from gibbscert.data.readers.contents import unpacked

ROWS = ("x", "images", "image", "imgs", "data", "features", "inputs", "arr_0")
LABELS = ("y", "labels", "label", "targets", "target", "arr_1")
ONLY_TEST_ROWS = "The folder holds test rows alone."
_PART_OF_FOLDER = re.compile(
    r"(?i)(?P<set>.*?)(?P<part>train|test|t10k)[-_.](?P<role>images|imgs|labels)"
    r"([-.]idx\d-\w+(\.gz)?|\.np[yz])"
)


def _plain_arrays(content: Any) -> dict[str, np.ndarray]:
    """Return the arrays of an NPZ file. Pickled objects are never loaded: they are skipped, or
    refused if they are named as the rows or the labels."""
    held = {}
    for name in content.files:
        try:
            held[name] = np.asarray(content[name])
        except ValueError:
            if any(_named([name], (*ROWS, *LABELS), part) for part in ("", "train", "test")):
                raise
    return held


def _load(path: Path) -> dict[str, np.ndarray]:
    """Return the arrays of an NPZ or NPY file by name, after checking that they fit in memory."""
    try:
        if path.suffix.lower() == ".npy":
            require_memory(3 * path.stat().st_size, f"Reading {path}", "Use fewer rows.")
            return {"arr_0": np.array(np.load(path, mmap_mode="r", allow_pickle=False))}
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.require_size(size, limits.MOST_ARRAY_BYTES, path)
        require_memory(3 * size, f"Reading {path}", "Use fewer rows.")
        with np.load(path, allow_pickle=False) as content:
            return _plain_arrays(content)
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise GibbscertError(
            f"Cannot read {path} ({error}). Write it with numpy.savez(file, x=..., y=...), from "
            "arrays of numbers or strings."
        ) from None


def _named(names: Sequence[str], words: Sequence[str], part: str) -> str | None:
    """Return the name of the array that matches the first possible of `words`: such as x or, with a
    `part`, x_train or train_x."""
    known = {re.sub(r"[-_ ]", "", name.casefold()): name for name in names}
    bare = (re.sub(r"[-_ ]", "", word.casefold()) for word in words)
    spellings = (each for word in bare for each in (word + part, part + word))
    return next((known[each] for each in spellings if each in known), None)


def _pair(
    path: Path, held: Mapping[str, np.ndarray], part: str, labels: Sequence[str]
) -> tuple[Arrays, set[str | None]] | None:
    """Return the rows and labels of one part ("train", "test" or "") with the names of the arrays
    that hold them, or None if the file has no such rows."""
    x, y = _named(list(held), ROWS, part), _named(list(held), labels, part)
    if x is None:
        return None
    return Arrays(str(path), held[x], None if y is None else held[y]), {x, y}


def read_npz(path: Path, label: str | None) -> Arrays:
    """Return the rows and labels of an NPZ or NPY file, with any test rows. `label` may name the
    array of labels."""
    held, notes = _load(path), []
    labels: Sequence[str] = LABELS
    if label and any(_named(list(held), [label], part) for part in ("", "train")):
        labels = [label]
    plain, train, test = (_pair(path, held, part, labels) for part in ("", "train", "test"))
    if (main := plain or train or test) is None:
        raise GibbscertError(f"{path} holds {listed(held)}. Name the rows x and the labels y.")
    arrays, used = main
    if test and test is not main:
        arrays, used = arrays._replace(test=test[0], named_train=not plain), used | test[1]
    unused = [name for name in held if name not in used]
    if label and labels is LABELS:
        if any(held[name].shape[:1] == arrays.x.shape[:1] for name in unused):
            raise GibbscertError(f"{path} has no array {label!r}. It holds {listed(held)}.")
        notes.append(f"{path.name} has no array {label!r}, so the label option had no effect.")
    if unused:
        notes.append(f"{path.name}: the arrays {listed(unused)} were not used.")
    return arrays._replace(notes=notes)


def image_files(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if _PART_OF_FOLDER.fullmatch(file.name))
    return sorted(filter(Path.is_file, files))


def _array_in(file: Path) -> np.ndarray:
    """Return the one array in an IDX, NPY or NPZ file."""
    if file.suffix.lower() not in (".npy", ".npz"):
        return idx.parse(unpacked(file), file)
    if len(held := _load(file)) != 1:
        raise GibbscertError(f"{file} holds {listed(held)}. It should hold one array.")
    return next(iter(held.values()))


def read_image_folder(folder: Path) -> Arrays:
    """Return the training rows of a folder like MNIST's with their test rows, or the test rows if
    they are alone."""
    sets: dict[str, dict[tuple[bool, bool], Path]] = {}
    for file in image_files(folder):
        name = _PART_OF_FOLDER.fullmatch(file.name.lower())
        assert name is not None
        sets.setdefault(name["set"], {})[name["part"] == "train", name["role"] == "labels"] = file
    if len(sets) > 1 and "" not in sets:
        raise GibbscertError(
            f"{folder} holds several data sets: {listed(sets)}. Put one in a folder of its own."
        )
    files = sets.get("") or next(iter(sets.values()))

    def part(training: bool) -> Arrays | None:
        """Return the training or the test images with any labels, or None if there are none."""
        if (training, False) not in files:
            return None
        y = _array_in(files[training, True]) if (training, True) in files else None
        if y is not None and "idx2-int" in files[training, True].name:
            y = y[:, 0]  # QMNIST adds the writer and more to each label
        return Arrays(str(folder), _array_in(files[training, False]), y)

    train, test = part(True), part(False)
    if train is not None:
        return train._replace(test=test)
    if test is None:
        raise GibbscertError(f"{folder} has labels and no images. Put {idx.TRAIN[0]} there.")
    return test._replace(notes=[ONLY_TEST_ROWS])
