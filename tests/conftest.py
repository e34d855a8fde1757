import shutil

import pytest
from hypothesis import settings

from gibbscert.config.schema import DataKeys
from gibbscert.methods.shared.own_files import load_own
from tests.support import patients, pipeline, table_pipeline

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder of a small experiment with all three methods. Tests must not change it."""
    run = pipeline(tmp_path_factory.mktemp("finished") / "results" / "digits")
    run.certificate()
    return run.folder


@pytest.fixture
def scratch(finished, tmp_path):
    """A copy of `finished` to change."""
    return shutil.copytree(finished, tmp_path / "results" / "digits")


@pytest.fixture(scope="session")
def tabled(tmp_path_factory):
    """The folder of a small table, delivering its hold-out network. Tests must not change it."""
    run = table_pipeline(tmp_path_factory.mktemp("tabled"), patients(), {"deliver": "holdout"})
    run.certificate()
    return run.folder


@pytest.fixture
def load(tmp_path):
    def loaded(content, name="t.csv", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        data = DataKeys(**{"train": str(tmp_path / name), "label": "outcome", **settings})
        return load_own(data, 0)

    return loaded
