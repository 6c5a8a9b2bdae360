"""The result of `pgpu.analyze`."""

import functools
import json
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pgpu import __version__
from pgpu.analysis.input_summary import summarize_input
from pgpu.graph.network import Network
from pgpu.graph.simplification import ReadMetadata
from pgpu.measures.base import Column
from pgpu.measures.pooling import PooledCurve
from pgpu.runtime.arrays import Ints

if TYPE_CHECKING:
    from pgpu.analysis.comparison import GrowthComparison
    from pgpu.fitting.power_law import PowerLawFit

MAX_REPLICATES = 100_000
# Top-level JSON keys that do not belong to a measure.
RESERVED_JSON_KEYS = (
    *("read", "curves", "seed", "command", "pgpu_version"),
    *("chi", "chi_low", "chi_high", "comparison", "comparison_note"),
)


@dataclass(frozen=True, repr=False)
class Analysis:
    """The measures of one network, and its optional comparison with planar growth.

    name: the file name, used in titles.
    measures: values by sweep column name. An undefined value is None, with a `_note` entry.
    columns: the displayed columns of each measure.
    histograms: `degree_histogram`, `angle_histogram` if there are positions, and the arrays of
        any extra measures.
    curves: those arrays by name, in the form that `pgpu.plot.curve` accepts.
    comparison: None if not requested, or if `comparison_note` gives a reason.
    command: the command that reproduces the analysis.
    terms: definitions of the terms that the measure descriptions use.
    """

    name: str
    network: Network
    seed: int
    measures: dict[str, Any]
    columns: dict[str, list[Column]]
    histograms: dict[str, Ints]
    fit: "PowerLawFit | None"
    comparison: "GrowthComparison | None" = None
    comparison_note: str = ""
    command: str = ""
    curves: dict[str, PooledCurve] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Analysis({self.name!r}, {self.network!r})"

    @functools.cached_property
    def reading(self) -> ReadMetadata:
        """Input metadata: the columns, the coordinate system, and what was dropped or moved."""
        return summarize_input(self.network)

    def to_dict(self) -> dict[str, Any]:
        """Return the values that `--json` prints, with None for undefined ones."""
        values = self.measures | {"read": self.reading}
        if self.curves:
            values["curves"] = {
                name: {
                    "x": curve.x.tolist(),
                    "y": list(map(replace_nonfinite, curve.mean.tolist())),
                }
                for name, curve in self.curves.items()
            }
        if self.comparison_note:
            values |= {"chi": None, "comparison": None, "comparison_note": self.comparison_note}
        if comparison := self.comparison:
            values |= {
                "chi": comparison.chi,
                "chi_low": comparison.interval[0],
                "chi_high": comparison.interval[1],
            }
            values["comparison"] = {
                "model": comparison.model.name,
                **comparison.model.parameters,
                "nodes": comparison.model.nodes,
                "replicates": comparison.replicates,
                "reduced": comparison.reduced,
                "fits": not comparison.misfits,
                "measures": {
                    name: p._asdict() for name, p in comparison.measure_comparisons.items()
                },
            }
        provenance = {"seed": self.seed, "command": self.command, "pgpu_version": __version__}
        return replace_nonfinite(values | provenance)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)


def replace_nonfinite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: replace_nonfinite(item) for name, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
