"""The `pgpu` command. Subcommands defer heavy imports to their bodies, so `--help` is fast."""

import gc
import os
import pkgutil
import sys
from typing import Annotated

import typer

from pgpu import __version__
from pgpu.errors import ParameterError, PgpuError, UserCodeError
from pgpu.runtime.limits import ARROW_POOL_VARIABLE, format_bytes, get_address_space_limit

COMMANDS = ("sweep", "merge", "grow", "reproduce", "atlas", "analyze", "fit", "report", "doctor")

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for name in COMMANDS:
    app.command()(pkgutil.resolve_name(f"pgpu_cli.{name}:{name}"))


def _show_version(requested: bool) -> None:
    if requested:
        print(f"pgpu {__version__}")
        raise typer.Exit


@app.callback()
def pgpu(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Grow ensembles of planar, Apollonian and power-law networks, and measure them."""


def main() -> None:
    """Run the command line, and report each error that the user can correct in one line."""
    # Imports allocate many objects and free none, so collecting then, or at exit, wastes time.
    gc.set_threshold(50_000)
    # Arrow's default allocator reserves a gigabyte of address space, which `ulimit -v` counts.
    os.environ.setdefault(ARROW_POOL_VARIABLE, "system")
    try:
        app()
    except ParameterError as error:
        option = "model" if error.parameter == "models" else error.parameter.replace("_", "-")
        print(f"error: --{option} {error.problem}", file=sys.stderr)
        sys.exit(2)
    except UserCodeError as error:
        sys.exit(f"{error.trace}error: {error}")
    except PgpuError as error:
        sys.exit(f"error: {error}")
    except (MemoryError, ImportError, OSError) as error:
        # A shared library that does not fit in the address space fails to load without an errno.
        if (limit := get_address_space_limit()) and not getattr(error, "errno", None):
            cause = f"`ulimit -v` allows {format_bytes(limit)}, which may be too little"
            sys.exit(f"error: {cause}: {error!r}")
        if isinstance(error, ImportError):
            raise
        sys.exit(f"error: {'out of memory' if isinstance(error, MemoryError) else error}")
    finally:
        gc.freeze()
