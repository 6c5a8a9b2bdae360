"""Test whether xmin, which the paper does not state, explains a discrepancy."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace

from pgpu.errors import UndefinedError
from pgpu.reports.common_blocks import format_list
from pgpu.reproduce.checks import AGREES, Check

CANDIDATE_XMINS = (*range(3, 14), 15, 20, 25, 30, 40)
XMIN_METHOD_NOTE = (
    f"We tried xmin = {CANDIDATE_XMINS[0]} to {CANDIDATE_XMINS[10]}, and "
    f"{format_list(map(str, CANDIDATE_XMINS[11:]))}. Each row gives the nearest to ours at which a "
    "statement agrees, or a number comes three times as close to the paper's. That shows that xmin "
    "could be the cause, not that it is: no one xmin need suit every row."
)


def _resolves_difference(check: Check, recheck: Check) -> bool:
    if check.value is None or recheck.value is None or check.paper_value is None:
        return recheck.verdict == AGREES
    # Compare values, not verdicts: a short tail would agree merely because its error is large.
    return 3 * abs(recheck.value - check.paper_value) <= abs(check.value - check.paper_value)


def add_alternative_xmin(check: Check, fitted_xmin: int, check_at: Callable[[int], Check]) -> Check:
    """Return `check` noting the xmin nearest `fitted_xmin`, if any, that resolves a discrepancy.

    `check_at` repeats the check at a given xmin.
    """
    if not check.is_discrepant:
        return check
    for xmin in sorted(CANDIDATE_XMINS, key=lambda xmin: abs(math.log(xmin / fitted_xmin))):
        with contextlib.suppress(UndefinedError):
            if _resolves_difference(check, recheck := check_at(xmin)):
                value = recheck.ours.partition(" ± ")[0]
                return replace(
                    check, other_xmin=f"{value} at xmin {xmin}, in place of {fitted_xmin}"
                )
    return check
