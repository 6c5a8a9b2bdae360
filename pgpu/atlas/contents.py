"""The contents of an atlas: the family grid, the small-world study and the planar comparison."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from pgpu.errors import ParameterError, PgpuError
from pgpu.models.families.bag import Bag
from pgpu.models.families.names import (
    CLASSES,
    Dataset,
    Family,
    format_dataset_name,
    get_family,
    parse_name,
)
from pgpu.models.families.power_list import PowerList
from pgpu.models.families.small_world import WIRINGS, SmallWorld
from pgpu.models.planar.model import PlanarGrowth
from pgpu.pipeline.planning.request import Request
from pgpu.runtime.sampling import shuffle_prefix

SIZES = (25, 50, 100, 250, 500, 1000, 2000)
LARGEST_SIZE = SIZES[-1]
SMALL_WORLD, PLANAR = STUDIES = ("small-world", "planar")
RING = SmallWorld(n=300, k=6, p=0)
PLANAR_REPLICATES = 20


def list_grid_families(class_name: str) -> list[Family]:
    """Return the families of the parameter grid for `class_name`."""
    if class_name == "Bag":
        return [Family(class_name, k, n0) for k in (1, 2, 3, 4, 8) for n0 in (k, 2 * k)]
    if class_name in WIRINGS:
        probabilities = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
        return [Family(class_name, k, p) for k in (2, 4, 6, 8, 10) for p in probabilities]
    return [
        Family(class_name, k, gamma) for k in (2, 3, 4, 6, 8) for gamma in (1.8, 2.0, 2.2, 2.5, 3.0)
    ]


def list_small_world_models(seed: int) -> list[SmallWorld]:
    """Return SmW+ and then SmW- models, at the same 500 random P up to 0.5 in ascending order."""
    steps = np.arange(1, 50_001, dtype=np.int32)
    shuffle_prefix(steps, 500, RING.key(seed, 0, "study"))
    probabilities = np.sort(steps[:500]) / 100_000
    return [SmallWorld(RING.n, RING.k, p, wiring) for wiring in WIRINGS for p in probabilities]


def list_planar_models() -> list[PlanarGrowth]:
    """Return planar growth models for χ = 0 to 1, with 2,000 nodes and mean degree 4."""
    initial_nodes = PlanarGrowth(n=1).nodes - 1
    return [PlanarGrowth(LARGEST_SIZE - initial_nodes, m=2, chi=step / 10) for step in range(11)]


def list_comparison_datasets() -> list[Dataset]:
    """Return Densmore's models with 2,000 nodes and mean degree 4, which γ = 2.46 gives."""
    lists = [PowerList(LARGEST_SIZE, 2, 2.46, wiring) for wiring in ("RdE-", "TdS-")]
    return [*lists, Bag(LARGEST_SIZE, 2), SmallWorld(LARGEST_SIZE, 4, 0.1, "SmW-")]


@dataclass(frozen=True)
class AtlasContents:
    """`datasets` sorted by class, family and size, and `studies`, a subset of `STUDIES`."""

    datasets: tuple[Dataset, ...]
    studies: tuple[str, ...]

    @classmethod
    def from_names(cls, names: Iterable[str]) -> Self:
        """Parse `names` of datasets, families, classes and studies."""
        names = list(names)
        requested = {name.strip().lower() for name in names}
        datasets = {
            model
            for name in names
            if name.strip().lower() not in STUDIES
            for model in _parse_datasets(name)
        }
        return cls(
            tuple(sorted(datasets, key=_get_sort_key)), tuple(s for s in STUDIES if s in requested)
        )

    @property
    def names(self) -> list[str]:
        return [*map(format_dataset_name, self.datasets), *self.studies]

    def build_requests(self, seed: int) -> list[Request]:
        unreplicated = [
            *self.datasets,
            *(list_small_world_models(seed) if SMALL_WORLD in self.studies else []),
        ]
        ensembles = (
            [*list_planar_models(), *list_comparison_datasets()] if PLANAR in self.studies else []
        )
        return [Request(model, 1, ("levels", "search")) for model in unreplicated] + [
            Request(model, PLANAR_REPLICATES, ("search",)) for model in ensembles
        ]


def abbreviate_names(datasets: Iterable[Dataset]) -> list[str]:
    """Return the shortest list of names for `datasets`, naming complete families and classes."""
    sizes: dict[Family, list[int]] = {}
    for model in datasets:
        sizes.setdefault(get_family(model), []).append(model.n)
    complete = {family for family, family_sizes in sizes.items() if set(family_sizes) >= set(SIZES)}
    names = []
    for family, family_sizes in sizes.items():
        if family in (grid := list_grid_families(family.class_name)) and complete.issuperset(grid):
            names.append(family.class_name)
        elif family in complete:
            names.append(family.format_name())
        names += [
            family.format_name(n) for n in family_sizes if family not in complete or n not in SIZES
        ]
    return list(dict.fromkeys(names))


def _parse_datasets(name: str) -> list[Dataset]:
    # Names are positional arguments, so convert ParameterError, which would cite `--model`.
    try:
        class_name, family, n = parse_name(name)
    except ParameterError as error:
        alternatives = f"a family such as BagX-2-4, a class such as RdE+, {' or '.join(STUDIES)}"
        raise PgpuError(f"{error.problem}. A name may also be {alternatives}") from None
    families = [family] if family else list_grid_families(class_name)
    sizes = SIZES if n is None else [n]
    try:
        return [each.make_model(size) for each in families for size in sizes]
    except ParameterError as error:
        raise PgpuError(error.problem) from None


def _get_sort_key(model: Dataset) -> tuple[float, ...]:
    family = get_family(model)
    return list(CLASSES).index(family.class_name), family.k, family.third_parameter, model.n
