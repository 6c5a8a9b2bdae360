"""Compare a network with planar growth of the same size, mean degree and crossings per edge.

Only the network's proper crossings count, because the model's edges never touch or overlap.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pgpu.analysis.model_fit.candidates import Axis, Candidate
from pgpu.analysis.model_fit.estimation import ParameterEstimate, estimate_parameters
from pgpu.analysis.model_fit.goodness import SIGNIFICANCE, MeasureComparison, compare_measure
from pgpu.analysis.model_fit.simulation import Simulator
from pgpu.analysis.model_fit.statistics import MAX_NODES, MIN_NODES, Observation
from pgpu.errors import UndefinedError
from pgpu.measures import DEFAULT_MEASURES, get_measure
from pgpu.models.planar.model import PlanarGrowth
from pgpu.pipeline.planning.request import ExecutionConfig, Request
from pgpu.pipeline.run import run_pipeline
from pgpu.store.results import Results

# Up to this many crossings per edge (χ of about 0.55), the rate at `MAX_NODES` is almost
# independent of network size. At χ = 1 it is proportional to the size.
MAX_SIZE_INDEPENDENT_RATE = 2
COMPARED_MEASURES = (
    "crossings_per_edge",
    "components",
    "max_degree",
    "clustering",
    "assortativity",
    "path_length",
)
_SIZE_DEPENDENT_MEASURES = ("components", "max_degree", "assortativity", "path_length")


@dataclass(frozen=True)
class GrowthComparison:
    """The result of comparing a network with planar growth.

    model: the matching model, whose networks are in `ensemble`.
    interval: the 95% confidence interval of its χ.
    reduced: whether the model has fewer nodes than the network.
    """

    model: PlanarGrowth
    interval: tuple[float, float]
    replicates: int
    reduced: bool
    measure_comparisons: dict[str, MeasureComparison]
    ensemble: Results

    @property
    def chi(self) -> float:
        return self.model.chi

    @property
    def misfits(self) -> list[str]:
        """The measures that lie outside the ensemble's range."""
        return [
            name for name, p in self.measure_comparisons.items() if p.verdict in ("below", "above")
        ]


def compare_with_growth(
    measures: Mapping[str, Any], replicates: int, seed: int, execution: ExecutionConfig
) -> GrowthComparison:
    """Compare a network's `measures`. Raise `UndefinedError` if the model cannot match them."""
    nodes, m = measures["nodes"], measures["edges"] / max(measures["nodes"], 1)
    if not 1 <= m <= 3:
        raise UndefinedError(f"the mean degree, {2 * m:.7g}, is outside the model's range, 2 to 6")
    if nodes < MIN_NODES:
        raise UndefinedError(f"a comparison needs {MIN_NODES} nodes or more, got {nodes}")
    if reason := measures.get("proper_crossings_note"):
        raise UndefinedError(f"χ is found from the crossings, and {reason}")
    model_nodes, rate = min(nodes, MAX_NODES), measures["proper_crossings_per_edge"]
    if model_nodes < nodes and rate > MAX_SIZE_INDEPENDENT_RATE:
        raise UndefinedError(
            f"at more than {MAX_SIZE_INDEPENDENT_RATE} crossings per edge χ depends on size, and "
            f"networks are grown for comparison only up to {MAX_NODES:,} nodes"
        )
    fixed = {"n": model_nodes - 10, "m": round(m, 4)}
    chi = _estimate_chi(fixed, model_nodes, rate, Simulator(seed, execution))
    model = PlanarGrowth(model_nodes - 10, fixed["m"], chi.estimate)
    ensemble = run_pipeline(
        [Request(model, replicates, (*DEFAULT_MEASURES, "angles"))], seed, execution
    )
    rows = ensemble.realisations
    observed = {**measures, "crossings_per_edge": rate}
    comparisons = {
        name: compare_measure(observed[name], rows[name].to_numpy(float), model_nodes, SIGNIFICANCE)
        for name in COMPARED_MEASURES
    }
    if model_nodes < nodes:
        for name in _SIZE_DEPENDENT_MEASURES:
            comparisons[name] = comparisons[name]._replace(
                z=math.nan, percentile=math.nan, p_value=math.nan, verdict="not comparable"
            )
    interval = chi.low, chi.high
    return GrowthComparison(model, interval, replicates, model_nodes < nodes, comparisons, ensemble)


def _estimate_chi(
    fixed: Mapping[str, float], node_count: int, rate: float, simulator: Simulator
) -> ParameterEstimate:
    """Fit χ to `rate` crossings per edge, with the other parameters `fixed`."""
    edge_count = node_count * fixed["m"]
    values = {("crossings", "crossings"): round(rate * edge_count)}
    observation = Observation(node_count, (get_measure("crossings"),), values)
    # The rate is close to the odds of χ. Growth is slow near χ = 1, so first search well below it.
    max_odds = 8 * (rate + 4 / edge_count)
    for max_chi in float(f"{max_odds / (1 + max_odds):.2g}"), 1.0:
        candidate = Candidate(PlanarGrowth, fixed, {"chi": Axis(0.0, max_chi)})
        search = estimate_parameters(candidate, observation)
        ((_, parameters),) = simulator.run_searches([search], observation)
        if parameters["chi"].high < max_chi or max_chi == 1:
            break
    return parameters["chi"]
