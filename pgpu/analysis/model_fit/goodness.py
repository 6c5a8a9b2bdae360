"""Test observed statistics against an ensemble of one model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from pgpu.analysis.model_fit.candidates import Candidate
from pgpu.analysis.model_fit.estimation import ParameterEstimate, estimate_parameters
from pgpu.analysis.model_fit.simulation import Search, Simulator
from pgpu.analysis.model_fit.statistics import Observation
from pgpu.models.base import Model
from pgpu.runtime.arrays import Floats

SIGNIFICANCE = 0.01
DEFAULT_REPLICATES = 100
_MAX_Z = 100  # The distance of a statistic that is undefined or constant in the model.
# A model whose first networks give a p-value below `_CONCLUSIVE_P_VALUE` needs no more.
_PILOT_REPLICATES, _CONCLUSIVE_P_VALUE = 20, 1e-6


class MeasureComparison(NamedTuple):
    """One observed measure, compared with its distribution in the ensemble.

    low, high: the range of values that are not rejected.
    z: the distance from the mean in standard deviations.
    percentile: the percentage of the ensemble below `observed`, counting half of any ties.
    verdict: "within", "below", "above", "undefined", or "not comparable" if the sizes differ.
    p_value: the larger of the two-sided tail probabilities by Student's t and in the ensemble.
    """

    observed: float
    mean: float = math.nan
    sd: float = math.nan
    low: float = math.nan
    high: float = math.nan
    z: float = math.nan
    percentile: float = math.nan
    verdict: str = "undefined"
    p_value: float = 0.0


def compare_measure(
    observed: float, values: Floats, node_count: int, significance: float
) -> MeasureComparison:
    """Test `observed` against `values`, which are resolved to one part in `node_count`."""
    values = values[np.isfinite(values)]
    if len(values) < 2 or math.isnan(observed):
        return MeasureComparison(observed)
    mean, sd, df = float(values.mean()), float(values.std(ddof=1)), len(values) - 1
    spread = math.hypot(sd, max(abs(observed), abs(mean)) / node_count)
    z, widening = (observed - mean) / (spread or 1), math.sqrt(1 + 1 / len(values))
    at_most, at_least = float(np.mean(values <= observed)), float(np.mean(values >= observed))
    p_value = min(2 * max(float(stdtr(df, -abs(z) / widening)), min(at_most, at_least)), 1)
    half_width = spread * widening * float(stdtrit(df, 1 - significance / 2))
    tails = np.quantile(values, [significance / 2, 1 - significance / 2], method="inverted_cdf")
    low, high = min(mean - half_width, float(tails[0])), max(mean + half_width, float(tails[1]))
    verdict = "within" if p_value >= significance else "below" if z < 0 else "above"
    percentile = 50 * (1 - at_least + at_most)
    return MeasureComparison(observed, mean, sd, low, high, z, percentile, verdict, p_value)


@dataclass(frozen=True)
class CandidateFit:
    """A `model` at its estimated `parameters`, tested with `replicates` of its networks."""

    model: Model
    parameters: dict[str, ParameterEstimate]
    replicates: int
    statistics: dict[str, MeasureComparison]

    @property
    def p_value(self) -> float:
        """The least p-value of a statistic, with Bonferroni's correction."""
        return min(len(self.statistics) * min(s.p_value for s in self.statistics.values()), 1)

    @property
    def failed(self) -> list[str]:
        """The statistics that reject the model, worst first."""
        names = [name for name, s in self.statistics.items() if s.verdict != "within"]
        return sorted(names, key=lambda name: self.statistics[name].p_value)

    @property
    def fits(self) -> bool:
        return not self.failed

    @property
    def distance(self) -> float:
        """The typical |z|: a geometric mean, so that no one statistic decides the ranking."""
        z = np.fmin(np.abs([s.z for s in self.statistics.values()]), _MAX_Z)
        return math.sqrt(math.expm1(np.log1p(z**2).mean()))


def _fit_candidate(
    candidate: Candidate, observation: Observation, replicates: int
) -> Search[CandidateFit]:
    """Estimate the parameters of `candidate`, and test it with up to `replicates` networks."""
    model, parameters = yield from estimate_parameters(candidate, observation)
    significance = SIGNIFICANCE / len(observation.values)
    for count in min(_PILOT_REPLICATES, replicates), replicates:
        (samples,) = yield {model: count}
        columns = zip(observation.names, observation.values.values(), samples.T, strict=True)
        statistics = {
            name: compare_measure(observed, values, observation.node_count, significance)
            for name, observed, values in columns
        }
        fit = CandidateFit(model, parameters, count, statistics)
        if fit.p_value < _CONCLUSIVE_P_VALUE:
            break
    return fit


def rank_candidates(
    candidates: Iterable[Candidate], observation: Observation, simulator: Simulator, replicates: int
) -> list[CandidateFit]:
    """Return the candidates that fit and then the others, each in order of distance."""
    searches = [_fit_candidate(candidate, observation, replicates) for candidate in candidates]
    fits = simulator.run_searches(searches, observation)
    return sorted(fits, key=lambda fit: (not fit.fits, fit.distance))
