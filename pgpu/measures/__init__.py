"""Registry of the built-in measures, in column order. Each is imported on first use.

To add a measure, define a `Measure` in a new module and append its import path to `MEASURES`.
"""

import pkgutil
from typing import TYPE_CHECKING

from pgpu.runtime.validation import validate_choice

if TYPE_CHECKING:
    from pgpu.measures.base import Measure

MEASURES = {
    "degrees": "pgpu.measures.degrees:DEGREES",
    "components": "pgpu.measures.components:COMPONENTS",
    "clustering": "pgpu.measures.clustering:CLUSTERING",
    "assortativity": "pgpu.measures.assortativity:ASSORTATIVITY",
    "path_length": "pgpu.measures.paths.measure:PATH_LENGTH",
    "crossings": "pgpu.measures.crossings.measure:CROSSINGS",
    "proper_crossings": "pgpu.measures.crossings.measure:PROPER_CROSSINGS",
    "angles": "pgpu.measures.angles:ANGLES",
    "strength": "pgpu.measures.strength:STRENGTH",
    "levels": "pgpu.measures.search.levels:LEVELS",
    "search": "pgpu.measures.search.searches:SEARCH",
    "betweenness": "pgpu.measures.betweenness.measure:BETWEENNESS",
    "by_degree": "pgpu.measures.by_degree:BY_DEGREE",
    "lengths": "pgpu.measures.lengths:LENGTHS",
    "diameter": "pgpu.measures.paths.diameter:DIAMETER",
    "detour": "pgpu.measures.paths.detour:DETOUR",
    "cores": "pgpu.measures.cores:CORES",
    "robustness": "pgpu.measures.robustness:ROBUSTNESS",
    "percolation": "pgpu.measures.percolation:PERCOLATION",
    "weighted_betweenness": "pgpu.measures.betweenness.measure:WEIGHTED_BETWEENNESS",
    "faces": "pgpu.measures.faces:FACES",
    "shape": "pgpu.measures.shape:SHAPE",
}
# A user's measure cannot have these names. It can have that of a measure added after release 0.2.0,
# so that adding a built-in measure breaks no program.
RESERVED_MEASURE_NAMES = tuple(MEASURES)[: tuple(MEASURES).index("robustness") + 1]
DEFAULT_MEASURES = tuple(MEASURES)[:6]
# In a list of measures, this keyword expands to every measure that applies to the model.
ALL_MEASURES_KEYWORD = "all"
# A sweep computes this measure for every network, and stores the network's `facts` with it.
MANDATORY_MEASURE = DEFAULT_MEASURES[0]


def get_measure(name: str) -> "Measure":
    """Import and return the built-in measure `name`, as spelled in `--measures`."""
    return pkgutil.resolve_name(MEASURES[validate_choice("measures", name, MEASURES)])
