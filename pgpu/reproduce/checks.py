"""Compare a published number or statement with the reproduced result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pgpu.reports.numbers import format_with_error
from pgpu.runtime.arrays import Floats

AGREES, MARGINAL, DIFFERS, NOT_COMPARED = "agrees", "marginal", "differs", "not compared"
VERDICT_RULES = (
    "A number agrees if it lies within 2 combined uncertainties of the paper's, is marginal up to "
    "3, and differs beyond; z is that distance. The combined uncertainty adds in quadrature ours, "
    "the paper's, and half a unit of the paper's last digit.",
    "For an exponent, our uncertainty is from a bootstrap that chooses xmin afresh, and the "
    "paper's is as printed. For a mean, the standard deviation is shown and the standard error is "
    "used. Where the paper gives no uncertainty it is taken to equal ours, since the ensembles are "
    "of one size.",
    "A statement agrees if it passes the test written beside it, and differs if it does not.",
)


@dataclass(frozen=True)
class Check:
    """One row of comparison.csv. `paper` and `ours` are display text; `basis` explains `verdict`.

    any_size: the verdict is also valid at sizes other than the paper's.
    other_xmin: for a discrepancy, the result at another xmin that resolves it.
    repeat_of: the earlier part that made the same comparison.
    evidence_for: the paper's main results that this check tests.
    """

    what: str
    paper: str
    ours: str
    verdict: str
    basis: str
    paper_value: float | None = None
    paper_error: float | None = None
    value: float | None = None
    error: float | None = None
    z: float | None = None
    other_xmin: str = ""
    repeat_of: str = ""
    any_size: bool = False
    evidence_for: tuple[str, ...] = ()

    @property
    def is_discrepant(self) -> bool:
        return self.verdict in (DIFFERS, MARGINAL)

    def as_evidence_for(self, *results: str) -> Self:
        """Return a copy marked as evidence for `results`, which are from `MAIN_RESULTS`."""
        return replace(self, evidence_for=results)

    def with_note(self, note: str) -> Self:
        """Return a copy with `note` appended to `basis`."""
        return replace(self, basis=f"{self.basis}; {note}")

    def without_verdict(self, reason: str) -> Self:
        """Return a copy that keeps both values but is not compared, for `reason`."""
        return replace(self, verdict=NOT_COMPARED, basis=reason, z=None, other_xmin="")


def check_number(what: str, published: str, value: float, error: float, samples: int = 1) -> Check:
    """Compare `value` ± `error` with `published`, given as printed: "2.83 ± 0.01" or "271".

    For a mean of `samples` values, both errors are standard deviations.
    """
    digits, _, printed_error = published.partition(" ± ")
    paper_value, paper_error = float(digits), float(printed_error) if printed_error else None
    rounding = 10.0 ** int(Decimal(digits).as_tuple().exponent) / 2
    sampling = math.hypot(error, error if paper_error is None else paper_error) / math.sqrt(samples)
    z = abs(value - paper_value) / math.hypot(sampling, rounding)
    verdict = AGREES if z <= 2 else MARGINAL if z <= 3 else DIFFERS
    paper_text = format_with_error(paper_value) if "e" in digits else published.replace("-", "−")
    numbers = paper_value, paper_error, value, error, z
    return Check(
        what, paper_text, format_with_error(value, error), verdict, f"z = {z:.2f}", *numbers
    )


def check_statement(what: str, paper: str, ours: str, holds: bool | np.bool, test: str) -> Check:
    """Check a qualitative claim. `holds` is the outcome of the criterion described by `test`."""
    return Check(what, paper, ours, AGREES if holds else DIFFERS, f"test: {test}")


def check_linear(what: str, paper: str, x: ArrayLike, y: ArrayLike) -> Check:
    """Check a claim that `y` is roughly linear in `x`."""
    r_squared = np.corrcoef(np.asarray(x, float), np.asarray(y, float))[0, 1] ** 2
    test = "a straight line explains 95% of the variance"
    return check_statement(what, paper, f"R² = {r_squared:.3f}", r_squared >= 0.95, test)


def check_monotonic(what: str, values: Sequence[float] | Floats, rising: bool) -> Check:
    """Check a claim that `values` strictly increase if `rising`, or else strictly decrease."""
    verb, steps = "rises" if rising else "falls", np.diff(values)
    matches = int((steps > 0 if rising else steps < 0).sum())
    ours = f"{values[0]:.3g} to {values[-1]:.3g}; {verb} at {matches} of {len(steps)} steps"
    test = f"it {verb} at every step"
    return check_statement(what, verb, ours.replace("-", "−"), matches == len(steps), test)
