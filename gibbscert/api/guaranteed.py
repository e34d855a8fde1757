"""What the results of `audit` and of `certify` have in common."""

import html
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gibbscert.artifacts.certificate import all_statements, is_rigorous
from gibbscert.artifacts.user_files import replacing_in_place
from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.statements import Statement, is_met
from gibbscert.guarantees.requirements import Requirement
from gibbscert.report import statements as wording
from gibbscert.report.wording import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def passes(certificate: Mapping[str, Any], required: Sequence[Requirement]) -> bool:
    """Whether every target was reached, and every requirement is certified."""
    statements = all_statements(certificate)
    aimed = required or any("target" in each for each in statements)
    met = all(map(is_met, statements)) and all(each.holds(statements) for each in required)
    return met and (is_rigorous(certificate) or not aimed)


def whole_bounds(certificate: Mapping[str, Any]) -> dict[str, float | None]:
    """By measure, of the statements that are about no single class or subgroup."""
    whole = (each for each in all_statements(certificate) if not {"class", "column"} & each.keys())
    return {each["measure"]: each["value"] for each in whole}


def verdicts(certificate: Mapping[str, Any], required: Sequence[Requirement]) -> list[str]:
    statements, lines = all_statements(certificate), []
    for each in required:
        short = [s for s in each.statements_among(statements) if not each.follows_from(s)]
        if not is_rigorous(certificate):
            verdict = "NOT certified, since the tries on these rows are not paid for"
        elif each.holds(statements):
            verdict = "certified"
        elif short and short[0]["value"] is not None:
            verdict = f"NOT certified. The {wording.in_words(short[0], certificate)}"
        else:
            verdict = "NOT certified. This result has no such bound"
        lines.append(printable(f"Required {each.text}: {verdict}."))
    return lines


class Guaranteed:
    certificate: Any
    required: Sequence[Requirement]

    def _summary(self) -> str:
        raise NotImplementedError

    def _page(self) -> str:
        raise NotImplementedError

    def _differences(self) -> list[str]:
        raise NotImplementedError

    def _figure(self) -> "Figure":
        from gibbscert.report.figures import certificates  # matplotlib is slow to import

        return certificates.statements(self.certificate)

    def _repr_html_(self) -> str:
        """For a notebook. The report's own style would restyle the whole of it."""
        return f'<pre style="white-space: pre-wrap">{html.escape(str(self))}</pre>'

    def verify(self) -> None:
        """As `gibbscert verify`. It raises `GibbscertError` with whatever differs."""
        if differences := self._differences():
            raise GibbscertError("\n  ".join(["NOT verified. These differ:", *differences]))

    def plot(self) -> "Figure":
        """A matplotlib figure of the annealed path or, without one, of the bounds."""
        from gibbscert.report.figures import style

        return style.styled(self._figure)

    def __str__(self) -> str:
        return "\n".join([self._summary(), *verdicts(self.certificate, self.required)])

    @property
    def statements(self) -> list[Statement]:
        return all_statements(self.certificate)

    @property
    def bounds(self) -> dict[str, float | None]:
        return whole_bounds(self.certificate)

    @property
    def threshold(self) -> float | None:
        threshold: float | None = self.certificate.get("threshold")
        return threshold

    @property
    def passed(self) -> bool:
        return passes(self.certificate, self.required)

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """The page, as HTML. It is also written to `path`, if there is one."""
        page = self._page()
        if path is not None:
            with replacing_in_place(Path(path)) as file:
                file.write_text(page, encoding="utf-8", errors="backslashreplace")
        return page
