"""Read the rows of a PyTorch data set or loader, each exactly once."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from torch.utils import data

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.base.memory import require_memory
from gibbscert.data.readers.tensors import LABEL_KEYS, as_array

_EACH_ONCE = "The bound needs each row once: pass the data set, or a loader without that sampler."


def _distinct(indices: Any, what: str) -> list[int]:
    places = sorted(map(int, indices))
    if len(set(places)) < len(places):
        raise GibbscertError(f"{what} repeats rows. {_EACH_ONCE}")
    return places


def _places(loader: data.DataLoader) -> list[int]:
    """Return the indices of the rows that the loader visits, in the data set's order."""
    sampler: Any = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    if type(sampler) is data.BatchSampler:
        sampler = sampler.sampler
    what = f"The loader's sampler ({type(sampler).__name__})"
    if type(sampler) is data.SubsetRandomSampler:
        return _distinct(sampler.indices, what)
    if isinstance(sampler, list | tuple | range | np.ndarray) and np.ndim(sampler) == 1:
        return _distinct(sampler, what)
    shuffles = type(sampler) is data.RandomSampler and not sampler.replacement
    if (shuffles or type(sampler) is data.SequentialSampler) and len(sampler) == len(
        sampler.data_source
    ):
        return list(range(len(sampler)))
    raise GibbscertError(f"{what} may weight, repeat or leave out rows. {_EACH_ONCE}")


def _origin(dataset: Any, place: int) -> tuple[int, int]:
    """Return the id of the data set that a row finally comes from, and its index there."""
    place %= len(dataset)
    if isinstance(dataset, data.Subset):
        return _origin(dataset.dataset, int(dataset.indices[place]))
    if isinstance(dataset, data.ConcatDataset):
        part = bisect_right(dataset.cumulative_sizes, place)
        return _origin(dataset.datasets[part], place - [0, *dataset.cumulative_sizes][part])
    return id(dataset), place


def _items(source: Any) -> Iterator[Any]:
    """Return an iterator over the items of a data set or a loader, unless it repeats a row."""
    dataset: Any = source.dataset if isinstance(source, data.DataLoader) else source
    if isinstance(dataset, data.ChainDataset):
        _distinct(map(id, dataset.datasets), "The ChainDataset")
    if isinstance(dataset, data.IterableDataset):
        return iter(dataset)
    limits.require_rows(len(dataset), "The data set")
    places = range(len(dataset)) if dataset is source else _places(source)
    if len({_origin(dataset, place) for place in places}) < len(places):
        raise GibbscertError(
            "The data set repeats rows, through a Subset or a ConcatDataset. The bound needs each "
            "row once: pass the data set from before the repeats."
        )
    return (dataset[place] for place in places)


def _pair(item: Any, origin: str, labelled: bool) -> tuple[Any, Any]:
    """Return the input and the label of one item. If not `labelled`, it may be an input alone."""
    if isinstance(item, Mapping):
        labels = [key for key in LABEL_KEYS if key in item][:1]
        item = [item[key] for key in (*(key for key in item if key not in labels), *labels)]
    parts = list(item) if isinstance(item, tuple | list) else [item]
    if len(parts) == 2 or (len(parts) == 1 and not labelled):
        return parts[0], parts[-1]
    raise GibbscertError(
        f"{origin}: an item of the data set has {len(parts)} parts. It must be one input and its "
        "label, as a pair or as a dict with the key 'label'."
    )


def read_once(source: Any, y: Any, origin: str) -> tuple[np.ndarray, Any]:
    """Return the rows x and labels y of a data set or a loader.

    A loader's own `collate_fn` sees one row at a time, so that it cannot mix them.
    """
    collate = getattr(source, "collate_fn", data.default_collate)
    own_collate = collate not in (data.default_collate, data.default_convert)
    rows, labels = [], []
    for item in islice(_items(source), limits.MOST_ROWS + 1):
        row, label = _pair(collate([item]) if own_collate else item, origin, y is None)
        if own_collate:
            row, label = row[0], label[0]
        rows.append(as_array(row, origin).copy())  # the data set may use its buffer again
        labels.append(as_array(label, origin).copy())
        if len(rows) % 1000 == 1:
            needed = 3 * len(rows) * (rows[0].nbytes + 200)
            require_memory(needed, f"Reading {origin.lower()}", "Use fewer rows.")
    limits.require_rows(len(rows), origin)
    return as_array(rows, origin), as_array(labels, origin) if y is None else y
