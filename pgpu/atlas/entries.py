"""One dataset's results, and its lines in Densmore's digest and summary."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgpu.atlas.least_squares import LeastSquaresFit, fit_least_squares
from pgpu.models.families.names import CLASSES, Dataset, Family, format_dataset_name, get_family
from pgpu.store.frames import Row
from pgpu.store.results import Results

SEARCHES = {
    "search_power_law": "power-law",
    "search_depth_first": "depth-first",
    "search_breadth_first": "breadth-first",
}
_THIRD_PARAMETER_PREFIXES = {"Bag": "N0=", "SmW": "P="}
_INTEGER_COLUMNS = {"edges", "level_max", "level_median", "sample_diameter"}
# The fields of a summary line: the columns printed after each letter.
_SUMMARY_FIELDS = {
    "E": ["edges"],
    "L": ["level_max", "level_mean", "level_median"],
    "C": ["sample_clustering", "char_path", "sample_diameter"],
    "S": [*SEARCHES, "search_shortest"],
    "P": ["sample_level_max", "sample_level_mean", "sample_level_median"],
}


@dataclass(frozen=True)
class DatasetEntry:
    """Replicate 0 of a dataset. `row` is its row of `results`."""

    model: Dataset
    row: Row
    results: Results

    @functools.cached_property
    def name(self) -> str:
        return format_dataset_name(self.model)

    @property
    def family(self) -> Family:
        return get_family(self.model)

    @functools.cached_property
    def least_squares_fit(self) -> LeastSquaresFit | None:
        return fit_least_squares(self.get_array("degree_histogram"))

    def get_array(self, name: str) -> np.ndarray:
        return self.results.arrays(self.model, name)[0]

    def format_cell(self, name: str) -> str:
        """Format column `name` for an HTML table."""
        return f"{self.row[name]:,.{0 if name in _INTEGER_COLUMNS else 2}f}"

    def format_field(self, letter: str) -> str:
        """Format the summary field `letter`, such as `2/1.54/2` for L."""
        return "/".join(
            str(int(self.row[name]))
            if name in _INTEGER_COLUMNS
            else f"{self.row[name]:.2f}".removesuffix("0")
            for name in _SUMMARY_FIELDS[letter]
        )

    def format_summary(self) -> str:
        """Return this dataset's line of summary.txt."""
        return " ".join(
            [self.name, *(f"{letter}={self.format_field(letter)}" for letter in _SUMMARY_FIELDS)]
        )

    def format_digest(self) -> str:
        """Return this dataset's four lines of digest.txt."""
        model, family, field = self.model, self.family, self.format_field
        prefix = _THIRD_PARAMETER_PREFIXES.get(family.class_name[:3], "G=-")
        third = prefix + family.third_parameter_text
        samples = len(self.get_array("search_shortest_samples"))
        return (
            f"{self.name}: {CLASSES[family.class_name]} N={model.n} K={model.k} {third}\n"
            f"Level Totals: Max/Avg/Med={field('L')}; Nodes={model.n}, Edges={field('E')}\n"
            f"Averages[{samples}]: PL/DFst/BFst/Min={field('S')}; Path-Max/Avg/Med={field('P')}\n"
            f"Small World Averages[{samples}]: cCoef/charPath/Diam={field('C')}"
        )


def load_entries(results: Results, models: Sequence[Dataset]) -> list[DatasetEntry]:
    """Return the entry of each of `models`, in order."""
    if not models:
        return []
    selection = results.select(models, replicates=1)
    rows = [
        {str(k): v for k, v in row.items()} for row in selection.realisations.to_dict("records")
    ]
    return [DatasetEntry(model, row, selection) for model, row in zip(models, rows, strict=True)]


def get_column(entries: Sequence[DatasetEntry], name: str) -> np.ndarray:
    """Return column `name` of `entries` as a float array."""
    return np.array([entry.row[name] for entry in entries], float)
