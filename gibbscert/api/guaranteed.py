"""What the results of `audit` and of `certify` have in common."""

import html
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gibbscert.auditing.requirements import passes, verdict_on
from gibbscert.base.errors import GibbscertError
from gibbscert.base.user_files import replacing_in_place
from gibbscert.certificate.claims import Claim
from gibbscert.certificate.schema import model_claims
from gibbscert.certificate.views import as_statement

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def whole_bounds(certificate: Mapping[str, Any]) -> dict[str, float | None]:
    """By measure, of the statements that are about no single class or subgroup."""
    whole = (each for each in model_claims(certificate) if not {"class", "column"} & each.keys())
    return {each["measure"]: each["value"] for each in whole}


class Guaranteed:
    certificate: Any

    def _judged(self) -> Any:
        """Return the certificate. A pickle of format 4 kept its requirements beside it."""
        if not (required := vars(self).get("required")):
            return self.certificate
        verdicts = [verdict_on(each, self.certificate) for each in required]
        judged = {**self.certificate, "requirements": verdicts}
        return {**judged, "passed": passes(judged)}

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
        return self._summary()

    @property
    def statements(self) -> list[Claim]:
        return list(map(as_statement, model_claims(self.certificate)))

    @property
    def bounds(self) -> dict[str, float | None]:
        return whole_bounds(self.certificate)

    @property
    def threshold(self) -> float | None:
        threshold: float | None = self.certificate.get("threshold")
        return threshold

    @property
    def passed(self) -> bool:
        return passes(self._judged())

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """The page, as HTML. It is also written to `path`, if there is one."""
        page = self._page()
        if path is not None:
            with replacing_in_place(Path(path)) as file:
                file.write_text(page, encoding="utf-8", errors="backslashreplace")
        return page
