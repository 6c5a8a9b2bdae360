"""`pgpu.fit_models`: validate the arguments, fit each candidate, and write the outputs."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pgpu.analysis.analysis import MAX_REPLICATES
from pgpu.analysis.command import format_analysis_command
from pgpu.analysis.model_fit.candidates import ModelLike, ParameterSettings, create_candidates
from pgpu.analysis.model_fit.goodness import DEFAULT_REPLICATES, rank_candidates
from pgpu.analysis.model_fit.result import ModelFit
from pgpu.analysis.model_fit.simulation import Simulator
from pgpu.analysis.model_fit.statistics import (
    DEFAULT_FIT_MEASURES,
    MAX_NODES,
    MIN_NODES,
    observe_network,
)
from pgpu.analysis.output import validate_analysis_directory, write_analysis
from pgpu.errors import PgpuError
from pgpu.graph.network import Graph
from pgpu.io.read import load_network
from pgpu.measures.custom import MeasuresLike
from pgpu.models import MODELS, get_model_class
from pgpu.models.base import Model
from pgpu.pipeline.planning.request import ExecutionConfig, ProgressCallback, Scheduler
from pgpu.pipeline.run import OutputConfig
from pgpu.runtime.validation import MAX_SEED, validate_integer


def _format_candidate_arguments(
    models: Sequence[ModelLike], settings: ParameterSettings
) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """Return the `command` and the `call` for `format_analysis_command`."""
    argv, call = ["fit"], ["pgpu.fit_models"]
    # A built-in class is formatted as its name, which the command line accepts too.
    names: dict[object, ModelLike] = {get_model_class(name): name for name in MODELS}
    models = [names.get(model, model) for model in models]
    if models:
        sources = (model.__name__ if isinstance(model, type) else repr(model) for model in models)
        argv += ["--model", ",".join(map(str, models))]
        call.append(f"[{', '.join(sources)}]")
    for name, value in settings.items():
        ends = value if isinstance(value, tuple | list) else [value]
        argv += ["--set", f"{name}={':'.join(map(str, ends))}"]
    call += [f"parameters={settings}"] * bool(settings)
    return tuple(argv) if all(isinstance(model, str) for model in models) else None, tuple(call)


def fit_models(
    network: Graph | str | os.PathLike[str],
    models: ModelLike | Iterable[ModelLike] | None = None,
    *,
    nodes: str | os.PathLike[str] | None = None,
    measures: MeasuresLike | None = None,
    parameters: ParameterSettings | None = None,
    replicates: int = DEFAULT_REPLICATES,
    seed: int = 1,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    device: str = "auto",
    engine: str = "auto",
    metrics: str = "auto",
    scheduler: Scheduler | None = None,
    progress: ProgressCallback | bool | None = None,
    **reading: Any,
) -> ModelFit:
    """Estimate the parameters of each model by simulation, test whether it fits, and rank them.

    Parameters
    ----------
    network : Network, networkx.Graph, igraph.Graph, str or path
        The network, or a file for `pgpu.read`.
    models : iterable, optional
        Model classes or their names. The default is every built-in model with positions. An
        instance keeps its parameters, except that `n` always follows the network's size.
    nodes : str or path, optional
        The node table of a file.
    measures : iterable or dict, optional
        As in `pgpu.sweep`. Each number that they return is a statistic to match.
    parameters : dict, optional
        Maps NAME or MODEL.NAME to a fixed value, or to a `(low, high)` range to search. By default
        each numeric parameter is searched over its declared range.
    replicates : int, default 100
        The number of networks that test a model at its estimate.
    seed : int, default 1
    out : str or path, optional
        The directory for `report.html`, `fit.json`, and the simulations, from which a fit resumes.
    workers, device, engine, metrics, scheduler, progress : optional
        As in `pgpu.sweep`.
    **reading
        The keywords of `pgpu.read`. Only `crs` and `z` also apply to a graph object.

    Returns
    -------
    ModelFit
        Its `ranking` is a DataFrame, best first, and its `candidates` have the details.

    Examples
    --------
    >>> import pgpu
    >>> net = pgpu.grow(pgpu.BetaSkeleton(n=200, beta=1.3))
    >>> fit = pgpu.fit_models(net, [pgpu.Delaunay, pgpu.BetaSkeleton])
    >>> fit.ranking[["model", "fits"]].values.tolist()
    [['beta-skeleton', True], ['delaunay', False]]
    """
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    replicates = validate_integer("replicates", replicates, 10, MAX_REPLICATES)
    execution = ExecutionConfig(workers, device, engine, metrics, scheduler, progress)
    directory = None if out is None else validate_analysis_directory(out, "fit")
    net = load_network(network, nodes, reading)
    name = Path(network).name if isinstance(network, str | os.PathLike) else "Network"
    if not MIN_NODES <= net.nodes <= MAX_NODES:
        raise PgpuError(f"a fit needs {MIN_NODES} to {MAX_NODES:,} nodes, got {net.nodes:,}")
    if models is not None:
        models = [models] if isinstance(models, str | type | Model) else list(models)
    settings = dict(parameters or {})
    candidates = create_candidates(models, settings, net.nodes, len(net.edges))
    specs = DEFAULT_FIT_MEASURES if measures is None else measures
    observation = observe_network(net, specs, seed, name)
    command = format_analysis_command(
        network,
        () if measures is None else observation.measures,
        {"nodes": nodes, "replicates": replicates, "seed": seed, **reading},
        *_format_candidate_arguments(models or [], settings),
    )
    output = OutputConfig(directory / "simulations", command=command) if directory else None
    fits = rank_candidates(candidates, observation, Simulator(seed, execution, output), replicates)
    fit = ModelFit(name, net, fits, observation.omitted, seed, command)
    if directory:
        from pgpu.analysis.model_fit.report import write_fit_report

        write_analysis(directory, "fit", fit.to_json(), functools.partial(write_fit_report, fit))
    return fit
