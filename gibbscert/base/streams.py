"""Provide random numbers that are addressed by what they are for."""

import hashlib
import json

import numpy as np


class Streams:
    """This is a tree of independent generators, each named by the path to it.

    A generator depends on its name alone, such as (seed, "chain", β, chain, "draw", 17). So no
    result depends on the order of jobs, and a resumed job has no generator state to restore.
    """

    def __init__(self, *name: int | float | str) -> None:
        self.name = name

    def child(self, *name: int | float | str) -> "Streams":
        return Streams(*self.name, *name)

    def seed(self) -> int:
        """Return this stream's seed, a 256-bit hash of its name."""
        return int.from_bytes(hashlib.sha256(json.dumps(self.name).encode()).digest(), "little")

    def generator(self, *name: int | float | str) -> np.random.Generator:
        return np.random.default_rng(self.child(*name).seed())
