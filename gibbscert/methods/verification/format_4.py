"""What a certificate of format 4 said, where today's stages say otherwise."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gibbscert.auditing.audit_tables import Request, audited_in, counted_in, read_table
from gibbscert.auditing.audited import sample_of
from gibbscert.auditing.sample import Sample
from gibbscert.bounds import betting, integration
from gibbscert.certificate.entries import Entry, Setting
from gibbscert.certificate.sections import Gibbs, RangeOnce
from gibbscert.data.dataset import Subgroups
from gibbscert.data.levels import meaning
from gibbscert.data.subgroups import subgroups_in
from gibbscert.measures.totals import CROSS_ENTROPY
from gibbscert.methods.gibbs import integrated as gibbs
from gibbscert.methods.gibbs import whole_posterior


def range_once_certificates(
    setting: Setting, section: Gibbs, thinned: Sequence[whole_posterior.Thinned]
) -> tuple[list[Entry], RangeOnce]:
    """Return the variant `range_once` with its KL from the left sum over all βs."""
    alpha = setting.per_run(setting.split(gibbs.SHARES))
    weights = integration.kl_weights([node["beta"] for node in section["nodes"]], "left_sum")
    terms = list(map(whole_posterior.term_of, weights, (at[CROSS_ENTROPY] for at in thinned)))
    found: RangeOnce = {
        "kl_upper": setting.n * setting.lam * max(0.0, betting.upper_limit(terms, alpha["kl"])),
        "risk_upper": whole_posterior.risk_limits(thinned[-1], alpha["risk"]),
    }
    failed = bool(section["failed_betas"])
    return whole_posterior.entries(setting, found, gibbs.SHARES, "converged", failed), found


def _with_merged_subgroups(sample: Sample, stored: Sample) -> Sample:
    """Return the sample with one subgroup, under its stored name, for values like `F` and `f`."""
    merged = {}
    for column, (names, of_row) in sample.subgroups.items():
        kept = stored.subgroups[column].names
        places = {meaning(name): place for place, name in enumerate(kept)}
        moved = np.array([places[meaning(name)] for name in names], np.uint8)
        merged[column] = Subgroups(kept, moved[of_row])
    return replace(sample, subgroups=merged)


def sample_in(table: Path, request: Request, stored: Sample) -> Sample:
    """Return an audit's sample as it was read then. The stored classes settle each spelling, the
    checks of independence are not made again, and thresholds are on the exact scores."""
    request = request.model_copy(update={"classes": stored.classes, "independent": True})
    cells = read_table(table, request)
    audited = audited_in(cells, request)
    audited.rule.pop("digits", None)
    audited.subgroups = subgroups_in(cells, request.by, cells.spelling(request.label))
    sample = sample_of(audited, request, *counted_in(cells, request, audited))
    return _with_merged_subgroups(sample, stored)
