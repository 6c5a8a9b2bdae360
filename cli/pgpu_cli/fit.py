"""`pgpu fit`."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from pgpu.errors import ParameterError
from pgpu.models.parameters import ParameterValue
from pgpu.runtime.limits import require_address_space
from pgpu_cli import options
from pgpu_cli.analyze import make_progress_callback, print_table
from pgpu_cli.progress import monitor_run
from pgpu_cli.reading_options import add_reading_options

_MODEL_HELP = "Candidates: names, or FILE.py:NAME. By default, each built-in model with positions."
_SET_HELP = "Fix a parameter, or search it from LOW to HIGH. NAME may be MODEL.NAME."
_MEASURES_HELP = "The measures to match, as in a sweep, instead of the default ones."
_OUT_HELP = "Write report.html, fit.json and the simulations here. A fit resumes from them."


def _parse_value(text: str) -> ParameterValue:
    try:
        return float(text)
    except ValueError:
        return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def _parse_settings(settings: list[str]) -> dict[str, ParameterValue]:
    parameters = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ParameterError("set", f"must be NAME=VALUE or NAME=LOW:HIGH, got {setting!r}")
        values = tuple(map(_parse_value, text.split(":")))
        parameters[name] = values if len(values) > 1 else values[0]
    return parameters


@add_reading_options
def fit(
    file: Annotated[Path, typer.Argument(help="An edge list, or a graph or GIS file.")],
    model: Annotated[list[str] | None, typer.Option(metavar="NAMES", help=_MODEL_HELP)] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE|LOW:HIGH", help=_SET_HELP)
    ] = None,
    measures: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help=_MEASURES_HELP)
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=_OUT_HELP)] = None,
    replicates: Annotated[
        int, options.make_integer_option("replicates", "Networks that test each model.")
    ] = 100,
    seed: options.Seed = 1,
    workers: options.Workers = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    metrics: options.Metrics = "auto",
    scheduler: options.Scheduler = None,
    **reading: Any,
) -> None:
    """Find which models describe your network, and at which parameters."""
    require_address_space(0, threads=0)
    with monitor_run(out) as display:
        from pgpu.analysis.model_fit.fit_models import fit_models
        from pgpu.analysis.model_fit.result import RANKING_HEADER

        try:
            result = fit_models(
                file,
                options.split_comma_lists(model),
                measures=options.split_comma_lists(measures),
                parameters=_parse_settings(settings or []),
                replicates=replicates,
                seed=seed,
                out=out,
                workers=workers,
                device=device,
                engine=engine,
                metrics=metrics,
                scheduler=scheduler,
                progress=make_progress_callback(display),
                **reading,
            )
        except ParameterError as error:
            option = {"models": "model", "parameters": "set"}.get(error.parameter, error.parameter)
            raise ParameterError(option, error.problem) from None
    if json:
        print(result.to_json())
    else:
        verdict, *details = result.describe()
        print(verdict, end="\n\n")
        print_table([RANKING_HEADER, *result.format_ranking_rows()])
        for sentences in filter(None, (result.describe_failures(), details)):
            lines = (textwrap.fill(each, 80, subsequent_indent="  ") for each in sentences)
            print("", *lines, sep="\n")
    if out:
        print(f"Wrote to {out}: report.html, figures/, fit.json, simulations/", file=sys.stderr)
