import csv
import hashlib
import io
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.base.files import read_json, write_json
from gibbscert.certificate.claims import find
from gibbscert.report import text, wording
from gibbscert.report.figures import certificates, chains, sweeps
from gibbscert.report.page import breakdown, render
from gibbscert.report.summary import summaries, summary
from gibbscert.report.sweeps import sweep_table
from gibbscert.report.tables import all_tables
from gibbscert.run.catalogue import TABLES
from tests.support import pipeline

HOSTILE = "=1+<script>alert(1)</script> | $x^{$ \\input{a} 50% é"


@pytest.fixture
def certificate(finished):
    return read_json(finished / "certificate.json")


@given(st.floats(0, 1))
def test_bounds_are_printed_rounded_up(value):
    assert value <= float(wording.rounded_up(value)) <= value + 1e-4


def test_ours_stands_beside_the_published_figure_and_the_rest_is_left_out(certificate):
    tables = all_tables({"binary_half": certificate})
    assert list(tables) == TABLES
    rows = {tuple(row[:3]): row[3:] for row in tables["table_4_3"].rows}
    ours, published, difference, _ = rows["binary_half", "Gibbs", "train cross-entropy"]
    loss = certificate["methods"]["gibbs"]["train"]["cross_entropy"]
    assert (ours, published) == (f"{loss:.4f}", "0.0166")
    assert float(difference) == pytest.approx(loss - 0.0166, abs=1e-4)
    assert {row[0] for table in tables.values() for row in table.rows} == {"binary_half"}
    assert all(len(row) == len(t.columns) and all(row) for t in tables.values() for row in t.rows)


def test_no_kl_is_shown_from_a_ladder_that_has_only_its_ends(certificate):
    def with_kl():
        return [row[1] for row in all_tables({"x": certificate})["poster"].rows if row[2] == "KL/n"]

    assert with_kl() == ["Mean-field", "Gibbs"]
    del certificate["methods"]["gibbs"]["nodes"][1:-1]
    assert with_kl() == ["Mean-field"]


def test_a_papers_table_has_words_and_its_csv_has_keys(certificate):
    del certificate["methods"]["mfvi"]
    tables = all_tables({"mine": certificate})
    for table in tables.values():
        assert not re.search("not run|Mean-field|ublished|Table 4", text.as_markdown(table))
        shown = text.readable(table)
        assert "_" not in str([shown.columns, shown.rows])
        assert all(set(cells) != {"n/a"} for cells in zip(*shown.rows, strict=True))
    table = tables["table_4_3"]
    assert text.readable(table).columns == ["Experiment", "Method", "Quantity", "Value", "Status"]
    header, *rows = csv.reader(io.StringIO(text.as_csv(table)))
    assert header[2:] == ["quantity", "ours", "published", "difference", "status"]
    assert "0-1 certificate, kl bound, kl_inverse" in [row[2] for row in rows]
    assert text.as_latex(tables["table_4_6"]).splitlines()[1:] == []


def swept():
    """Return the record of a sweep with two settings and two seeds, of which the second is best."""
    measured = {"train_zero_one": 0.1, "status": "rigorous", "method": "holdout", "n": 9}
    rows = [
        {"value": [prior, []], "certificate": 0.20001, "certificate_sd": 0.01, **measured}
        for prior in (None, "horseshoe:Horseshoe")
    ]
    runs = [
        {"folder": "at_None+", "certificate": value, "status": "rigorous"}
        for value in (0.3, 0.10001, 0.2, 0.2)
    ]
    grid = {"prior.map": [None, "horseshoe:Horseshoe"], "model.hidden": [[]]}
    described = {"experiment": "e", "grid": grid, "seeds": 2, "measure": "certificate"}
    return {**described, "rows": rows, "runs": runs}


def test_a_sweeps_table_names_settings_and_not_folders():
    table = text.readable(sweep_table(swept()))
    assert table.columns[:4] == ["Prior map", "Hidden layers", "Certificate", "Error"]
    assert table.rows[1][:5] == ["Horseshoe", "none", "0.2001 ± 0.0100", "0.1000", "Hold-out"]
    assert table.note.endswith("0.1001 (prior map = none, hidden layers = none, run 2 of 2).")
    lines = text.as_csv(sweep_table(swept(), sd_columns=True)).splitlines()
    assert lines[0].startswith("prior.map,model.hidden,certificate,certificate_sd,train_zero_one")
    assert lines[2].startswith("horseshoe:Horseshoe,[],0.2001,0.01,")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(certificate, tmp_path):
    odd = text.Table(HOSTILE, ["a b c", "β ≥ Λ"], [[HOSTILE, "-0.5"], ["* R̂", "[1]\n\n"]], HOSTILE)
    tables = [*all_tables({"mnist": certificate}).values(), sweep_table(swept()), odd]
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    paper = "\n".join([preamble, *map(text.as_latex, tables), r"\end{document}"])
    (tmp_path / "paper.tex").write_text(paper, "utf-8")
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, check=True)


def test_text_stays_text_in_tables():
    table = text.Table("t", ["a", "b"], [[HOSTILE, "-0.5"]])
    assert list(csv.reader(io.StringIO(text.as_csv(table))))[1] == [f"'{HOSTILE}", "-0.5"]
    assert not re.search(r"(?<!\\)[<$]|(?<!\\)\| \\\$", text.as_markdown(table))
    assert r"\$x\textasciicircum{}\{\$ \textbackslash{}input\{a\} 50\%" in text.as_latex(table)


def test_the_page_leads_with_the_certificate_escapes_and_fetches_nothing(certificate):
    certificate["data"]["classes"][0] = HOSTILE
    certificate["warnings"] = [HOSTILE]
    page = render({"digits": certificate}, {}, {"methods": b"png"})
    order = [wording.guarantee(certificate), "<h2>Comparison", "<h2>Diagnostics", "<h2>Provenance"]
    assert sorted(order, key=page.index) == order
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert not re.search(r"(src|href)=\"(?!data:)", page)


@pytest.mark.parametrize("method", ["annealed", "holdout"])
def test_a_tables_page_is_for_the_person_who_signs(tabled, method):
    certificate = {**read_json(tabled / "certificate.json"), "delivered": method}
    certificate["data"]["classes"][0] = certificate["provenance"]["config"]["data"]["train"] = (
        HOSTILE
    )
    page = render({"mnist": certificate}, {}, {})
    digest = hashlib.sha256((tabled / "t.csv").read_bytes()).hexdigest()
    order = [
        wording.guarantee(certificate),
        digest,
        "majority class",
        "balanced error",
        "Confusion",
    ]
    order += ["before you sign", "would tighten", "An estimate", "<h2>Comparison"]
    assert sorted(order, key=page.index) == order
    assert not re.search("<script|Table 4|not run|n/a|<th>test error|Diagnostics", page)
    *parts, later = breakdown(certificate)
    assert min(parts) >= 0
    assert parts[0] < later < sum(parts) == pytest.approx(wording.headline(certificate)["value"])


def screen_lines(printed):
    return sum(max(1, -(-len(line) // 80)) for line in printed.splitlines())


def test_the_summary_fits_one_screen_and_has_one_row_for_each_gibbs_predictor(certificate):
    certificate["warnings"] = [f"β = 0.{k} (ESS 9 < 30): the chains drift." for k in range(1, 8)]
    certificate["warnings"].append("β = 1 (ESS 7 < 30): the chains drift.")
    printed = summary(certificate)
    assert screen_lines(printed) <= 22  # of 24, with the line that names the file
    assert re.findall("Gibbs, .*?(?=  )", printed) == [
        "Gibbs, drawn networks",
        "Gibbs, whole posterior",
    ]
    assert "4 kept networks, not the whole posterior" in printed
    assert "Warning: β = 1 " in printed
    assert "7 more warnings about the chains" in printed
    certificate["warnings"].append("It never predicts '3'.")
    assert "never predicts" in summary(certificate)


def test_the_page_says_what_the_whole_posterior_assumes(certificate, finished):
    page = render({"x": certificate}, {"x": read_json(finished / "diagnostics.json")}, {})
    assert "draws thinned to their effective sample size are independent" in page


def test_several_experiments_get_a_line_each(certificate, tmp_path):
    files = [tmp_path / f"run_{k}" / "certificate.json" for k in range(6)]
    for file in files:
        write_json(file, {**certificate, "experiment": file.parent.name})
    printed = summaries(files)
    assert screen_lines(printed) <= 24
    assert printed.count(str(wording.rounded_up(wording.headline(certificate)["value"]))) == 6
    for variant in ("drawn", "range_once"):
        claim = find(certificate["claims"], "gibbs", variant=variant)
        assert printed.count(f"{wording.rounded_up(claim['value'])}!") == 6


def words(figure):
    figure.savefig(io.BytesIO(), dpi=20)
    return {each.get_text() for each in figure.findobj(lambda a: hasattr(a, "get_text"))}


@pytest.mark.filterwarnings("ignore:Data has no positive values")
@pytest.mark.slow
def test_stuck_chains_appear_as_such(tmp_path):
    hmc = {"sampler": "leapfrog", "step_size": 50.0, "chains": 1}
    certificate = pipeline(tmp_path, {"hmc": hmc, "methods": ["gibbs"]}).certificate()
    report = read_json(tmp_path / "diagnostics.json")
    assert {entry["status"] for entry in certificate["certificates"]} == {"failed_diagnostics"}
    assert "failed their diagnostics" in wording.guarantee(certificate)
    assert summary(certificate).splitlines()[1].startswith("Not certified: the chains failed")
    assert "stuck" in words(chains.diagnostics("x", report)) & words(chains.integrand("x", report))
    assert {"stuck", "Gibbs chains not run"} <= words(chains.calibration({"x": report, "y": None}))
    assert " not run" in words(certificates.methods({"x": certificate}))
    assert all_tables({"x": certificate})["table_4_3"].rows[0][-1] == "failed_diagnostics"
    assert "never moved" in render({"x": certificate}, {"x": report}, {})


def test_a_sweep_over_any_text():
    rows = [
        {"value": value, "certificate": 0.1, "status": "rigorous"} for value in (HOSTILE, [1, 2])
    ]
    assert "1, 2" in words(sweeps.sweep({"experiment": "x", "key": "k", "rows": rows}))


def test_the_first_chart_has_one_bar_for_each_predictor(finished):
    figure = certificates.methods({"digits": read_json(finished / "certificate.json")})
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [
        "Annealed, best network",
        "Gibbs, drawn networks",
        "Gibbs, whole posterior",
        "Mean-field, kl inverse",
        "Mean-field, KL weighted",
    ]
