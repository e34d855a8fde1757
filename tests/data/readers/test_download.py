import gzip
import hashlib
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import requests

from gibbscert.base.errors import GibbscertError
from gibbscert.data import builtin
from gibbscert.data.readers import download, idx


def as_idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


IMAGES = np.arange(20 * 784).astype(np.uint8).reshape(20, 28, 28)
CONTENT = [as_idx(IMAGES), as_idx(np.arange(20, dtype=np.uint8) % 10)] * 2
FILES = dict(zip(idx.TRAIN + idx.TEST, CONTENT, strict=True))


@pytest.fixture
def server(monkeypatch):
    """Serves /good/, /flaky/ (fails once per file), /cut/, /wrong/, and 404 elsewhere."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, kind, name = self.path.split("/")
            seen.append(self.path)
            if kind == "gone" or (kind == "flaky" and seen.count(self.path) == 1):
                return self.send_error(404 if kind == "gone" else 503)
            body = gzip.compress(b"other" if kind == "wrong" else FILES[name.removesuffix(".gz")])
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:20] if kind == "cut" else body)

        def log_message(self, *_):
            pass

    monkeypatch.setattr(download, "PAUSE", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(builtin.SHA256, "mnist", [hashlib.sha256(c).hexdigest() for c in CONTENT])
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()

        def load(folder, *kinds, **data):
            mirrors = {"mnist": [f"http://127.0.0.1:{httpd.server_port}/{k}/" for k in kinds]}
            return builtin.load_builtin("mnist", 0, folder, mirrors, **data)

        yield load, seen
        httpd.shutdown()


def test_mirrors_and_retries_then_no_more_downloads(server, tmp_path):
    load, seen = server
    np.testing.assert_array_equal(load(tmp_path, "gone", "wrong", "cut", "flaky").x, IMAGES)
    seen.clear()
    half = load(tmp_path, "good", size=10, binary=True)
    assert half.y.tolist() == [0, 1] * 5
    assert not seen


@pytest.mark.parametrize("kind", ["gone", "cut", "wrong"])
def test_a_broken_download_leaves_nothing(server, tmp_path, kind):
    with pytest.raises(GibbscertError, match=r"train-images.*could not be downloaded.*data_dir"):
        server[0](tmp_path, kind)
    assert not list(tmp_path.glob("mnist/*"))


@pytest.mark.parametrize("content", [b"junk", gzip.compress(CONTENT[0])[:50]], ids=["junk", "cut"])
def test_a_corrupt_file_is_named_and_kept(server, tmp_path, content):
    file = tmp_path / "mnist" / "train-images-idx3-ubyte.gz"
    file.parent.mkdir()
    file.write_bytes(content)
    with pytest.raises(GibbscertError, match=r"train-images-idx3-ubyte.gz.*Delete it"):
        server[0](tmp_path, "good")
    assert file.read_bytes() == content


def test_unpacked_files_are_accepted(server, tmp_path):
    (tmp_path / "mnist").mkdir()
    for name, content in FILES.items():
        (tmp_path / "mnist" / name).write_bytes(content)
    assert len(server[0](tmp_path, "gone").y) == 20


def test_after_a_tls_failure_a_plain_folder_serves_as_a_mirror(tmp_path, monkeypatch):
    def failing(*_, **__):
        raise requests.exceptions.SSLError("bad record mac")

    name = "rows"
    monkeypatch.setattr(requests, "get", failing)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(b"content"))
    mirrors, digest = ["https://mirror.invalid", str(tmp_path)], hashlib.sha256(b"content")
    assert (
        download.checked_content(tmp_path / "new", name, digest.hexdigest(), mirrors) == b"content"
    )


def test_a_file_url_with_a_space_serves_as_a_mirror(tmp_path):
    (mirror := tmp_path / "my data").mkdir()
    (mirror / "rows.gz").write_bytes(gzip.compress(b"content"))
    digest = hashlib.sha256(b"content").hexdigest()
    assert download.checked_content(tmp_path, "rows", digest, [mirror.as_uri()]) == b"content"
