"""The public functions `pgpu.sweep` and `pgpu.merge`."""

import functools
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from pgpu.errors import ParameterError
from pgpu.measures import DEFAULT_MEASURES
from pgpu.measures.custom import MeasuresLike, resolve_measures
from pgpu.models.base import Model
from pgpu.pipeline.merge import merge_directories
from pgpu.pipeline.planning.request import ExecutionConfig, ProgressCallback, Request, Scheduler
from pgpu.pipeline.run import OutputConfig, run_pipeline
from pgpu.reports.figure_directory import save_figures, validate_figure_directory
from pgpu.runtime.files import validate_path
from pgpu.store.results import Results
from pgpu.store.shards import parse_shard

REPORT_FILES = ("report.html",)


def build_sweep_requests(
    models: Model | Iterable[Model], replicates: int, measures: MeasuresLike | None
) -> list[Request]:
    """Return a request per model. Each of `measures` must apply to at least one of `models`."""
    iterable = models if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    points = list(iterable)
    spatial = any(getattr(model, "spatial", True) for model in points)
    resolved = resolve_measures(DEFAULT_MEASURES if measures is None else measures, spatial)
    requests = [Request(model, replicates, resolved) for model in points]
    unused = [m.name for m in resolved if not any(m in request.measures for request in requests)]
    if requests and measures is not None and unused:
        problem = f"{min(unused)} needs positions, which {requests[0].model.name} networks lack"
        raise ParameterError("measures", problem)
    return requests


def _write_report(results: Results, directory: Path) -> None:
    from pgpu.reports.sweep import write_report

    write_report(results, directory)


def _delete_report(results: Results, directory: Path) -> None:
    """Delete the report of an earlier run, which would contradict the new tables."""
    for name in REPORT_FILES:
        (directory / name).unlink(missing_ok=True)
    save_figures(directory, {})


def build_sweep_output(
    out: str | os.PathLike[str], save_networks: bool, report: bool = True
) -> OutputConfig:
    """Return the output configuration of a sweep: its tables and report in the directory `out`."""
    if not report:
        return OutputConfig(out, REPORT_FILES, _delete_report, save_networks)
    validate_figure_directory(validate_path("out", out))
    imports = "matplotlib.figure", "matplotlib.backends.backend_pdf", "pgpu.reports.sweep"
    return OutputConfig(out, REPORT_FILES, _write_report, save_networks, imports)


def sweep(
    models: Model | Iterable[Model],
    replicates: int = 20,
    seed: int = 1,
    *,
    out: str | os.PathLike[str] | None = None,
    measures: MeasuresLike | None = None,
    save_networks: bool = False,
    report: bool = True,
    xmin: int | None = None,
    shard: str | tuple[int, int] | None = None,
    workers: int | None = None,
    device: str = "auto",
    engine: str = "auto",
    metrics: str = "auto",
    scheduler: Scheduler | None = None,
    progress: ProgressCallback | bool | None = None,
) -> Results:
    """Grow and measure `replicates` networks of each model.

    The results do not depend on `workers`, `device`, `engine`, `metrics` or `scheduler`.

    Parameters
    ----------
    models : Model or iterable of Model
        The parameter points, of built-in or user-defined models.
    replicates : int, optional
        The number of networks at each point.
    seed : int, optional
    out : str or path, optional
        The directory for the store, the tables and the report. Values already stored there are
        reused and included in the results. By default, nothing is written.
    measures : iterable or dict, optional
        Names of built-in measures, and functions that take a network and return a number, an array
        or a dict of these. A dict maps names to functions. The default is degrees, components,
        clustering, assortativity, path length and crossings. "all" selects every built-in measure
        that applies to the model.
    save_networks : bool, optional
        Also save each network in `out/networks`.
    report : bool, optional
        If False, write no report and delete an earlier run's. `pgpu report` can write it later.
    xmin : int, optional
        The smallest degree of every power-law fit, instead of an estimate for each point. It
        applies to all the results in `out`, until the next run there.
    shard : str or tuple, optional
        With `"I/N"` or `(I, N)`, compute only shard I of N, counted from 0. No tables or report
        are written: `pgpu.merge` builds them from the directories of all N shards.
    workers : int, optional
        The number of CPU threads. The default is one per available core.
    device : {"auto", "cpu", "cuda"}, optional
    engine : {"auto", "exhaustive", "indexed"}, optional
        The algorithm for planar growth.
    metrics : {"auto", "cugraph", "native"}, optional
        The GPU backend for path length and clustering.
    scheduler : str or distributed.Client, optional
        The Dask scheduler to run on, instead of this machine.
    progress : bool or callable, optional
        True shows a progress bar. A function is called several times per second with a status
        that has `done`, `total` and `fraction`.

    Returns
    -------
    Results

    Raises
    ------
    ParameterError
        If an argument is invalid.
    PgpuError
        If the sweep cannot run, or user code raises an exception. Finished networks stay stored.

    Examples
    --------
    >>> import pgpu
    >>> def min_degree(net):
    ...     return net.degrees.min()
    >>> results = pgpu.sweep(pgpu.Apollonian(n=100), 3, measures=["components", min_degree])
    >>> results.summary[["n", "components_mean", "min_degree_mean"]]
         n  components_mean  min_degree_mean
    0  100              1.0              3.0
    """
    requests = build_sweep_requests(models, replicates, measures)
    if out is None and save_networks:
        raise ParameterError("save_networks", "requires an output directory: pass `out` too")
    output = None if out is None else build_sweep_output(out, save_networks, report)
    execution = ExecutionConfig(workers, device, engine, metrics, scheduler, progress)
    return run_pipeline(requests, seed, execution, output, xmin, parse_shard(shard))


def merge(
    folders: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    xmin: int | None = None,
    report: bool = True,
) -> Results:
    """Merge the directories of a sweep's shards. The tables equal those of an unsharded run.

    Duplicate networks count once. The inputs are not modified, and no user code is needed.

    Parameters
    ----------
    folders : iterable of str or path
        The output directories of shards or entire sweeps, finished or not, with the same seed.
    out : str or path
        The directory to create or add to.
    xmin : int, optional
        As in `pgpu.sweep`. The default is the value that the inputs were run with.
    report : bool, optional
        As in `pgpu.sweep`.

    Returns
    -------
    Results

    Raises
    ------
    PgpuError
        If the inputs differ in their seed, in the version of a model or measure, or in a stored
        value. In that case nothing is added to `out`.

    Warns
    -----
    UserWarning
        If networks are still missing. `provenance["runs"][-1]["missing"]` counts them by point.

    Examples
    --------
    >>> import pgpu
    >>> for shard in range(3):
    ...     _ = pgpu.sweep(pgpu.Bag(n=100), 10, shard=(shard, 3), out=f"shards/{shard}")
    >>> pgpu.merge(["shards/0", "shards/1", "shards/2"], out="merged")
    Results(points=1, networks=10)
    """
    results, missing, notes = merge_directories(
        folders, functools.partial(build_sweep_output, out, report=report), xmin
    )
    if lines := [*notes, *(missing.format_lines() if missing.networks else ())]:
        warnings.warn("\n".join(lines), stacklevel=2)
    return results
