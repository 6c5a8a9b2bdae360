"""`pgpu atlas`."""

from pathlib import Path
from typing import Annotated

import typer

from pgpu_cli import options
from pgpu_cli.progress import monitor_run, print_plan

_NAMES_HELP = (
    "Datasets (RdE+25-3-2.2), families (BagX-2-4), classes (SmW-) or the studies small-world and "
    "planar. By default, all of them."
)
_MAX_SUMMARY_LINES = 30


def atlas(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help=_NAMES_HELP)
    ] = None,
    seed: options.Seed = 1,
    out: options.OutputDirectory = Path("pgpu-atlas"),
    dry_run: options.DryRun = False,
    workers: options.Workers = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    metrics: options.Metrics = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Build and search Densmore's power-law families, and write a site about them."""
    with monitor_run(out) as display:
        from pgpu.atlas.build import Atlas

        builder = Atlas(names or [], out, seed)
        execution = options.parse_execution_options(context.params, display)
        if dry_run:
            print_plan(builder.preview(execution))
            return
        entries, claims = builder.build(execution, display.show_progress)
    if 0 < len(entries) <= _MAX_SUMMARY_LINES:
        print("", *(entry.format_summary() for entry in entries), sep="\n")
    for claim in claims:
        if claim.holds is not None:
            print(f"\n{claim.statement}: {claim.verdict}.\n  {claim.result}")
    print(f"\nWrote digest.txt, summary.txt and the site. Open {out / 'index.html'}")
