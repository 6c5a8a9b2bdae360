"""`pgpu.analyze`: a sweep's measures of one network, a comparison, and a report."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pgpu.analysis.analysis import MAX_REPLICATES, RESERVED_JSON_KEYS, Analysis
from pgpu.analysis.command import format_analysis_command
from pgpu.analysis.output import validate_analysis_directory, write_analysis
from pgpu.errors import ParameterError, UndefinedError
from pgpu.fitting.exponent import estimate_exponent
from pgpu.fitting.findings import make_no_fit_columns
from pgpu.fitting.value_counts import validate_xmin
from pgpu.graph.network import Graph, Network
from pgpu.io.read import load_network, select_read_options
from pgpu.measures import DEFAULT_MEASURES, MANDATORY_MEASURE, get_measure
from pgpu.measures.base import Column, Curve, Measure, MeasureValues
from pgpu.measures.custom import MeasuresLike, evaluate_measure, resolve_measures
from pgpu.measures.pooling import pool_curve
from pgpu.pipeline.planning.request import ExecutionConfig, ProgressCallback, Scheduler
from pgpu.runtime.validation import MAX_SEED, validate_integer

STANDARD_MEASURES = (*DEFAULT_MEASURES, "proper_crossings", "angles", "strength")
_QUALIFIER_SUFFIXES = ("note", "sampled", "error")


def analyze(
    network: Graph | str | os.PathLike[str],
    nodes: str | os.PathLike[str] | None = None,
    *,
    measures: MeasuresLike = (),
    compare: bool = False,
    replicates: int = 20,
    seed: int = 1,
    xmin: int | None = None,
    out: str | os.PathLike[str] | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    quote: str | None = None,
    comment: str | None = None,
    encoding: str = "utf-8",
    z: str | None = None,
    snap: float | None = None,
    crs: str | None = None,
    layer: str | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    geometry_column: str | int | None = None,
    id_column: str | int | None = None,
    x_column: str | int | None = None,
    y_column: str | int | None = None,
    z_column: str | int | None = None,
    workers: int | None = None,
    device: str = "auto",
    engine: str = "auto",
    metrics: str = "auto",
    scheduler: Scheduler = None,
    progress: ProgressCallback | bool | None = None,
) -> Analysis:
    """Compute a sweep's measures for one network, and optionally compare it with planar growth.

    Parameters
    ----------
    network : Network, networkx.Graph, igraph.Graph, str or path
        The network, or a file for `pgpu.read`.
    nodes : str or path, optional
        The node table of that file.
    measures : iterable or dict, optional
        Extra measures, as in `pgpu.sweep`: names, "all", or your own functions.
    compare : bool, default False
        Also estimate the matching χ of planar growth, and grow an ensemble with it.
    replicates : int, default 20
        The size of that ensemble.
    seed : int, default 1
        The seed of that ensemble, of the bootstrap of α, and of sampled measures.
    xmin : int, optional
        The smallest degree to fit. By default it is selected automatically.
    out : str or path, optional
        The output directory for `report.html` and `analysis.json`.
    format, delimiter, header, quote, comment, encoding, z, snap, crs, layer : optional
        As in `pgpu.read`. Only `z` and `crs` also apply to a graph object.
    source_column, target_column, geometry_column, id_column, x_column, y_column, z_column
        As in `pgpu.read`.
    workers, device, engine, metrics, scheduler, progress : optional
        As in `pgpu.sweep`. They apply to the comparison.

    Returns
    -------
    Analysis
        It has `measures` by sweep column name, `histograms`, `fit`, `comparison`, and the
        `curves` of any extra measures.

    Examples
    --------
    >>> import networkx, pgpu
    >>> measures = pgpu.analyze(networkx.karate_club_graph()).measures
    >>> measures["edges"], round(measures["clustering"], 3)
    (78, 0.571)
    >>> measures["crossings_note"]
    'the network has no positions'
    """
    read_options = select_read_options(locals())
    seed, xmin = validate_integer("seed", seed, 0, MAX_SEED), validate_xmin(xmin)
    replicates = validate_integer("replicates", replicates, 2, MAX_REPLICATES)
    if not isinstance(compare, bool | np.bool_):
        problem = f"must be True or False, got {compare!r}; pgpu.fit_models takes other models"
        raise ParameterError("compare", problem)
    execution = None
    if compare:
        execution = ExecutionConfig(
            workers=workers,
            device=device,
            engine=engine,
            metrics=metrics,
            scheduler=scheduler,
            progress=progress,
        )
    extra_measures = [
        measure for measure in resolve_measures(measures) if measure.name not in STANDARD_MEASURES
    ]
    output_directory = None if out is None else validate_analysis_directory(out)
    net = load_network(network, nodes, read_options)
    name = Path(network).name if isinstance(network, str | os.PathLike) else "Network"
    analysis = _compute_standard_measures(
        name, net, map(get_measure, STANDARD_MEASURES), seed, xmin
    )
    analysis = _add_extra_measures(analysis, extra_measures)
    comparison_options = {"compare": True, "replicates": replicates} if compare else {}
    options = {"nodes": nodes, **comparison_options, "seed": seed, "xmin": xmin, **read_options}
    command = format_analysis_command(network, extra_measures, options)
    analysis = dataclasses.replace(analysis, command=command)
    if execution:
        from pgpu.analysis.comparison import compare_with_growth

        try:
            comparison = compare_with_growth(analysis.measures, replicates, seed, execution)
            analysis = dataclasses.replace(analysis, comparison=comparison)
        except UndefinedError as reason:
            analysis = dataclasses.replace(analysis, comparison_note=str(reason))
    if output_directory:
        from pgpu.analysis.report import write_report

        write_page = functools.partial(write_report, analysis)
        write_analysis(output_directory, "analysis", analysis.to_json(), write_page)
    return analysis


def _compute_standard_measures(
    name: str, net: Network, measures: Iterable[Measure], seed: int, xmin: int | None
) -> Analysis:
    values: MeasureValues = {}
    columns: dict[str, list[Column]] = {}
    for measure in measures:
        values |= (measure_values := measure.evaluate(net, seed))
        columns[measure.name] = _get_display_columns(measure, measure_values)
    histograms = {k: values.pop(k) for k, v in list(values.items()) if isinstance(v, np.ndarray)}
    values["mean_degree"] = 2 * len(net.edges) / max(net.nodes, 1)
    columns[MANDATORY_MEASURE].insert(2, Column("mean_degree"))
    fit = None
    try:
        exponent = estimate_exponent(
            None, xmin, histogram=histograms["degree_histogram"], seed=seed
        )
        fit = exponent.fit
        values |= exponent.to_columns()
    except UndefinedError as reason:
        values |= make_no_fit_columns(str(reason), xmin is not None)
    values["loops_dropped"], values["repeats_dropped"] = net.loops, net.repeats
    return Analysis(name, net, seed, values, columns, histograms, fit)


def _add_extra_measures(analysis: Analysis, measures: Iterable[Measure]) -> Analysis:
    """Add `measures` to `analysis`. As in a sweep, a clashing name becomes `MEASURE.NAME`."""
    values, arrays = dict(analysis.measures), dict(analysis.histograms)
    columns, curves, terms = dict(analysis.columns), {}, dict(analysis.terms)
    for measure in measures:
        measure_values = evaluate_measure(measure, analysis.network, analysis.seed, analysis.name)
        used_names = {*values, *arrays, *RESERVED_JSON_KEYS}
        names = {
            name: f"{measure.name}.{name}" if name in used_names else name
            for name in measure_values
        }
        display_columns = _get_display_columns(measure, measure_values)
        columns[measure.name] = [
            dataclasses.replace(c, name=names[c.name]) for c in display_columns
        ]
        terms |= measure.terms
        declared = {curve.name: curve for curve in measure.curves}
        for name, value in measure_values.items():
            (arrays if isinstance(value, np.ndarray) else values)[names[name]] = value
            if isinstance(value, np.ndarray) and (name in declared or not measure.built_in):
                curve = dataclasses.replace(declared.get(name, Curve(name)), name=names[name])
                with contextlib.suppress(UndefinedError):
                    curves[curve.name] = pool_curve(curve, [value])
    return dataclasses.replace(
        analysis, measures=values, histograms=arrays, columns=columns, curves=curves, terms=terms
    )


def _get_display_columns(measure: Measure, values: MeasureValues) -> list[Column]:
    """Return the declared and then the undeclared columns, excluding arrays and qualifiers."""
    declared = {column.name: column for column in measure.columns}
    qualifiers = {
        f"{name}_{suffix}" for name in (measure.name, *values) for suffix in _QUALIFIER_SUFFIXES
    }
    return [
        declared.get(name, Column(name))
        for name in dict.fromkeys([*declared, *values])
        if name in values and name not in qualifiers and not isinstance(values[name], np.ndarray)
    ]
