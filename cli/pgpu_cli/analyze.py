"""`pgpu analyze`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pgpu.runtime.limits import require_address_space
from pgpu_cli import options
from pgpu_cli.progress import ProgressDisplay, monitor_run
from pgpu_cli.reading_options import add_reading_options

if TYPE_CHECKING:
    from pgpu.pipeline.planning.plan import Plan, Status
    from pgpu.pipeline.planning.request import ProgressCallback

_FORWARDED_OPTIONS = ("compare", "replicates", "seed", "xmin", "out")
_EXECUTION_OPTIONS = ("workers", "device", "engine", "metrics", "scheduler")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def make_progress_callback(display: ProgressDisplay) -> "ProgressCallback":
    """Return a callback that prints the device once, then numbers each round of simulations."""
    plans: list[Plan] = []

    def show_progress(status: "Status") -> None:
        if not plans:
            print(status.plan.executor_notes[0], file=sys.stderr)
        if not plans or status.plan is not plans[-1]:
            plans.append(status.plan)
        description = f"networks in round {len(plans)}"
        display.show_progress(description, status.done, status.total, status.fraction)

    return show_progress


@add_reading_options
def analyze(
    context: typer.Context,
    edges: Annotated[Path, typer.Argument(help="An edge list, or a graph or GIS file.")],
    measures: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES", help="Extra measures, as in a sweep: names, all or FILE.py:NAME."
        ),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Find the chi of planar growth that matches.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.html and analysis.json here.")
    ] = None,
    replicates: Annotated[
        int, options.make_integer_option("replicates", "Networks to compare with.")
    ] = 20,
    seed: Annotated[
        int,
        options.make_integer_option("seed", "The seed of the comparison and of sampled measures."),
    ] = 1,
    xmin: options.Xmin = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    metrics: options.Metrics = "auto",
    scheduler: options.Scheduler = None,
    **reading: Any,
) -> None:
    """Measure your own network, and compare it with planar growth."""
    arguments = reading | {
        name: value
        for name, value in context.params.items()
        if name in (*_FORWARDED_OPTIONS, *_EXECUTION_OPTIONS)
    }
    require_address_space(0, threads=0)
    with monitor_run() as display:
        from pgpu.analysis import formatting
        from pgpu.analysis.analyze import analyze as analyze_files
        from pgpu.analysis.input_summary import format_input_rows

        arguments["measures"] = options.split_comma_lists(measures) or ()
        analysis = analyze_files(edges, progress=make_progress_callback(display), **arguments)
    if json:
        print(analysis.to_json())
    else:
        measure_rows = formatting.format_measure_rows(analysis)
        print_table([*format_input_rows(analysis.reading), ("", ""), *measure_rows])
        if sentences := formatting.describe_comparison(analysis):
            print("", *sentences, sep="\n")
        if analysis.comparison:
            print()
            comparison_rows = formatting.format_comparison_rows(
                analysis.comparison.measure_comparisons
            )
            print_table([formatting.COMPARISON_HEADER, *comparison_rows])
    if out:
        print(f"Wrote to {out}: report.html, figures/, analysis.json", file=sys.stderr)
