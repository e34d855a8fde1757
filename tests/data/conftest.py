import pytest

from gibbscert.config.schema import Data
from gibbscert.data.own import load_own


@pytest.fixture
def load(tmp_path):
    def loaded(content, name="t.csv", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        data = Data(**{"train": str(tmp_path / name), "label": "outcome", **settings})
        return load_own(data.model_dump(), 0)

    return loaded
