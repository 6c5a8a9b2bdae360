"""Options shared by several commands. A command's parameter must have the option's name."""

import dataclasses
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pgpu.errors import PgpuError

if TYPE_CHECKING:
    from pgpu.pipeline.planning.request import ExecutionConfig
    from pgpu.pipeline.recording.progress import ProgressDisplay


def _make_integer_parser(option: str) -> Callable[[str | int], int]:
    def parse_integer(text: str | int) -> int:
        try:
            number = Decimal(text)
            if number.adjusted() < 30 and number == int(number):
                return int(number)
        except (ArithmeticError, ValueError):
            pass
        # ParameterError is a ValueError, which Typer would report with a usage message.
        raise PgpuError(f"--{option} must be an integer below 2**63, got {text!r}")

    return parse_integer


def make_integer_option(option: str, description: str) -> object:
    """Return an integer option that accepts forms such as 1e3, with one-line errors."""
    return typer.Option(parser=_make_integer_parser(option), metavar="INTEGER", help=description)


def _make_execution_option(metavar: str, description: str) -> object:
    return typer.Option(metavar=metavar, help=description, rich_help_panel="Execution")


# Typer reads these aliases at run time, so they cannot be `type` statements.
Seed = Annotated[
    int, make_integer_option("seed", "With the model and replicate, it determines a network.")
]
Replicates = Annotated[int, make_integer_option("replicates", "Networks at each point.")]
Xmin = Annotated[
    int | None,
    make_integer_option("xmin", "Fit the degrees from this one up. By default it is chosen."),
]
OutputDirectory = Annotated[
    Path, typer.Option(metavar="DIR", help="The output directory. A run resumes from its contents.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print the points, work, device and memory, and stop.")
]
Workers = Annotated[
    int | None,
    typer.Option(
        parser=_make_integer_parser("workers"),
        metavar="INTEGER",
        help="Threads. By default, one for each allowed core.",
        rich_help_panel="Execution",
    ),
]
Device = Annotated[
    str, _make_execution_option("auto|cpu|cuda", "Where to compute. Results are the same.")
]
Engine = Annotated[
    str, _make_execution_option("auto|exhaustive|indexed", "Planar growth's algorithm.")
]
Metrics = Annotated[
    str, _make_execution_option("auto|cugraph|native", "GPU back end for path length, clustering.")
]
Scheduler = Annotated[str | None, _make_execution_option("ADDRESS", "Run on this Dask cluster.")]


def split_comma_lists(lists: list[str] | None) -> list[str] | None:
    """Return the distinct names in the comma-separated `lists` of a repeatable option."""
    return list(dict.fromkeys(map(str.strip, ",".join(lists).split(",")))) if lists else None


def parse_execution_options(
    options: Mapping[str, Any], progress: "ProgressDisplay | None" = None
) -> "ExecutionConfig":
    """Return the execution settings in `options`, which is a command's `context.params`."""
    from pgpu.pipeline.planning.request import ExecutionConfig

    names = (field.name for field in dataclasses.fields(ExecutionConfig))
    return ExecutionConfig(**{n: options[n] for n in names if n in options}, progress=progress)
