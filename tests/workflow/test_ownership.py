"""A folder belongs to one run at a time, and what it hands over answers the request."""

import errno
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import takewhile

import numpy as np
import pytest
from torch import nn

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.cli import certify as cli_certify
from gibbscert.cli.main import main
from gibbscert.run.ownership import owning
from tests.support import command

pytestmark = pytest.mark.slow

QUICK = ["--cores", "1", "--set", "model.hidden=[]", "prior.variance=1", "anneal.pilot_steps=10"]
QUICK += ["--methods", "annealed"]


def write_table(file, rows):
    file.write_text("x,y\n" + "".join(f"{k % 2 + k / 50},{'ab'[k % 2]}\n" for k in range(rows)))
    return file


def certify(table, out, steps=20):
    return ["certify", str(table), "--label", "y", "--out", str(out), "--steps", str(steps), *QUICK]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owned")
    assert main(certify(write_table(folder / "a.csv", 60), folder / "out")) == 0
    return folder / "out"


def test_a_second_run_is_refused_and_touches_nothing(result, tmp_path, capsys):
    before = contents(result)
    with owning(result):
        assert main(certify(write_table(tmp_path / "b.csv", 80), result)) == 2
    assert "Another run" in capsys.readouterr().err
    for folder in (result, result / "results" / "model"):
        with pytest.raises(GibbscertError, match="would overwrite"):
            gibbscert.certify(nn.Linear(9, 2), np.eye(9), np.arange(9) % 2, out=folder)
    assert contents(result) == before


@pytest.mark.parametrize("lost", ["nothing", ".made.json"])
def test_a_copied_folder_is_computed_anew_for_other_rows(result, tmp_path, lost):
    copy = shutil.copytree(result, tmp_path / "copy", ignore=shutil.ignore_patterns(lost))
    assert main(certify(write_table(tmp_path / "b.csv", 80), copy)) == 0
    certificate = read_json(copy / "certificate.json")
    assert certificate["n"] + certificate["data"]["held_out"] == 80
    assert main(["verify", str(copy)]) == 0


def test_a_table_that_changes_while_it_is_read_is_refused(tmp_path, monkeypatch, capsys):
    table, honest = write_table(tmp_path / "a.csv", 60), cli_certify.load_own

    def overtaken(*arguments, **options):
        rows = honest(*arguments, **options)
        write_table(table, 80)
        return rows

    monkeypatch.setattr(cli_certify, "load_own", overtaken)
    assert main(certify(table, tmp_path / "out")) == 2
    assert "changed while it was read" in capsys.readouterr().err
    assert not (tmp_path / "out/results/model/data.h5").exists()


def test_predict_names_what_is_wrong_with_its_folders(result, tmp_path, capsys):
    table = str(result.parent / "a.csv")
    assert main(["predict", str(result), table, "--out", str(tmp_path)]) == 2
    assert "is a folder" in capsys.readouterr().err
    copy = shutil.copytree(result, tmp_path / "copy")
    (copy / "certificate.json").write_text('{"format": 2}')
    assert main(["predict", str(copy), table]) == 2
    assert "certificate.json is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_stops_nothing(tmp_path, monkeypatch, number):
    def refusing(*_):
        raise OSError(number, "no locks")

    monkeypatch.setattr("fcntl.flock", refusing)
    with owning(tmp_path / "out"):
        assert (tmp_path / "out").is_dir()
    assert not (tmp_path / "out").exists()


def is_free(folder):
    try:
        with owning(folder):
            return True
    except GibbscertError:
        return False


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_killing_the_command_checkpoints_and_stops_its_jobs(tmp_path, ending):
    arguments = certify(write_table(tmp_path / "a.csv", 60), tmp_path / "out", steps=40_000)
    results = tmp_path / "out" / "results" / "model"
    log = results / "logs" / "path_0.log"
    # A shell's background job starts with SIGINT ignored.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [sys.executable, "-m", "gibbscert", *arguments], preexec_fn=heeding
    ) as run:
        while not (log.exists() and "/200000" in log.read_text()):
            assert run.poll() is None
            time.sleep(0.1)
        run.send_signal(ending)
    for _ in takewhile(lambda _: not is_free(tmp_path / "out"), range(600)):
        time.sleep(0.1)
    assert is_free(tmp_path / "out")
    if ending != signal.SIGKILL:  # which leaves the last of the regular checkpoints
        assert run.returncode == 128 + ending
        assert "the next run continues" in log.read_text()
        assert (results / "checkpoints/annealed/paths/path_0/state.h5").is_file()
    assert not list(results.rglob("certificate.json"))


def test_run_obeys_a_profiles_cores_and_takes_nested_keys(tmp_path):
    (tmp_path / "one").mkdir()
    (tmp_path / "one" / "config.yaml").write_text("cores: 1\n")
    flags = "--profile", "one", "--config", "experiments.digits.data.train_size=50"
    printed = command("gibbscert", "run", "results/digits/data.h5", *flags, cwd=tmp_path).stdout
    assert "Provided cores: 1 " in printed
    data = hdf5.read(tmp_path / "results/digits/data.h5", "data")
    assert data.meta["n"] == 50


@pytest.mark.parametrize(
    "name", ["gibbscert.yaml", "report.html", "certificate.json", "network.h5"]
)
def test_a_users_own_file_is_not_overwritten(result, tmp_path, name):
    copy = shutil.copytree(result, tmp_path / "copy")
    (copy / name).write_text("model: {hidden: []}  # mine\n")
    before = contents(copy)
    assert main(certify(result.parent / "a.csv", copy)) == 2
    assert contents(copy) == before


def test_a_failed_run_leaves_the_first_result_whole_and_the_next_is_a_second_try(
    result, tmp_path, capsys
):
    copy = shutil.copytree(result, tmp_path / "copy")
    arguments = [*certify(result.parent / "a.csv", copy), "--seed", "1"]
    assert main([*arguments, "--set", "model.hidden=[9000000,9000000]"]) == 2
    assert (copy / "results/model/data.h5").read_bytes() != (
        result / "results/model/data.h5"
    ).read_bytes()
    assert main(["verify", str(copy)]) == main(["export", str(copy), str(tmp_path / "m.pt2")]) == 0
    assert main(arguments) == main(["verify", str(copy)]) == 0
    assert "2 different runs on these rows were made" in capsys.readouterr().out
    assert read_json(copy / "certificate.json")["certificates"][0]["status"] == "unpaid_tries"
    assert not (copy / "results/.earlier").exists()
