"""`pgpu merge`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from pgpu_cli import options
from pgpu_cli.progress import monitor_run
from pgpu_cli.summary_table import format_summary
from pgpu_cli.sweep import NoReport, print_output_files


def merge(
    directories: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="The output directories of shards or sweeps."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The directory to create or add to.")],
    xmin: options.Xmin = None,
    no_report: NoReport = False,
) -> None:
    """Merge the output directories of a sweep's shards, and report what is still missing.

    The tables equal those of a single run. The input directories are not modified.
    """
    with monitor_run(out) as display:
        from pgpu.pipeline.merge import merge_directories
        from pgpu.sweeps import build_sweep_output

        show_progress = functools.partial(display.show_progress, "directories")
        merged = merge_directories(
            directories,
            functools.partial(build_sweep_output, out, report=not no_report),
            xmin,
            show_progress,
        )
    print("", *format_summary(merged.results), sep="\n")
    print_output_files(out)
    print("", *merged.notes, *merged.missing.format_lines(), sep="\n")
