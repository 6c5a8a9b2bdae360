"""`pgpu report`."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from pgpu.errors import ParameterError, PgpuError
from pgpu.runtime.limits import require_address_space


def report(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A sweep's output directory.")
    ] = Path("pgpu-results"),
) -> None:
    """Redraw a sweep's report.html and figures from its stored results."""
    require_address_space(0, threads=0)
    from pgpu.reports.sweep import regenerate_report

    try:
        with warnings.catch_warnings():  # Print a damaged row's warning without a source line.
            warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
            print(f"Wrote {regenerate_report(directory)}")
    except ParameterError as error:  # This command has no option to name.
        raise PgpuError(f"DIR {error.problem}") from None
