"""The names and display settings of a store's columns and arrays.

User-defined parameters and measures can have colliding names. Names are therefore assigned in a
fixed order: reserved columns, built-in measures, parameters, then user measures. On a collision,
a parameter is renamed to `parameter_NAME`, and a measure's value to `MEASURE.NAME`.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

from pgpu.fitting.findings import FIT_COLUMNS
from pgpu.measures.base import Column, Curve
from pgpu.store.definitions import MEASURE, MODEL, Definition
from pgpu.store.summary import STATISTIC_SUFFIXES

# The parsed JSON of `Definition.description`.
type Description = dict[str, Any]
# The name of a measure, and the name of one of its values.
type ValueKey = tuple[str, str]

_RESERVED_COLUMNS = ("model", "seed", "replicate", "replicates", "degree", "count", *FIT_COLUMNS)


def _get_display_order(item: tuple[str, Description]) -> tuple[bool, int, str]:
    name, description = item
    return description["rank"] is None, description["rank"] or 0, name


def get_ordered_descriptions(
    definitions: Iterable[Definition], kind: str
) -> dict[str, Description]:
    """Return the descriptions of `kind`: built-ins in registry order, then the others by name."""
    descriptions = (
        (each.name, json.loads(each.description)) for each in definitions if each.kind == kind
    )
    return dict(sorted(descriptions, key=_get_display_order))


def _deserialize_declaration[T: (Column, Curve)](kind: type[T], stored: Description) -> T:
    """Build a `kind` from `stored`, ignoring fields that a newer pgpu may have added."""
    return kind(
        **{field.name: stored[field.name] for field in fields(kind) if field.name in stored}
    )


def _reserve_unique_name(
    used_names: set[str], name: str, prefix: str, suffixes: Iterable[str] = ()
) -> str:
    while used_names & (required_names := {name, *(f"{name}_{suffix}" for suffix in suffixes)}):
        name = prefix + name
    used_names |= required_names
    return name


class ColumnSchema:
    """The columns and arrays of a set of results.

    models, measures: their descriptions, in table order.
    parameter_names, column_names, array_names: the unique name assigned to each.
    columns: the columns that the summary averages.
    curves: the arrays that the report plots.
    summable_arrays: the arrays whose replicates may be added by index.
    """

    def __init__(
        self,
        definitions: list[Definition],
        parameters: Iterable[str],
        numeric: Mapping[ValueKey, bool],
        arrays: Mapping[ValueKey, bool],
    ) -> None:
        """`numeric` maps every stored column to whether it contains a number.

        `arrays` maps every stored array to whether it holds counts.
        """
        self.models = get_ordered_descriptions(definitions, MODEL)
        self.measures = get_ordered_descriptions(definitions, MEASURE)
        indices = {name: index for index, name in enumerate(self.measures)}
        declared = {
            (measure, column["name"]): _deserialize_declaration(Column, column)
            for measure, description in self.measures.items()
            for column in description.get("columns", ())
        }
        used_names = set(_RESERVED_COLUMNS)
        self.column_names: dict[ValueKey, str] = {
            key: _reserve_unique_name(used_names, key[1], f"{key[0]}.", STATISTIC_SUFFIXES)
            for key in declared
            if self.measures[key[0]]["rank"] is not None
        }
        self.parameter_names = {
            name: _reserve_unique_name(used_names, name, "parameter_") for name in parameters
        }
        self.columns: dict[str, Column] = {}
        for key in sorted({**declared, **numeric}, key=lambda key: indices[key[0]]):
            if key not in self.column_names:
                self.column_names[key] = _reserve_unique_name(
                    used_names, key[1], f"{key[0]}.", STATISTIC_SUFFIXES
                )
            name = self.column_names[key]
            # An undeclared column gets a heading, so that the terminal summary prints it.
            column = declared.get(key, Column(name, heading=f"\n{name}"))
            if key in numeric and column.averaged and (key in declared or numeric[key]):
                label = column.label or name.replace("_", " ")
                self.columns[name] = replace(column, name=name, label=label)
        used_names = set()
        self.array_names: dict[ValueKey, str] = {
            key: _reserve_unique_name(used_names, key[1], f"{key[0]}.")
            for key in sorted(arrays, key=lambda key: (indices[key[0]], key[1]))
        }
        self.curves = [
            replace(
                _deserialize_declaration(Curve, curve),
                name=self.array_names[measure, curve["name"]],
            )
            for measure, description in self.measures.items()
            for curve in description.get("curves", ())
            if (measure, curve["name"]) in self.array_names
        ]
        declared_curves = {curve.name for curve in self.curves}
        self.summable_arrays = {
            curve.name for curve in self.curves if curve.pooling != "samples" and not curve.paired
        }
        for key, name in self.array_names.items():
            if name not in declared_curves:
                self.summable_arrays.update([name] * arrays[key])
                if self.measures[key[0]]["rank"] is None:  # A user's array gets a default plot.
                    self.curves.append(self.get_curve(name))

    def get_curve(self, name: str) -> Curve:
        """Return the declaration of the array `name`, or the default for its contents."""
        if declared := next((curve for curve in self.curves if curve.name == name), None):
            return declared
        if name in self.summable_arrays:
            return Curve(name)
        return Curve(name, "", name.replace("_", " "), "fraction at or above", "samples")

    def get_parameter_label(self, model: str, parameter: str) -> str:
        """Return the display label of `parameter`, such as χ."""
        return self.models[model].get("labels", {}).get(parameter) or parameter.replace("_", " ")

    def get_flag_descriptions(self, model: str) -> dict[str, str]:
        """Return the summary's explanation of each flag of `model`."""
        return self.models[model].get("flags", {})
