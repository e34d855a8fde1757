import errno
import fcntl
import json
import os
import resource
from pathlib import Path

import h5py
import numpy as np
import pytest

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import FORMAT, read_json, write_json
from gibbscert.run.ownership import require_writable

VALUES = np.arange(20000.0)


@pytest.fixture
def file(tmp_path):
    hdf5.write(tmp_path / "a.h5", "data", {"v": VALUES}, {"n": 1})
    return tmp_path / "a.h5"


def assert_intact(file):
    np.testing.assert_array_equal(hdf5.read(file, "data")["v"], VALUES)
    assert list(file.parent.iterdir()) == [file]


def test_a_write_that_fails_halfway_damages_nothing(file):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, limits[1]))
    try:
        with pytest.raises(GibbscertError, match=r"Cannot write .*a\.h5"):
            hdf5.write(file, "data", {"v": np.ones(1 << 21)}, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_intact(file)


@pytest.mark.parametrize(
    ("code", "mend"), [(errno.ENOSPC, "Free some"), (errno.EROFS, "read-only")]
)
def test_a_full_or_read_only_disk_names_file_and_mend(file, monkeypatch, code, mend):
    def failing(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", failing)
    with pytest.raises(GibbscertError, match=rf"a\.h5.*{mend}"):
        hdf5.write(file, "data", {"v": VALUES + 1}, {})
    assert_intact(file)


def test_a_read_only_folder_stops_a_run_before_it_starts(tmp_path, monkeypatch):
    monkeypatch.setattr(
        os, "access", lambda path, _: Path(path) != tmp_path
    )  # root may write anywhere
    with pytest.raises(GibbscertError, match=f"{tmp_path.name}.*read-only"):
        require_writable([str(tmp_path / "results/x/data.h5")])


@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped"])
def test_a_damaged_file_is_named(file, damage):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content[: {"empty": 0, "truncated": 5000, "flipped": None}[damage]])
    with pytest.raises(GibbscertError, match=r"a\.h5 is damaged.*Delete it"):
        hdf5.read(file, "data")


def test_reading_takes_no_lock(file):
    with file.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(OSError, match="lock"):
            h5py.File(file, locking=True)
        assert_intact(file)


def test_newer_formats_are_refused(file):
    with h5py.File(file, "r+") as opened:
        opened.attrs["format"] = FORMAT + 1
    with pytest.raises(GibbscertError, match=rf"format {FORMAT + 1}.*Upgrade"):
        hdf5.read(file, "data")
    file.write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(GibbscertError, match=rf"format {FORMAT + 1}.*Upgrade"):
        read_json(file)


def test_json_is_strict(tmp_path):
    with pytest.raises(ValueError, match="JSON"):
        write_json(tmp_path / "a.json", {"value": float("nan")})
    assert not list(tmp_path.iterdir())
