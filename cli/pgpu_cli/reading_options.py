"""The keywords of `pgpu.read`, as options of each command that reads a network."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

# The type, metavar and help of each option.
_OPTIONS: dict[str, tuple[type, str, str]] = {
    "nodes": (Path, "FILE", "The node table. By default NAME.nodes.csv, if any."),
    "format": (str, "NAME", "Such as edge-list, segments, graphml or swc. By default, detected."),
    "delimiter": (str, "CHAR", "The character between a table's cells, or tab or space."),
    "header": (bool, "", "Whether the first row of the edge table names its columns."),
    "quote": (str, "CHAR", "The character around a quoted cell, or none."),
    "comment": (str, "CHAR", "The character that starts a table's comments, or none."),
    "encoding": (str, "NAME", "The text encoding, such as cp1252. By default utf-8."),
    "source_column": (str, "NAME", "The column of an edge's first node, or its number."),
    "target_column": (str, "NAME", "The column of an edge's second node."),
    "geometry_column": (str, "NAME", "The column of an edge's LINESTRING."),
    "id_column": (str, "NAME", "The column of a node's id."),
    "x_column": (str, "NAME", "The column or attribute of a node's x."),
    "y_column": (str, "NAME", "The column or attribute of a node's y."),
    "z_column": (str, "NAME", "The column or attribute of a node's z."),
    "z": (str, "keep|drop", "Measure in three dimensions, or project onto x and y."),
    "snap": (float, "DISTANCE", "Join each end of a line to the lines within this distance."),
    "crs": (str, "NAME", "A coordinate system, such as EPSG:4326, or none."),
    "layer": (str, "NAME", "The layer of a GeoPackage."),
}


def _make_parameter(name: str, kind: type, metavar: str, description: str) -> inspect.Parameter:
    flag = f"--{name}/--no-{name}" if kind is bool else f"--{name.replace('_', '-')}"
    option = typer.Option(flag, metavar=metavar, help=description, rich_help_panel="Reading")
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def add_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to `command`, whose `**reading` receives those that are given."""
    signature = inspect.signature(command)
    parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters += [_make_parameter(name, *option) for name, option in _OPTIONS.items()]

    @functools.wraps(command)
    def run_command(**values: object) -> None:
        command(**{k: v for k, v in values.items() if v is not None or k not in _OPTIONS})

    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {each.name: each.annotation for each in parameters}
    return run_command
