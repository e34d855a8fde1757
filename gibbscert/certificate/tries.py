"""Decide whether the bounds are corrected for all the repeated runs on the same rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from gibbscert.certificate.claims import Claim

RepeatedRuns = Sequence[
    Mapping[str, Any]
]  # the runs, in the order in which their results were shown


def covers_all_runs(tries: RepeatedRuns | None, candidates: int) -> bool:
    """Return whether the union bound covers every run on these rows: the first run's `candidates`
    is at least their number, and this run's is at least the first's."""
    return not tries or len(tries) <= tries[0]["candidates"] <= candidates


def marked_not_rigorous(claim: Claim) -> Claim:
    """Return a claim marked as not rigorous, because more runs were made on its rows than were
    declared. That voids an estimate too. One that failed its diagnostics is void already."""
    return claim if claim["status"] == "failed_diagnostics" else {**claim, "status": "unpaid_tries"}


def repeated_run_warnings(config: Mapping[str, Any]) -> list[str]:
    """Return why the bounds are not rigorous, if so. `config` has `tries` and `candidates`."""
    if covers_all_runs(config.get("tries"), config["candidates"]):
        return []
    count, first = len(config["tries"]), config["tries"][0]["candidates"]
    if count <= first:
        return [
            f"The first of {count} runs on these rows had `candidates` of {first}, and this one "
            f"is corrected for fewer, so its bound is not rigorous. Set `candidates` to {first}."
        ]
    return [
        f"{count} different runs on these rows were made, and the first was corrected for only "
        f"{first}, so this bound is not rigorous. Raising `candidates` now does not help: the "
        "list of runs must be fixed, and counted in `candidates`, before the first. Certify on "
        "new rows."
    ]
