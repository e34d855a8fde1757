"""Report what a monitor has found so far, in the sentences that it prints and on its page."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gibbscert.certificate.claims import Claim, overall, value_of
from gibbscert.certificate.schema import is_rigorous, model_claims
from gibbscert.measures.catalogue import measure_in
from gibbscert.report import numbers, wording
from gibbscert.report.charts import Axis, Mark, Plot
from gibbscert.report.frame import filled

TITLE = "<title>Monitor:"  # it tells this page from a user's own file
FEWEST_ROWS = 20  # on an axis, so that its ticks are whole numbers
StoredTrack = Mapping[str, Any]  # a bound and the evidence against it, as the state holds them


class Standing(NamedTuple):
    """The state of a folder's monitor, as far as it is shown."""

    certificate: wording.AnyCertificate
    tracks: Sequence[StoredTrack]  # the evidence against each of this certificate's bounds
    # The same for earlier certificates, with `stands` if an alarm is still in force.
    earlier: Sequence[StoredTrack]
    alarmed: bool
    false_alarm: float  # the largest chance of ever an alarm while the bounds hold


def _on_rows(statement: Claim, losses: float, rows: int) -> Claim:
    """Return a certified claim with other rows' losses in place of its own."""
    return {**statement, "sum": losses, "count": rows}


def _rows_of(claim: Claim, count: int, units: str) -> str:
    """Return a number of the rows that count for a claim, such as "117 positive rows"."""
    rows = "rows" if "class" in claim else measure_in(claim).counted
    return f"{count:,} {rows.replace('rows', units.removesuffix('s') if count == 1 else units)}"


def _shown_by(claim: Claim, units: str) -> str:
    if not claim["count"]:
        return f"no {units}"
    link = "of" if wording.is_tally(claim) else "on"
    return f"{wording.observed_in(claim)} {link} {_rows_of(claim, claim['count'], units)}"


class Period(NamedTuple):
    """One batch, or several neighbouring ones that the history has merged."""

    date: str | None  # the date of its last batch, or None if no history was kept then
    file: str | None
    own: Claim  # on its rows alone
    so_far: Claim  # on those and all earlier ones


class WatchedRate(NamedTuple):
    """A measure that is watched from one side, or from both."""

    subject: str
    certified: wording.Interval
    tracks: list[StoredTrack]

    @property
    def so_far(self) -> Claim:
        track = self.tracks[-1]
        return _on_rows(track["statement"], track["sum"], track["seen"])

    @property
    def alarms(self) -> list[StoredTrack]:
        return [each for each in self.tracks if each["alarm"]]

    @property
    def periods(self) -> list[Period]:
        """Return each point of the monitor's history, with the measure on that period's own rows
        and on all rows up to it."""
        track, periods, losses, rows = self.tracks[-1], [], 0.0, 0
        for point in track["history"]:
            own = _on_rows(track["statement"], point["sum"] - losses, point["seen"] - rows)
            losses, rows = point["sum"], point["seen"]
            so_far = _on_rows(track["statement"], losses, rows)
            periods.append(Period(point["date"], point["file"], own, so_far))
        return periods


def watched_rates(standing: Standing) -> list[WatchedRate]:
    """Return the watched measures, each with the tracks of its one or two bounds."""
    scope, rates = wording.scope_in(standing.certificate), []
    for interval in wording.intervals_of([each["statement"] for each in standing.tracks], scope):
        subject = wording.subject_in(interval.claim, scope).removeprefix("true ")
        own = [each for each in standing.tracks if each["statement"] in interval.claims]
        rates.append(WatchedRate(subject[0].upper() + subject[1:], interval, own))
    return rates


def _certified(interval: wording.Interval) -> str:
    """Return the words for what was certified, such as "minimum of 90.00%" or a range."""
    figures = " to ".join(wording.figure_of(each) for each in interval.claims)
    if len(interval.claims) > 1:
        return f"range of {figures}"
    if interval.high is None:
        return f"minimum of {figures}"
    return f"maximum of {figures}" if len(measure_in(interval.claim).sides) > 1 else figures


def _broken(track: StoredTrack) -> str:
    """Return what an alarm shows. For a measure with two sides, that says which way it moved."""
    statement, broken = track["statement"], f"it no longer holds that the {track['claim']}"
    if len(measure_in(statement).sides) == 1:
        return broken
    return f"it has {'risen' if statement['side'] == 'at_most' else 'fallen'}, so {broken}"


def rate_sentence(rate: WatchedRate, units: str) -> str:
    """Return the sentence that sets a rate against its bound, and says if there is an alarm."""
    seen, bound = _shown_by(rate.so_far, units), _certified(rate.certified)
    alarms = (
        f"ALARM: {_broken(each)}. The alarm was raised in {each['alarm']['file']}, after "
        f"{_rows_of(each['statement'], each['alarm']['after'], units)} since monitoring began."
        for each in rate.alarms
    )
    found = " ".join(alarms) or "No alarm."
    return f"{rate.subject} so far: {seen}, against a certified {bound}. {found}"


def _of_earlier(track: StoredTrack, units: str) -> str:
    """Return the sentences that say what the monitor found about an earlier certificate's bound."""
    said = f"An earlier certificate in this folder said that the {track['claim']}"
    found = f"an alarm in {track['alarm']['file']}" if track["alarm"] else "no alarm"
    seen = numbers.counted(track["seen"], units)
    if "statement" in track:
        seen = _shown_by(_on_rows(track["statement"], track["sum"], track["seen"]), units)
    return f"{'ALARM: ' if track['stands'] else ''}{said}. It had {found}, with {seen}."


def _what_is_watched(standing: Standing) -> Iterator[str]:
    """Yield sentences on the certificate's requirements, and on the bounds that are not watched."""
    certificate, scope = standing.certificate, wording.scope_in(standing.certificate)
    if required := [each["text"] for each in certificate.get("requirements", ())]:
        yield f"The certificate's requirements were {', '.join(required)}."
    watched = {each["statement"]["measure"] for each in standing.tracks}
    bounded = (each for each in model_claims(certificate) if each["value"] is not None)
    others = [measure_in(each) for each in bounded if each["measure"] not in watched]
    if others:
        yield f"Not watched: {', '.join(dict.fromkeys(each.name for each in others))}."
    if any("column" in each for each in model_claims(certificate)):
        yield "A subgroup's bound is watched only if a requirement rests on it."
    for words in dict.fromkeys(each.words(scope) for each in others if not each.watched_as()):
        yield f"The monitor cannot watch the {words}, which is not a mean over rows."


def remarks(standing: Standing) -> Iterator[str]:
    """Yield what there is to say beside each watched rate."""
    units = wording.units_of(standing.certificate)
    yield from (_of_earlier(each, units) for each in standing.earlier)
    yield from _what_is_watched(standing)
    chance = f"{numbers.significant(100 * standing.false_alarm, 3)}%"
    yield f"While the bounds hold, the chance of ever raising any alarm is at most {chance}."
    if not standing.alarmed:
        yield "The absence of an alarm does not prove that they hold."
    if wording.has_failed(standing.certificate):
        yield "Warning: this model missed a requirement or a target when it was certified."
    if not is_rigorous(standing.certificate):
        yield (
            "Warning: the certificate is not corrected for the repeated runs on its rows, so it "
            "may never have held."
        )


def standing_lines(standing: Standing) -> list[str]:
    """Return the number of errors if those are watched, a line for each watched rate, and then the
    remarks."""
    units, rates = wording.units_of(standing.certificate), watched_rates(standing)
    errors = (
        f"So far the model erred on {numbers.counted(round(each['sum']), 'rows')} "
        f"of {each['count']:,}."
        for each in overall([rate.so_far for rate in rates], "error")
        if each["side"] == "at_most" and each["count"]
    )
    return [*errors, *(rate_sentence(each, units) for each in rates), *remarks(standing)]


class Timeline(NamedTuple):
    """The chart of a watched rate, against the number of rows that were counted."""

    so_far: Plot
    batches: list[tuple[float, float]]
    bounds: list[Mark]
    alarms: list[float]


def timeline(rate: WatchedRate) -> Timeline:
    """Return the chart of a rate for which some rows were counted."""
    periods, measure = rate.periods, measure_in(rate.so_far)

    def value(claim: Claim) -> float:
        return measure.value_at(claim["sum"] / claim["count"])

    ends = [each.so_far["count"] for each in periods]
    own, so_far = [value(each.own) for each in periods], [value(each.so_far) for each in periods]
    bounds = {
        f"{wording.side_of(each)} {wording.figure_of(each)}": value_of(each)
        for each in rate.certified.claims
    }
    best = [measure.value_at(0.0)] if len(measure.sides) == 1 else []
    written = numbers.share_in_full if measure.is_share else numbers.in_full
    up = Axis.covering([*own, *best, *bounds.values()], written)
    across = Axis.covering([0, max(ends[-1], FEWEST_ROWS)], numbers.in_full)
    return Timeline(
        Plot.of(across, up, zip(ends, so_far, strict=True)),
        Plot.of(across, up, zip(ends, own, strict=True)).points,
        [Mark(up.place(bound), words) for words, bound in bounds.items()],
        [across.place(each["alarm"]["after"]) for each in rate.alarms],
    )


def monitor_page(standing: Standing, latest: Sequence[str]) -> str:
    """Return the monitor's page. `latest` has the sentences about the last batch."""
    return filled(
        "monitoring.html",
        c=standing.certificate,
        standing=standing,
        rates=watched_rates(standing),
        remarks=list(remarks(standing)),
        latest=latest,
        today=datetime.date.today().isoformat(),
        rate_sentence=rate_sentence,
        timeline=timeline,
    )
