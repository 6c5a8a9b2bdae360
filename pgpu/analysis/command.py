"""Format the command that reproduces an analysis, with only the options that affect results."""

import os
import shlex
from collections.abc import Mapping, Sequence

from pgpu.measures.base import Measure
from pgpu.models.parameters import ParameterValue
from pgpu.pipeline.planning.command import (
    format_measures_keyword,
    format_measures_option,
    format_python_call,
)


def _format_path_argument(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def format_analysis_command(
    network: object,
    measures: Sequence[Measure],
    options: Mapping[str, ParameterValue | os.PathLike[str]],
    command: tuple[str, ...] | None = ("analyze",),
    call: tuple[str, ...] = ("pgpu.analyze",),
) -> str:
    """Format the `options` that are not None: as a shell command if possible, else as Python.

    `command` and `call` start with the name in each language, and hold any other arguments.
    """
    arguments = {
        name: _format_path_argument(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }
    measure_names = format_measures_option(measures)
    if not isinstance(network, str | os.PathLike) or measure_names is None or command is None:
        source = repr(str(network)) if isinstance(network, str | os.PathLike) else "network"
        keywords = [*call[1:], *[format_measures_keyword(measures)] * bool(measures)]
        return format_python_call(call[0], source, *keywords, **arguments)
    argv = ["pgpu", command[0], _format_path_argument(network), *command[1:]]
    argv += ["--measures", measure_names] * bool(measure_names)
    for name, value in arguments.items():
        option = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
        argv += [option] if isinstance(value, bool) else [option, str(value)]
    return shlex.join(argv)
