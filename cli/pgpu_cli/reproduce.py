"""`pgpu reproduce`."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from pgpu.reproduce.parts import PARTS
from pgpu_cli import options
from pgpu_cli.progress import monitor_run, print_plan


def reproduce(
    context: typer.Context,
    out: options.OutputDirectory = Path("pgpu-reproduce"),
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PARTS", help=f"A comma list from {', '.join(PARTS)}."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run at small sizes.")] = False,
    seed: options.Seed = 1,
    dry_run: options.DryRun = False,
    workers: options.Workers = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    metrics: options.Metrics = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Make every figure and table of the planar-growth paper, and compare the numbers."""
    with monitor_run(out) as display:
        from pgpu.reproduce.overview import describe_main_result, format_verdict_counts
        from pgpu.reproduce.run import Reproduction

        reproduction = Reproduction(options.split_comma_lists(only), quick)
        execution = options.parse_execution_options(context.params, display)
        if dry_run:
            print_plan(reproduction.preview(out, seed, execution))
            return
        checks = reproduction.run(
            out, seed, execution, lambda *counts: display.show_progress("parts", *counts)
        )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The encoding may not support Greek letters.
    for name, part_checks in checks.items():
        for check in part_checks:
            if check.is_discrepant and not check.repeat_of:
                print(f"{check.verdict}: {name}, {check.what}")
                print(f"  the paper: {check.paper}\n  pgpu: {check.ours}")
    if counts := format_verdict_counts(checks):
        print(counts + " The sizes are not the paper's." * quick)
    print(describe_main_result(checks))
    print(f"Wrote {out / 'report.html'}")
