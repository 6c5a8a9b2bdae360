"""The options that select models: one for each parameter of a built-in model, and `--set`."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from pgpu.errors import ParameterError
from pgpu.models import MODELS, get_model_class
from pgpu.models.base import Model
from pgpu.models.parameters import Parameter, get_parameters

# A command's `context.params`, in which each value has its own option's type.
type OptionValues = Mapping[str, Any]

_MODEL_HELP = (
    f"{', '.join(MODELS)}, a dataset such as RdE+25-3-2.2, "
    "or your own as FILE.py:NAME or module:NAME."
)
_SET_HELP = (
    "The values of any parameter, such as one of your own model's, or of MODEL.NAME for one model. "
    "Repeat it for several."
)


@functools.cache
def _collect_declarations() -> dict[str, dict[str, Parameter]]:
    """Map each parameter name to its declaration in each built-in model that has it."""
    declarations: dict[str, dict[str, Parameter]] = {}
    for model in MODELS:
        for name, declaration in get_parameters(get_model_class(model)).items():
            declarations.setdefault(name, {})[model] = declaration
    return declarations


def _make_option(
    name: str, value_type: object, default: object, help_text: str, metavar: str | None
) -> inspect.Parameter:
    flag = f"--{name.replace('_', '-')}"
    option = typer.Option(flag, metavar=metavar, help=help_text, rich_help_panel="Model")
    keyword_only = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(
        name, keyword_only, default=default, annotation=Annotated[value_type, option]
    )


def _make_axis_option(name: str, models: dict[str, Parameter]) -> inspect.Parameter:
    models_by_description: dict[str, list[str]] = {}
    for model, declaration in models.items():
        models_by_description.setdefault(declaration.about, []).append(model)
    help_text = " ".join(
        f"{', '.join(names)}: {about}." for about, names in models_by_description.items()
    )
    if all(declaration.kind is bool and not declaration.default for declaration in models.values()):
        return _make_option(name, bool, False, help_text, None)
    return _make_option(name, list[str] | None, None, help_text, "VALUES")


def add_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the model options to `command`, which reads them with `parse_model_options`."""
    signature = inspect.signature(command)
    added = [
        _make_option("model", list[str], ["planar"], _MODEL_HELP, "NAME"),
        *(_make_axis_option(name, models) for name, models in _collect_declarations().items()),
        _make_option("set", list[str] | None, None, _SET_HELP, "NAME=VALUES"),
    ]

    @functools.wraps(command)
    def run_command(**values: object) -> None:
        command(**{name: values[name] for name in signature.parameters})

    parameters = [*signature.parameters.values(), *added]
    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {each.name: each.annotation for each in parameters}
    return run_command


def _parse_set_options(values: OptionValues) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {}
    for setting in values.get("set") or ():
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (equals and name.rpartition(".")[2].isidentifier()):
            raise ParameterError("set", f"must be NAME=VALUES, as in links=1,2, got {setting!r}")
        settings.setdefault(name, []).append(text)
    return settings


def _split_model_names(text: str) -> list[str]:
    """Split a comma list, unless it is one `FILE.py:NAME` whose path contains a comma."""
    return [text] if Path(text.rpartition(":")[0]).is_file() else text.split(",")


def parse_model_options(values: OptionValues, single: bool = False) -> list[Model]:
    """Return the points that `values` select.

    With no axes, that is each model's `study()`. If `single`, exactly one point is allowed.
    """
    from pgpu.pipeline.planning.grid import build_grid

    settings = _parse_set_options(values)
    parameter_options = {name: values[name] for name in _collect_declarations() if values.get(name)}
    flags = {name: True for name, value in parameter_options.items() if value is True}
    # An axis that is given more than once takes all of the values.
    axes = {
        name: ",".join([*parameter_options.get(name, ()), *settings.get(name, ())])
        for name in {**parameter_options, **settings}
        if name not in flags
    }
    try:
        if duplicates := flags.keys() & settings.keys():
            raise ParameterError(min(duplicates), "is also given as a flag")
        names = list(dict.fromkeys(n for text in values["model"] for n in _split_model_names(text)))
        if single and len(names) > 1:
            raise ParameterError("model", f"takes one value here, got {' and '.join(names)}")
        points = build_grid(names, axes, flags, study=not single)
        if single and len(points) > 1:
            axis = next(name for name, text in axes.items() if {",", ":"} & set(text))
            raise ParameterError(axis, f"takes one value here, got {axes[axis]!r}")
    except ParameterError as error:
        known_options = (*_collect_declarations(), "model", "set")
        if error.parameter in settings or error.parameter not in known_options:
            raise ParameterError("set", str(error)) from None
        raise
    return points
