"""Likelihood-ratio tests between two distributions fitted to the same data."""

import math
from typing import NamedTuple

from pgpu.runtime.arrays import Floats


class LikelihoodRatio(NamedTuple):
    """A log-likelihood ratio. Positive values favour the first distribution.

    raw: the difference of the log-likelihoods, which is the ratio that the paper gives.
    normalised: `raw` divided by its standard deviation (Vuong 1989).
    p: the probability of a ratio at least this far from 0 if both fit equally well.
    """

    raw: float
    normalised: float
    p: float


def compute_likelihood_ratio(
    first: Floats, second: Floats, counts: Floats, nested: bool = False
) -> LikelihoodRatio:
    """Compare the log-likelihoods `first` and `second` of values that occur `counts` times.

    `nested` means that the second distribution is the first with one additional parameter.
    """
    differences = first - second
    raw = float(counts @ differences)
    deviation = math.sqrt(counts @ (differences - raw / counts.sum()) ** 2)
    normalised = raw / deviation if deviation else 0.0
    # Wilks' test in the nested case: twice the ratio is χ² with one degree of freedom.
    deviate = math.sqrt(abs(raw)) if nested else abs(normalised) / math.sqrt(2)
    return LikelihoodRatio(raw, normalised, math.erfc(deviate))
