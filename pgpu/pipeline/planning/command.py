"""Reconstruct the shell command or Python call that reproduces a sweep.

The command includes only options that affect the results. It omits the output directory, the
device, and the scheduler address, which may contain a password. If the shell cannot reference
the user's code, for example a function in a notebook, the command is a Python call.
"""

import inspect
import itertools
import math
import os
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from pgpu.measures import DEFAULT_MEASURES, MANDATORY_MEASURE, get_measure
from pgpu.measures.base import Measure
from pgpu.models.base import Model
from pgpu.models.parameters import Parameter, ParameterValue, get_parameters

# The formatted values of each parameter. The grid is their Cartesian product.
type _GridAxes = tuple[tuple[str, ...], ...]

# The provenance, which includes the command, is rewritten on every commit, so it must stay small.
_MAX_COMMAND_LENGTH = 10_000


class _NoShellSyntaxError(Exception):
    """A model, measure or value has no command-line representation."""


def _format_reference(target: object, code: object) -> str:
    """Return `FILE.py:NAME` or `module:NAME` for `target`, in the module that defines `code`."""
    module = sys.modules.get(getattr(code, "__module__", ""))
    names = [name for name, value in vars(module).items() if value is target] if module else []
    file = getattr(module, "__file__", None) or ""
    # Loading `__main__` by reference would run the script's sweep a second time.
    if not (module and names and file.endswith(".py")) or module.__name__ == "__main__":
        raise _NoShellSyntaxError
    return f"{module.__name__ if module.__package__ else os.path.relpath(file)}:{names[0]}"


def _format_measure_argument(measure: Measure) -> str:
    if measure.built_in:
        return measure.name
    function = getattr(measure.compute, "__wrapped__", None)
    reference = _format_reference(function or measure, function or measure.compute)
    if "," in reference or "=" in reference:
        raise _NoShellSyntaxError
    return reference if reference.endswith(f":{measure.name}") else f"{measure.name}={reference}"


def format_measures_option(measures: Iterable[Measure]) -> str | None:
    """Return the `--measures` value, or None if a measure has no command-line representation."""
    try:
        return ",".join(map(_format_measure_argument, measures))
    except _NoShellSyntaxError:
        return None


def _format_value_argument(value: ParameterValue, parameter: Parameter) -> str:
    if isinstance(value, str):
        # The axis parser splits at commas, and converts keywords and numbers to other types.
        is_ambiguous = value.lower() in ("none", "true", "false", "inf") or not value[:1].isalpha()
        is_string_only = parameter.kind is str and not parameter.optional
        if not re.fullmatch(r"[^,\s]([^,\n]*[^,\s])?", value) or (
            is_ambiguous and not is_string_only
        ):
            raise _NoShellSyntaxError
        return value
    is_integral = isinstance(value, float) and value.is_integer()
    if isinstance(value, tuple) or (is_integral and parameter.kind is not float):
        raise _NoShellSyntaxError
    return repr(value).lower().removesuffix(".0")


def _partition_into_grids(points: Sequence[tuple[str, ...]]) -> list[_GridAxes]:
    """Partition `points` into Cartesian grids. A complete grid is returned as one grid."""
    grids: list[_GridAxes] = [tuple((value,) for value in point) for point in points]
    for axis in reversed(range(len(points[0]))):
        merged: dict[_GridAxes, list[str]] = defaultdict(list)
        for grid in grids:
            merged[grid[:axis] + grid[axis + 1 :]] += grid[axis]
        grids = [(*key[:axis], tuple(sorted(v)), *key[axis:]) for key, v in merged.items()]
    return grids


def _format_axis(values: Sequence[str], parameter: Parameter) -> str:
    """Format `values` as a range if they are five or more evenly spaced numbers, else as a list."""
    if parameter.kind not in (int, float) or "none" in values:
        return ",".join(values)
    values = sorted(values, key=Decimal)
    numbers = [Decimal(value) for value in values if "inf" not in value]
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    if len(numbers) == len(values) >= 5 and len(steps) == 1:
        return f"{values[0]}:{values[-1]}:{steps.pop().normalize():f}"
    return ",".join(values)


def _format_model_options(models: Sequence[Model]) -> Iterator[list[str]]:
    model_class, built_in = type(models[0]), models[0].built_in
    model = [
        "--model",
        model_class.name if built_in else _format_reference(model_class, model_class),
    ]
    if built_in and len(models) > 1 and set(models) == set(model_class.study()):
        yield model
        return
    declared = get_parameters(model_class)
    points = [
        tuple(_format_value_argument(v, declared[k]) for k, v in m.parameters.items())
        for m in models
    ]
    for grid in _partition_into_grids(points):
        options = []
        for (name, parameter), values in zip(declared.items(), grid, strict=True):
            flag, text = f"--{name.replace('_', '-')}", _format_axis(values, parameter)
            if parameter.added_later and all(getattr(m, name) == parameter.default for m in models):
                continue
            if built_in and parameter.kind is not bool:
                options += [flag, text]
            elif built_in and not parameter.default and len(values) == 1:
                options += [flag] * (text == "true")
            else:
                options += ["--set", f"{name}={text}"]
        yield model + options


def _format_shell_commands(
    models: Sequence[Model],
    replicates: int,
    measures: Sequence[Measure],
    seed: int,
    xmin: int | None,
) -> str:
    defaults = [m for m in map(get_measure, DEFAULT_MEASURES) if models[0].spatial or not m.spatial]
    extras = (_format_measure_argument(m) for m in measures if m.name != MANDATORY_MEASURE)
    names = ",".join(extras) or MANDATORY_MEASURE
    prefix = ["pgpu", "sweep", "--replicates", str(replicates), "--seed", str(seed)]
    suffix = [] if list(measures) == defaults else ["--measures", names]
    suffix += [] if xmin is None else ["--xmin", str(xmin)]
    return "\n".join(
        shlex.join(prefix + options + suffix) for options in _format_model_options(models)
    )


def _format_python_literal(value: ParameterValue) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_format_python_literal, value))}{',' * (len(value) == 1)})"
    return f"float('{value}')" if value in (math.inf, -math.inf) else repr(value)


def format_python_call(function: str, *arguments: str, **keywords: ParameterValue) -> str:
    """Return the source of a call to `function`. Each of `arguments` is already source code."""
    keyword_sources = (
        f"{name}={_format_python_literal(value)}" for name, value in keywords.items()
    )
    return f"{function}({', '.join([*arguments, *keyword_sources])})"


def _format_measure_expression(measure: Measure) -> str:
    if measure.built_in:
        return repr(measure.name)
    name = getattr(inspect.unwrap(measure.compute), "__name__", "")
    return name if name.isidentifier() and hasattr(measure.compute, "__wrapped__") else measure.name


def format_measures_keyword(measures: Iterable[Measure]) -> str:
    """Return the Python source of the `measures=` keyword argument."""
    items = ", ".join(
        f"{measure.name!r}: {_format_measure_expression(measure)}" for measure in measures
    )
    return f"measures={{{items}}}"


def _format_python_sweep(
    models: Sequence[Model],
    replicates: int,
    measures: Iterable[Measure],
    seed: int,
    xmin: int | None,
    list_points: bool,
) -> str:
    class_name = "pgpu." * models[0].built_in + type(models[0]).__name__
    calls = (format_python_call(class_name, **model.parameters) for model in models)
    points = f"[{', '.join(calls)}]" if list_points else ""
    measures_source = format_measures_keyword(measures)
    xmin_source = "" if xmin is None else f", {xmin=}"
    call = (
        f"pgpu.sweep({points or 'models'}, {replicates}, {seed=}, {measures_source}{xmin_source})"
    )
    return (
        call
        if list_points
        else f"{call}  # With the {len(models):,} {class_name} points of the summary."
    )


def format_sweep_command(
    points: Mapping[Model, Mapping[Measure, int]], seed: int, xmin: int | None = None
) -> str:
    """Return the commands, one per line, that request the replicate counts in `points`."""
    models_by_request: dict[tuple[type, int, tuple[Measure, ...]], list[Model]] = defaultdict(list)
    for model, counts in points.items():
        for count in sorted(set(counts.values())):
            measures = tuple(measure for measure in counts if counts[measure] >= count)
            models_by_request[type(model), count, measures].append(model)
    groups = [
        (models, count, measures, seed, xmin)
        for (_, count, measures), models in models_by_request.items()
    ]
    try:
        text = "\n".join(_format_shell_commands(*group) for group in groups)
        if len(text) <= _MAX_COMMAND_LENGTH:
            return text
    except _NoShellSyntaxError:
        pass
    list_points = len(points) * 100 <= _MAX_COMMAND_LENGTH
    return "\n".join(_format_python_sweep(*group, list_points) for group in groups)
