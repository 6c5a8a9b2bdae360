"""Densmore's claims, each with an explicit check."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pgpu.atlas.contents import LARGEST_SIZE, RING, list_grid_families
from pgpu.atlas.entries import SEARCHES, DatasetEntry, get_column
from pgpu.fitting.findings import has_power_law
from pgpu.measures.search.searches import search
from pgpu.models.families import power_list, small_world
from pgpu.models.families.names import CLASSES
from pgpu.models.families.power_list import PowerList
from pgpu.models.families.small_world import SmallWorld


class Claim(NamedTuple):
    """A claim and the outcome of its check.

    `holds` is None if the atlas has none of the required datasets; `partial` is True if only some.
    """

    statement: str
    check: str
    result: str = "The atlas holds none of the datasets for it"
    holds: bool | None = None
    partial: bool = False

    @property
    def verdict(self) -> str:
        if self.holds is None:
            return "not tested"
        return ("holds" if self.holds else "does not hold") + " in this selection" * self.partial

    def evaluate_fraction(self, cases: np.ndarray, min_fraction: float, unit: str) -> Self:
        """Return a copy that holds if at least `min_fraction` of `cases` are true."""
        if not cases.size:
            return self
        result = f"{cases.sum():,} of {cases.size:,} {unit} ({cases.mean():.1%})"
        return self._replace(result=result, holds=bool(cases.mean() >= min_fraction))


def normalize_by_ring(study: Sequence[DatasetEntry]) -> tuple[np.ndarray, np.ndarray]:
    """Return cCoef and charPath relative to P = 0, each with a row for SmW+ and one for SmW-."""
    ring = search(RING.build(0)).summary()
    clustering, path = (
        get_column(study, name).reshape(2, -1) / ring[name]
        for name in ("sample_clustering", "char_path")
    )
    return clustering, path


def evaluate_claims(entries: Sequence[DatasetEntry], study: Sequence[DatasetEntry]) -> list[Claim]:
    """Check the claims on the family `entries` and the small-world `study`. Either may be empty."""
    largest = [entry for entry in entries if entry.model.n == LARGEST_SIZE]
    power_law, depth_first, breadth_first = (get_column(largest, name) for name in SEARCHES)
    clustering, path = normalize_by_ring(study)
    present = {entry.family for entry in largest}
    incomplete = {
        class_name
        for class_name in CLASSES
        if not present.issuperset(list_grid_families(class_name))
    }
    return [
        Claim(
            "The power-law search is the best of the three",
            "It takes fewer looks than both others in at least 85% of the graphs of 2,000 nodes",
            partial=bool(incomplete),
        ).evaluate_fraction(power_law < np.minimum(depth_first, breadth_first), 0.85, "graphs"),
        Claim(
            "As P grows, the path falls faster than the clustering",
            "Relative to P = 0, the path is the lower in at least 98% of the study's graphs",
        ).evaluate_fraction(path < clustering, 0.98, "graphs"),
        Claim(
            "SmW+ keeps more clustering than SmW-",
            "True in at least 95% of the study's pairs of equal P",
        ).evaluate_fraction(clustering[0] > clustering[1], 0.95, "pairs"),
        Claim(
            "SmW+ has shorter paths than SmW-",
            "True in at least 80% of those pairs",
        ).evaluate_fraction(path[0] < path[1], 0.8, "pairs"),
        _check_path_sign_independence(clustering, path),
        _check_quota_ratios(largest)._replace(
            partial=not incomplete.isdisjoint(power_list.WIRINGS)
        ),
        _check_small_world_tail(largest)._replace(
            partial=not incomplete.isdisjoint(small_world.WIRINGS)
        ),
    ]


def _check_path_sign_independence(clustering: np.ndarray, path: np.ndarray) -> Claim:
    claim = Claim(
        "The path depends less on the sign than the clustering does",
        "Relative to P = 0, its mean gap between SmW+ and SmW- is under 0.2 of the clustering's",
    )
    if not path.size:
        return claim
    path_gap, clustering_gap = (abs(values[0] - values[1]).mean() for values in (path, clustering))
    ratio = path_gap / clustering_gap
    result = f"Gaps of {path_gap:.3f} and {clustering_gap:.3f}, a ratio of {ratio:.3f}"
    return claim._replace(result=result, holds=bool(ratio < 0.2))


def _check_quota_ratios(largest: Sequence[DatasetEntry]) -> Claim:
    claim = Claim(
        "Graphs wired to a power list stay near its quotas",
        "Edges are 0.95 to 1.05 of half the stubs in every such graph of 2,000 nodes",
    )
    ratios = [2 * e.row["edges"] / e.model.stubs for e in largest if isinstance(e.model, PowerList)]
    if not ratios:
        return claim
    result = f"{min(ratios):.3f} to {max(ratios):.3f}, over {len(ratios):,} graphs"
    return claim._replace(result=result, holds=min(ratios) >= 0.95 and max(ratios) <= 1.05)


def _check_small_world_tail(largest: Sequence[DatasetEntry]) -> Claim:
    small_worlds = [entry for entry in largest if isinstance(entry.model, SmallWorld)]
    is_plausible = [has_power_law(e.results.summary_row(e.model)) for e in small_worlds]
    return Claim(
        "Small worlds have power-law degrees",
        "A power law is plausible, as each dataset's own page states, in at least half of the "
        "graphs of 2,000 nodes",
    ).evaluate_fraction(np.array(is_plausible), 0.5, "graphs")
