"""`pgpu sweep`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from pgpu.measures import MEASURES
from pgpu.runtime.files import validate_path
from pgpu_cli import options
from pgpu_cli.model_options import add_model_options, parse_model_options
from pgpu_cli.progress import monitor_run, print_plan
from pgpu_cli.summary_table import LINE_WIDTH, format_summary

_MEASURES_HELP = (
    f"A comma list from {', '.join(MEASURES)}, "
    "and your own as FILE.py:NAME or module:NAME. By default, the first six. "
    "With all, each one that suits the model."
)
_SHARD_HELP = (
    "Compute only shard I of N, counting from 0. Give each its own --out, then run pgpu merge."
)
NoReport = Annotated[
    bool, typer.Option("--no-report", help="Write no report, and delete an earlier run's.")
]


def print_output_files(output_directory: Path) -> None:
    """List the files that a sweep or a merge has written to `output_directory`."""
    from pgpu.store.tables import TABLE_FILES
    from pgpu.sweeps import REPORT_FILES

    files = [*TABLE_FILES, *REPORT_FILES, "figures/", "results.sqlite", "networks/"]
    print(f"\nWrote to {output_directory}:")
    path = validate_path("out", output_directory)
    existing = (name for name in files if any(path.glob(name.replace("/", "/[!.]*"))))
    print(textwrap.fill(", ".join(existing), LINE_WIDTH))


@add_model_options
def sweep(
    context: typer.Context,
    replicates: options.Replicates = 20,
    seed: options.Seed = 1,
    out: options.OutputDirectory = Path("pgpu-results"),
    measures: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help=_MEASURES_HELP)
    ] = None,
    search: Annotated[bool, typer.Option("--search", help="Add the three searches.")] = False,
    save_networks: Annotated[
        bool, typer.Option("--save-networks", help="Keep every network, in DIR/networks.")
    ] = False,
    no_report: NoReport = False,
    xmin: options.Xmin = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help=_SHARD_HELP)] = None,
    dry_run: options.DryRun = False,
    workers: options.Workers = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    metrics: options.Metrics = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Grow and measure an ensemble at each point of a grid.

    An axis takes a value, a comma list, an inclusive start:stop:step range,
    or a range such as 1e3:1e6:log7, which is 7 logarithmically spaced values.
    With no axes, it runs the paper's study of the model.
    """
    parsed_shard = None
    if shard is not None:
        from pgpu.store.shards import parse_shard

        parsed_shard = parse_shard(shard)
    # Concurrent shards cannot share an output directory.
    source = context.get_parameter_source("out")
    if parsed_shard and source and source.name == "DEFAULT":
        out = Path("pgpu-shards", f"{parsed_shard.number}-of-{parsed_shard.total}")
    with monitor_run(out) as display:
        models = parse_model_options(context.params)
        from pgpu.fitting.value_counts import validate_xmin
        from pgpu.pipeline.planning.request import Request
        from pgpu.pipeline.run import preview_pipeline, run_pipeline
        from pgpu.sweeps import build_sweep_output, build_sweep_requests

        names = options.split_comma_lists(measures)
        xmin = validate_xmin(xmin)
        requests = build_sweep_requests(models, replicates, names)
        if search:
            requests += [Request(point, replicates, ("search",)) for point in models]
        execution = options.parse_execution_options(context.params, display)
        output = build_sweep_output(out, save_networks, not no_report)
        if dry_run:
            print_plan(preview_pipeline(requests, seed, execution, output, parsed_shard))
            return
        results = run_pipeline(requests, seed, execution, output, xmin, parsed_shard)
    if parsed_shard:
        print(f"Shard {parsed_shard} is finished, in {out}. Join the shards with `pgpu merge`.")
    else:
        print("", *format_summary(results, requests), sep="\n")
        print_output_files(out)
