"""The published tables are those of the recorded certificates, and those are of today's presets."""

import re

import pytest

from benchmarks import recorded
from gibbscert.checking import sums
from gibbscert.checking.evidence import parsed
from gibbscert.checking.findings import Findings
from gibbscert.config.methods import part_of
from gibbscert.config.resolve import merged, resolve
from gibbscert.config.schema import THESIS


@pytest.mark.parametrize("page", recorded.PAGES, ids=lambda page: page.name)
def test_the_tables_have_not_drifted(page):
    text = page.read_text("utf-8")
    assert recorded.with_tables(text) == text, "run `python -m benchmarks.recorded`"
    edited = re.sub(r"(<!-- recorded: \S+ -->\n)", r"\g<1>0", text, count=1)
    assert recorded.with_tables(edited) == text != edited


@pytest.mark.parametrize("name", THESIS)
def test_a_recorded_certificate_is_of_the_default_config_and_adds_up(name):
    certificate, findings = parsed(recorded.FOLDER / name / "certificate.json"), Findings()
    run, provenance = resolve({}).run(name), certificate["provenance"]
    assert (provenance["seed"], certificate["delta"]) == (run.seed, run.delta)
    today = run.experiment.as_json()
    assert merged(today, provenance["config"]) == today
    for entry in certificate["certificates"]:
        limits_of = part_of(entry["method"], "audit").limits_of
        sums.check_entry(entry, certificate, limits_of, findings, sums.name_of(entry))
    assert findings.lines() == []
