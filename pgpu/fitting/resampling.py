"""Draw a synthetic data set as distinct values with counts, without drawing each observation.

Below xmin, each observed value is resampled with one binomial draw. From xmin up, the power law is
sampled in ascending order: the minimum of the remaining observations is drawn by inverting its
distribution, and one binomial draw gives the number of others equal to it. The cost is proportional
to the number of distinct values, and the distribution is exactly that of independent observations.
"""

import math

import numpy as np

from pgpu.fitting.zeta import compute_tail_weight
from pgpu.runtime.arrays import Floats
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.draws import draw, scale_to_uniform
from pgpu_kernels.inlining import jitable

# From this value up, the continuous inverse is exact to float64 precision.
_MIN_CONTINUOUS_VALUE = 1e12
_MAX_SAMPLED_VALUE = 1e100


@jitable
def sample_binomial(trials: float, probability: float, variate: float) -> float:
    """Map a uniform `variate` to a binomial count, by inversion outwards from the mode."""
    if trials == 0 or probability <= 0 or probability >= 1:
        return trials if probability >= 1 else 0.0
    low = high = mode = np.floor((trials + 1) * probability)
    log_coefficient = (
        math.lgamma(trials + 1) - math.lgamma(mode + 1) - math.lgamma(trials - mode + 1)
    )
    low_mass = high_mass = math.exp(
        log_coefficient + mode * math.log(probability) + (trials - mode) * math.log1p(-probability)
    )
    odds = probability / (1 - probability)
    variate -= high_mass
    while variate > 0 and high_mass + low_mass > 1e-20:
        high_mass *= odds * (trials - high) / (high + 1)
        low_mass *= low / (odds * (trials - low + 1))
        high, low = high + 1, low - 1
        if variate <= high_mass:
            return high
        variate -= high_mass + low_mass
        if variate <= 0:
            return low
    return mode


@jitable
def _invert_tail_weight(
    weight: float, alpha: float, xmin: float, min_value: float, total_weight: float
) -> float:
    """Return the largest k ≥ `min_value` whose tail weight is at least `weight`.

    `total_weight` is the tail weight of `min_value`.
    """
    growth = math.exp(min(math.log(total_weight / weight) / (alpha - 1), 300.0))
    k = min(max(np.floor((min_value - 0.5) * growth + 0.5), min_value), _MAX_SAMPLED_VALUE)
    while min_value < k < _MIN_CONTINUOUS_VALUE and compute_tail_weight(alpha, xmin, k) < weight:
        k -= 1
    while k < _MIN_CONTINUOUS_VALUE and compute_tail_weight(alpha, xmin, k + 1) >= weight:
        k += 1
    return k


@compiled_in_place
def draw_resample(body: Floats, law: tuple[float, float, float], key: int, out: Floats) -> int:
    """Write values and counts to the two rows of `out`. Return how many, or −1 on overflow.

    body: the observed values below xmin and their counts, as two rows.
    law: α, xmin and the number of observed values from xmin up.
    """
    alpha, xmin, unvisited = law
    for i in range(body.shape[1]):
        unvisited += body[1, i]
    remaining, size = unvisited, 0
    for i in range(body.shape[1]):
        count = sample_binomial(remaining, body[1, i] / unvisited, scale_to_uniform(draw(key, i)))
        remaining, unvisited = remaining - count, unvisited - body[1, i]
        if count:
            out[0, size], out[1, size] = body[0, i], count
            size += 1
    min_value, total_weight, counter = xmin, compute_tail_weight(alpha, xmin, xmin), body.shape[1]
    while remaining:
        if size == out.shape[1]:
            return -1
        weight = total_weight * scale_to_uniform(draw(key, counter)) ** (1 / remaining)
        k = _invert_tail_weight(weight, alpha, xmin, min_value, total_weight)
        min_value = max(k + 1, k * (1 + 1e-15))
        total_weight = compute_tail_weight(alpha, xmin, min_value)
        variate = scale_to_uniform(draw(key, counter + 1))
        count = 1 + sample_binomial(remaining - 1, 1 - total_weight / weight, variate)
        out[0, size], out[1, size] = k, count
        remaining, size, counter = remaining - count, size + 1, counter + 2
    return size
