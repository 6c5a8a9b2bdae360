"""A sweep's results, read from its store into memory."""

import functools
import itertools
import json
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from pgpu.errors import PgpuError, UndefinedError
from pgpu.fitting.value_counts import Histogram, ValueCounts
from pgpu.measures import MANDATORY_MEASURE, RESERVED_MEASURE_NAMES
from pgpu.measures.base import Curve
from pgpu.measures.pooling import PooledCurve, pool_curve
from pgpu.models.base import Model
from pgpu.runtime.files import validate_path
from pgpu.runtime.validation import MAX_REPLICATES, validate_integer
from pgpu.store.column_schema import ColumnSchema, ValueKey, get_ordered_descriptions
from pgpu.store.damage import remove_damaged_rows
from pgpu.store.database import STORE_NAME, Provenance, Store
from pgpu.store.definitions import MEASURE, MODEL
from pgpu.store.frames import Cell, ColumnBlock, Row, concatenate_blocks
from pgpu.store.latex import format_latex_table
from pgpu.store.points import Point, get_sort_key
from pgpu.store.records import PackedArray
from pgpu.store.schema import FORMAT_VERSION
from pgpu.store.snapshots import load_snapshot
from pgpu.store.summary import (
    STATISTIC_SUFFIXES,
    PooledFit,
    build_summary_row,
    fit_pooled_degrees,
    sum_histograms,
)

if TYPE_CHECKING:
    import pandas as pd

    from pgpu.fitting.exponent import Exponent
    from pgpu.fitting.power_law import PowerLawFit


# The array, stored for every network, to which the power law is fitted.
DEGREE_HISTOGRAM = "degree_histogram"


@dataclass
class _PointResults:
    """The rows and arrays of one point."""

    point: Point
    block: ColumnBlock
    arrays: dict[str, dict[int, PackedArray]]
    cached_fit: PooledFit | None = None

    def truncate_replicates(self, limit: int) -> "_PointResults":
        """Return the results of the replicates numbered below `limit`."""
        row_count = sum(replicate < limit for replicate in self.block["replicate"])
        if row_count == len(self.block["replicate"]):
            return self
        arrays = {
            name: {r: array for r, array in by_replicate.items() if r < limit}
            for name, by_replicate in self.arrays.items()
        }
        return _PointResults(
            self.point, {k: cells[:row_count] for k, cells in self.block.items()}, arrays
        )


class _StoredPointData(NamedTuple):
    """The stored values of one point, before `ColumnSchema` assigns their unique names."""

    point: Point
    replicates: list[int]
    columns: dict[ValueKey, list[Cell]]
    arrays: dict[ValueKey, dict[int, PackedArray]]

    def apply_schema(self, schema: ColumnSchema, fit: PooledFit | None) -> _PointResults:
        block: ColumnBlock = {"replicate": self.replicates}
        for measure in schema.measures:
            for key, cells in self.columns.items():
                if key[0] == measure:
                    block[schema.column_names[key]] = cells
        arrays = {
            schema.array_names[key]: by_replicate for key, by_replicate in self.arrays.items()
        }
        return _PointResults(self.point, block, arrays, fit)


def _read_point(store: Store, point: Point) -> _StoredPointData:
    replicates, texts = dict[int, None](), defaultdict[str, dict[int, str]](dict)
    for replicate, measure, fields in store.iter_measure_rows(point.label):
        replicates[replicate], texts[measure][replicate] = None, fields
    columns = {}
    for measure, by_replicate in texts.items():  # One parse is much faster than one for each row.
        rows = json.loads(f"[{','.join(by_replicate.get(r, '{}') for r in replicates)}]")
        for name in dict.fromkeys(itertools.chain.from_iterable(rows)):
            columns[measure, name] = [row.get(name) for row in rows]
    return _StoredPointData(point, list(replicates), columns, store.get_arrays(point.label))


def _holds_counts(key: ValueKey, points: Iterable[_StoredPointData]) -> bool:
    """Return whether the array `key` has only whole numbers, and is not one per node or edge."""
    if key[0] in RESERVED_MEASURE_NAMES:
        return key[1].endswith("_histogram")
    is_per_element = True
    for data in points:
        nodes, edges = (data.columns[MANDATORY_MEASURE, name] for name in ("nodes", "edges"))
        sizes = dict(zip(data.replicates, zip(nodes, edges, strict=True), strict=True))
        for replicate, packed in data.arrays.get(key, {}).items():
            array = packed.unpack() + 0.0
            if not (np.isfinite(array) & (array == np.floor(np.abs(array)))).all():
                return False
            size = sizes.get(replicate, ())  # A histogram of nodes or edges sums to one of these.
            is_per_element &= len(array) in size and array.sum() not in size
    return not is_per_element


def _read_all_points(
    store: Store, known_models: Iterable[Model]
) -> tuple[ColumnSchema, list[_StoredPointData]]:
    """Return the column schema, and the points with at least one network in table order."""
    definitions = store.get_definitions()
    models_by_label = {model.label: model for model in known_models}
    indices = {
        name: index for index, name in enumerate(get_ordered_descriptions(definitions, MODEL))
    }
    points = [models_by_label.get(point.label, point) for point in store.get_points()]
    points.sort(key=lambda p: (indices[p.name], *map(get_sort_key, p.parameters.values())))
    all_points = (_read_point(store, point) for point in points)
    nonempty = [data for data in all_points if (MANDATORY_MEASURE, DEGREE_HISTOGRAM) in data.arrays]
    numeric: dict[ValueKey, bool] = {}
    for data in nonempty:
        for key, cells in data.columns.items():
            numeric[key] = numeric.get(key) or not {int, float}.isdisjoint(map(type, cells))
    parameters = dict.fromkeys(name for data in nonempty for name in data.point.parameters)
    array_keys = {key for data in nonempty for key in data.arrays}
    arrays = {key: _holds_counts(key, nonempty) for key in array_keys}
    return ColumnSchema(definitions, parameters, numeric, arrays), nonempty


class Results:
    """A sweep's tables, arrays and fits, as `pgpu.sweep` and `pgpu.load` return them.

    The object is in memory, and needs neither the output directory nor any user code.

    Attributes
    ----------
    realisations : pandas.DataFrame
        One row per network.
    summary : pandas.DataFrame
        One row per point, in the order of `models`.
    provenance : dict
        The seed, the versions, and the hardware of each run.
    xmin : int or None
        The lower bound of every fit in the summary, if the latest run fixed it.

    Examples
    --------
    >>> import pgpu
    >>> model = pgpu.Apollonian(n=100)
    >>> results = pgpu.sweep(model, replicates=3)
    >>> results.rows(model).edges.tolist(), int(results.histogram(model).sum())
    ([303, 303, 303], 309)
    """

    def __init__(
        self, point_results: Iterable[_PointResults], schema: ColumnSchema, provenance: Provenance
    ) -> None:
        self._results_by_label = {data.point.label: data for data in point_results}
        self.column_schema, self.provenance = schema, provenance
        self.xmin: int | None = provenance["xmin"]

    @classmethod
    def from_store(
        cls,
        store: Store,
        known_models: Iterable[Model] = (),
        fits: Mapping[str, PooledFit] = MappingProxyType({}),
    ) -> Self:
        """Read all of `store`, reusing the objects in `known_models` and the `fits` by label."""
        try:
            schema, stored = _read_all_points(store, known_models)
            point_results = [
                item.apply_schema(schema, fits.get(item.point.label)) for item in stored
            ]
            versions = {
                f"{kind}s": {
                    item.name: {"version": item.version, "settings": json.loads(item.settings)}
                    for item in sorted(store.get_definitions())
                    if item.kind == kind
                }
                for kind in (MODEL, MEASURE)
            }
            runs = store.get_runs()
            xmin = runs[-1].get("xmin") if runs else None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise PgpuError(f"{STORE_NAME} is damaged, or from a newer pgpu: {error}") from error
        seed, stream_version = store.get_seed_and_stream_version()
        provenance = {"seed": seed, "stream_version": stream_version, "format": FORMAT_VERSION}
        return cls(point_results, schema, provenance | versions | {"xmin": xmin, "runs": runs})

    def __repr__(self) -> str:
        network_count = sum(
            len(data.block["replicate"]) for data in self._results_by_label.values()
        )
        return f"Results(points={len(self._results_by_label)}, networks={network_count})"

    def _repr_html_(self) -> str:
        """Render the summary for a notebook, with only the mean of each measure."""
        table = self.summary
        hidden_columns = [
            f"{name}_{suffix}"
            for name in self.column_schema.columns
            for suffix in STATISTIC_SUFFIXES[1:]
        ]
        shown = table.drop(columns=hidden_columns, errors="ignore").dropna(axis=1, how="all")
        return f"<p>{self!r}</p>{shown.to_html(max_rows=60, notebook=True)}"

    def _get_point_results(self, model: Point) -> _PointResults:
        if (label := getattr(model, "label", None)) not in self._results_by_label:
            raise UndefinedError(f"these results hold no network of {model}")
        return self._results_by_label[label]

    @property
    def models(self) -> list[Point]:
        """The points that have at least one network."""
        return [data.point for data in self._results_by_label.values()]

    def build_table(self, blocks: Mapping[Point, ColumnBlock]) -> "pd.DataFrame":
        """Concatenate `blocks` into a table that starts with the model, parameters and seed."""
        names = self.column_schema.parameter_names
        points: list[Row] = [
            {"model": point.name} | {names[k]: value for k, value in point.parameters.items()}
            for point in blocks
        ]
        return concatenate_blocks(points, list(blocks.values()), self.provenance["seed"])

    @functools.cached_property
    def realisations(self) -> "pd.DataFrame":
        return self.build_table(
            {data.point: data.block for data in self._results_by_label.values()}
        )

    @functools.cached_property
    def summary(self) -> "pd.DataFrame":
        rows = {model: self.summary_row(model) for model in self.models}
        return self.build_table(
            {model: {k: [v] for k, v in row.items()} for model, row in rows.items()}
        )

    def summary_row(self, model: Point) -> Row:
        """Return the summary row of `model`, without its parameters."""
        block, xmin_fixed = self._get_point_results(model).block, self.xmin is not None
        return build_summary_row(
            block, self.column_schema.columns, self._get_pooled_fit(model), xmin_fixed
        )

    def rows(self, model: Point) -> "pd.DataFrame":
        """Return the rows of `model`, ordered by replicate, with only the columns that it has."""
        return self.build_table({model: self._get_point_results(model).block})

    def _get_packed_arrays(self, model: Point, name: str) -> Iterable[PackedArray]:
        if name not in (arrays := self._get_point_results(model).arrays):
            raise UndefinedError(f"{model.label} has no {name}, only {', '.join(arrays)}")
        return arrays[name].values()

    def arrays(self, model: Point, name: str = DEGREE_HISTOGRAM) -> list[np.ndarray]:
        """Return the array `name` of each replicate of `model` that has it, in order."""
        return [array.unpack() for array in self._get_packed_arrays(model, name)]

    def histogram(self, model: Point, name: str = DEGREE_HISTOGRAM) -> np.ndarray:
        """Return the histogram `name` of `model`, summed over the replicates."""
        arrays = self._get_packed_arrays(model, name)
        if name not in self.column_schema.summable_arrays:
            problem = "does not hold counts, so its replicates are not added by index"
            raise UndefinedError(f"{name} {problem}; use Results.curve, or declare a pgpu.Curve")
        total = sum_histograms(arrays)
        return total.view(Histogram) if name == DEGREE_HISTOGRAM else total

    def curve(self, model: Point, name: str, pooling: str | None = None) -> PooledCurve:
        """Return the curve `name` of `model`, pooled over the replicates as its measure declares.

        The result has the arrays `x`, `mean`, `error` (the standard error between replicates) and
        `replicates` (the number with a value). An undeclared array is averaged by index if it holds
        counts, and is otherwise pooled as raw samples. `pooling` overrides that, as in `Curve`.
        """
        curve = self.column_schema.get_curve(name)
        if pooling not in (None, curve.pooling):
            curve = Curve(name, pooling=str(pooling), paired=curve.paired)
        return pool_curve(curve, self.arrays(model, name))

    def _get_pooled_fit(self, model: Point, xmin: int | None = None) -> PooledFit:
        point_results, seed = self._get_point_results(model), self.provenance["seed"]
        fit = functools.partial(
            fit_pooled_degrees, self._get_packed_arrays(model, DEGREE_HISTOGRAM), model.label, seed
        )
        if xmin is not None:
            return fit(xmin)
        point_results.cached_fit = point_results.cached_fit or fit(self.xmin)
        return point_results.cached_fit

    def exponent(self, model: Point, xmin: int | None = None) -> "Exponent":
        """Return α of the pooled degrees of `model`, with its error, bias and finding.

        It matches the summary unless `xmin` is given. Raises `UndefinedError` if there is no fit.
        """
        if isinstance(pooled := self._get_pooled_fit(model, xmin), str):
            raise UndefinedError(pooled)
        return pooled

    def fit(self, model: Point, xmin: int | None = None) -> "PowerLawFit":
        """Return the unshifted power-law fit of `exponent(model, xmin)`."""
        return self.exponent(model, xmin).fit

    def alpha_by_xmin(self, model: Point | None = None) -> "pd.DataFrame":
        """Return the fit to the pooled degrees at each xmin, for `model` or for all points."""
        from pgpu.fitting.power_law import tabulate_fits_by_xmin

        models = self.models if model is None else [model]
        fits = (
            tabulate_fits_by_xmin(ValueCounts.from_histogram(self.histogram(item)))
            for item in models
        )
        blocks = ({name: column.tolist() for name, column in item.items()} for item in fits)
        return self.build_table(dict(zip(models, blocks, strict=True)))

    def to_latex(self, columns: str | Iterable[str] | None = None) -> str:
        """Return a LaTeX `tabular` of means ± standard errors, with a row per point.

        `columns` are "alpha" and the names of measured values; the default is the terminal's. α is
        omitted where no power law is plausible. ∼ marks an estimate from a sample, and a count in
        brackets is the number of replicates that have a value, if some have none.
        """
        rows = {model: self.summary_row(model) for model in self.models}
        return format_latex_table(self.column_schema, rows, columns)

    def select(self, models: Iterable[Point], replicates: int | None = None) -> "Results":
        """Return the results of `models` in that order, limited to their first `replicates`."""
        selected = list(map(self._get_point_results, models))
        if replicates is not None:
            limit = validate_integer("replicates", replicates, 1, MAX_REPLICATES)
            truncated = (data.truncate_replicates(limit) for data in selected)
            selected = [data for data in truncated if data.block["replicate"]]
        return Results(selected, self.column_schema, self.provenance)


def load(folder: str | os.PathLike[str]) -> Results:
    """Load the results of a finished, interrupted or running sweep.

    Loading needs no user code, executes nothing that the store names, and writes nothing.

    Parameters
    ----------
    folder : str or path
        The sweep's output directory.

    Examples
    --------
    >>> import pgpu, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pgpu.sweep(pgpu.Bag(n=100), replicates=2, out=folder)
    ...     pgpu.load(folder)
    Results(points=1, networks=2)
    """
    path = validate_path("folder", folder)
    with load_snapshot(path) as snapshot:
        if not snapshot.is_uninitialized:
            if damage := remove_damaged_rows(snapshot):
                warnings.warn(f"{path} is damaged, so these are left out: {damage}", stacklevel=2)
            return Results.from_store(snapshot)
    raise PgpuError(f"{path} holds no sweep: it has no results in {STORE_NAME}")
