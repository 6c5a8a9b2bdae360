"""The registry of built-in models, in the order in which tables list them.

To add a model, subclass `Model` in a new module and append it to `MODELS`.
"""

import pkgutil
from typing import TYPE_CHECKING

from pgpu.runtime.validation import validate_choice

if TYPE_CHECKING:
    from pgpu.models.base import Model

MODELS = {
    "planar": "pgpu.models.planar.model:PlanarGrowth",
    "no-growth": "pgpu.models.no_growth.model:NoGrowth",
    "apollonian": "pgpu.models.apollonian.model:Apollonian",
    "power-list": "pgpu.models.families.power_list:PowerList",
    "bag": "pgpu.models.families.bag:Bag",
    "small-world": "pgpu.models.families.small_world:SmallWorld",
    "random-geometric": "pgpu.models.spatial.models:RandomGeometric",
    "waxman": "pgpu.models.spatial.models:Waxman",
    "delaunay": "pgpu.models.spatial.models:Delaunay",
    "beta-skeleton": "pgpu.models.spatial.models:BetaSkeleton",
    "spanning-tree": "pgpu.models.spatial.models:SpanningTree",
    "spatial-preferential": "pgpu.models.spatial.models:SpatialPreferential",
}


def get_model_class(name: str) -> type["Model"]:
    """Import and return the class of the built-in model called `name`."""
    return pkgutil.resolve_name(MODELS[validate_choice("model", name, MODELS)])
