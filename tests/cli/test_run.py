import pytest

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import write_json
from gibbscert.cli.configuration import read_file
from gibbscert.cli.main import main
from gibbscert.cli.run import _with_nested_keys


@pytest.mark.parametrize(
    ("typed", "passed_on"),
    [
        (["--config", "data_dir=@scratch", "-n"], ["--config", "data_dir=@scratch", "-n"]),
        (["-C", "a.b=1", "c=%d", "a.e=x", "-n"], ["-C", "c=%d", 'a={"b": 1, "e": "x"}', "-n"]),
        (["--config=a.b=1", "all"], ['--config=a={"b": 1}', "all"]),
    ],
)
def test_only_dotted_keys_are_rewritten(typed, passed_on):
    assert _with_nested_keys(typed) == passed_on


@pytest.mark.parametrize(("pair", "advice"), [("a:b=1", "Write a.b=1"), ("seed", "key=value")])
def test_a_malformed_pair_is_told_what_to_type(pair, advice):
    with pytest.raises(GibbscertError, match=advice):
        _with_nested_keys(["--config", pair])


def test_json_may_be_indented_by_tabs(tmp_path):
    (tmp_path / "c.json").write_text('{\n\t"seed": 1\n}')
    assert read_file(tmp_path / "c.json") == {"seed": 1}


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--resources max_runtime=2h", "--set-threads chains"])
def test_an_option_that_snakemake_cannot_read_gets_a_message(flags, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["run", "-n", *flags.split()]) == 2
    assert "Snakemake cannot read these options" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 1),
        ("report --config run=[good,bad]", 1),
        ("results/bad/certificate.json", 1),
        ("results/good/certificate.json", 0),
        ("--config run=good", 0),
        ("toy", 0),
        ("-n", 0),
        ("--unlock", 0),
    ],
)
def test_a_failed_gate_fails_the_run(flags, status, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gibbscert.jobs.lifeline.supervise", lambda _: 0)
    for folder in ("config", "results/good", "results/bad"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "config/config.yaml").write_text("run: bad")
    for name in ("good", "bad"):
        write_json(tmp_path / f"results/{name}/certificate.json", {"passed": name == "good"})
    assert main(["run", *flags.split()]) == status
    assert ("NOT passed" in capsys.readouterr().err) == bool(status)
