import math

import pytest

from gibbscert.bounds.intervals import Estimate
from gibbscert.certificate.claims import find
from gibbscert.jobs.code_digests import files_of
from gibbscert.methods.gibbs.integrated import gibbs_claims
from gibbscert.methods.gibbs.thesis import thesis_variants
from gibbscert.methods.shared.pac_bayes import Setting, both_bounds
from gibbscert.report.tables import PUBLISHED
from tests.bounds.test_integration import node

TABLE = PUBLISHED["table_4_3"]
DRAWS = dict(zip(TABLE["rows"], [2860, 3095, 2200, 2220, 1845, 1630], strict=True))


@pytest.mark.parametrize("loss", ["zero_one", "cross_entropy"])
@pytest.mark.parametrize("name", DRAWS)
def test_the_gibbs_cells_of_table_4_3_follow_from_their_columns(name, loss):
    row = dict(zip(TABLE["columns"], TABLE["rows"][name]["gibbs"], strict=True))
    n, risk = 30000 if name.endswith("half") else 60000, row[f"train {loss}"]
    for entry in both_bounds(
        Setting(n, 0.05),
        {},
        risk=Estimate(risk, math.nan, risk, DRAWS[name]).upper(0.02),
        divergence=n * row["kl_per_row"],
        selection_cost=0,
        delta_split={"bound": 0.02},
        assumptions=[],
        lam=1.0,
    ):
        assert entry["value"] == pytest.approx(row[f"{entry['bound']} kl_inverse {loss}"], abs=5e-4)


def test_each_printed_formula_gives_a_smaller_figure_and_is_marked():
    nodes = [node(beta, (0.05, 0.95), (2, 30), n=1000) for beta in (0.0, 0.1, 0.4, 1.0)]
    setting = Setting(1000, 0.05)
    ours, printed = gibbs_claims(setting, nodes)[0], thesis_variants(setting, nodes)
    assert all("no_bound" in entry["assumption_ids"] for entry in printed)
    for variant, interval, untouched in [
        ("thesis_no_prior_node", "asymptotic", None),
        ("thesis_upper_limits", "kl_inverse", None),
        ("thesis_fewer_events", "kl_inverse", "asymptotic"),
        ("thesis_symmetric_margin", "asymptotic", "kl_inverse"),
    ]:
        theirs = find(printed, "gibbs", variant=variant, interval=interval)
        assert theirs["value"] < find(ours, "gibbs", interval=interval)["value"]
        if untouched:
            same = find(printed, "gibbs", variant=variant, interval=untouched)
            assert same["value"] == pytest.approx(find(ours, "gibbs", interval=untouched)["value"])


@pytest.mark.parametrize(
    "stage",
    [
        "methods.gibbs.chains",
        "methods.annealed.path",
        "methods.gibbs.certify",
        "methods.mfvi.certify",
        "methods.shared.combine",
    ],
)
def test_published_figures_feed_no_computation(stage):
    assert "tables.json" in {file.name for file in files_of("gibbscert.methods.reports.tables")}
    assert "tables.json" not in {file.name for file in files_of(f"gibbscert.{stage}")}
