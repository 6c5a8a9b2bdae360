"""The bootstrap goodness-of-fit test of Clauset, Shalizi and Newman (2009, section 4.1)."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.fitting.power_law import PowerLawFit, fit_value_counts
from pgpu.fitting.resampling import draw_resample
from pgpu.fitting.value_counts import Counts, Degrees, ValueCounts
from pgpu.runtime.validation import MAX_SEED, validate_integer
from pgpu_kernels.draws import draw

MAX_RESAMPLES = 10_000_000


@dataclass(frozen=True)
class GoodnessOfFit:
    """The result of `goodness_of_fit`.

    p: the fraction of resamples whose KS distance from their fit is at least that of the data.
        Clauset, Shalizi and Newman reject the power law at p ≤ 0.1.
    error: the standard error of `p`, due to the finite number of resamples.
    resamples: the number of resamples that could be fitted. The others are ignored.
    """

    p: float
    error: float
    resamples: int
    fit: PowerLawFit


def generate_resamples(
    value_counts: ValueCounts, fit: PowerLawFit, resamples: int, seed: int
) -> Iterator[ValueCounts]:
    """Yield data sets of equal size, distributed as `value_counts` below xmin and `fit` above."""
    body = np.ascontiguousarray(np.array(value_counts)[:, value_counts.values < fit.xmin])
    law = (fit.alpha, float(fit.xmin), float(fit.n_tail))
    out = np.empty((2, len(value_counts.values)))
    for index in range(resamples):
        while (value_count := draw_resample(body, law, int(draw(seed, index)), out)) < 0:
            out = np.empty((2, 2 * out.shape[1]))
        yield ValueCounts(*out[:, :value_count].copy())


def goodness_of_fit(
    degrees: Degrees | None = None,
    xmin: int | None = None,
    *,
    histogram: Counts | None = None,
    resamples: int = 1000,
    seed: int = 1,
) -> GoodnessOfFit:
    """Test whether `degrees` could have come from their fitted power law.

    Each resample is fitted in the same way as the data: with its own xmin, unless `xmin` is given.

    Parameters
    ----------
    degrees : sequence of int, Network, networkx.Graph or igraph.Graph, optional
    xmin : int, optional
        The start of the tail. By default it is chosen as in `fit_power_law`.
    histogram : sequence of int, mapping or pandas.Series, optional
        Instead of `degrees`, the number of nodes of each degree, from 0 up or keyed by degree.
    resamples : int, default 1000
        The number of synthetic data sets.
    seed : int, default 1
        The random seed of those data sets.

    Returns
    -------
    GoodnessOfFit
        With `p`, which rejects the power law at 0.1 or less, its `error`, and the `fit`.

    Raises
    ------
    UndefinedError
        If there is no fit.

    References
    ----------
    Clauset, Shalizi and Newman (2009), Power-law distributions in empirical data, section 4.1.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.goodness_of_fit(range(1, 1001), xmin=1, resamples=100).p  # Uniform data
    0.0
    """
    resamples = validate_integer("resamples", resamples, 1, MAX_RESAMPLES)
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    value_counts = ValueCounts.from_degrees_or_histogram(degrees, histogram)
    fit = fit_value_counts(value_counts, xmin)
    fitted_count = exceedance_count = 0
    for resample in generate_resamples(value_counts, fit, resamples, seed):
        with contextlib.suppress(UndefinedError):
            exceedance_count += fit_value_counts(resample, xmin).ks >= fit.ks
            fitted_count += 1
    if not fitted_count:
        raise UndefinedError(f"no resample could be fitted with resamples={resamples}; increase it")
    p = exceedance_count / fitted_count
    return GoodnessOfFit(p, math.sqrt(p * (1 - p) / fitted_count), fitted_count, fit)
