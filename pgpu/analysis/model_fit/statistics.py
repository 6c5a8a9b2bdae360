"""Select the statistics of a fit, which are scalar columns of measures, and observe them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from pgpu.errors import ParameterError
from pgpu.graph.network import Network
from pgpu.measures import ALL_MEASURES_KEYWORD, MANDATORY_MEASURE
from pgpu.measures.base import Measure
from pgpu.measures.custom import MeasuresLike, evaluate_measure, resolve_measures
from pgpu.models.planar.model import PlanarGrowth
from pgpu.store.column_schema import ValueKey

MIN_NODES, MAX_NODES = 20, 2_000_000
DEFAULT_FIT_MEASURES = (
    *("degrees", "components", "clustering", "assortativity"),
    *("proper_crossings", "shape"),
)
# Built-in columns that qualify another column, or repeat one in other terms.
_REDUNDANT_SUFFIXES = ("_error", "_sampled", "_per_edge")


@dataclass(frozen=True)
class Observation:
    """The statistics of a network of `node_count` nodes.

    values: by measure and column. An `int` is treated as a count.
    omitted: the reason why each other column is not a statistic.
    """

    node_count: int
    measures: tuple[Measure, ...]
    values: Mapping[ValueKey, float]
    omitted: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        columns = [column for _, column in self.values]
        return [c if columns.count(c) == 1 else f"{measure}.{c}" for measure, c in self.values]


def _find_unit_dependent_columns(measure: Measure) -> set[str]:
    """Return the columns that change when a small plane network is scaled, exactly, by 4."""
    net = PlanarGrowth(n=40).build(0)
    scaled = measure.evaluate(Network(edges=net.edges, xy=4 * net.positions()), 0)
    return {
        name
        for name, value in measure.evaluate(net, 0).items()
        if isinstance(value, float) and abs(value - scaled[name]) > 1e-9 * abs(value)
    }


def observe_network(net: Network, specs: MeasuresLike, seed: int, name: str) -> Observation:
    """Evaluate the measures in `specs` on `net`, which error messages call `name`."""
    if not isinstance(specs, Mapping):
        specs = [specs] if isinstance(specs, str | Measure) or callable(specs) else list(specs)
    measures, values, omitted = resolve_measures(specs), {}, {}
    uses_degrees = MANDATORY_MEASURE in specs or ALL_MEASURES_KEYWORD in specs
    for measure in (measures := measures[0 if uses_degrees else 1 :]):
        row = evaluate_measure(measure, net, seed, name)
        unit_dependent = _find_unit_dependent_columns(measure) if measure.built_in else set()
        ignored = {"nodes"} | {column.name for column in measure.columns if not column.averaged}
        for column, value in row.items():
            if measure.built_in and (column in ignored or column.endswith(_REDUNDANT_SUFFIXES)):
                continue
            if column in unit_dependent:
                omitted[column] = "it depends on the unit of length"
            elif isinstance(value, int | float) and math.isfinite(value):
                values[measure.name, column] = value
            elif isinstance(value, float | None):
                omitted[column] = row.get(f"{measure.name}_note", "it is undefined for the network")
    if not values:
        reasons = "".join(f"; {column}: {reason}" for column, reason in omitted.items())
        raise ParameterError("measures", f"must give at least one number to fit{reasons}")
    return Observation(net.nodes, measures, values, omitted)
