"""The stored metadata of models and measures, which lets results be read without their code."""

import dataclasses
import json
from typing import NamedTuple

from pgpu.measures import MEASURES
from pgpu.measures.base import Measure
from pgpu.models import MODELS
from pgpu.models.base import Model
from pgpu.models.parameters import get_parameters
from pgpu.plugins.fingerprint import compute_fingerprint

MODEL, MEASURE = "model", "measure"
# Built-in models are versioned by `STREAM_VERSION`, which is the same for an entire store.
BUILT_IN_MODEL_VERSION = "1"
# In a shard's description of user code: its values for networks that all the shards compute.
REFERENCE_VALUES = "reference_values"


class Definition(NamedTuple):
    """One version of a model or measure. Only a run with the same definition reuses its values.

    kind: MODEL or MEASURE.
    version: for user code, it ends with the code's fingerprint.
    settings: a JSON object of the constants that the values depend on.
    description: a JSON object of display settings, which is not part of the identity. Its `rank`
        is the index of a built-in in the table order, or null for user code.
    """

    kind: str
    name: str
    version: str
    settings: str
    description: str


def describe_model(model: type[Model], built_in: bool) -> str:
    labels = {name: each.label for name, each in get_parameters(model).items() if each.label}
    rank = list(MODELS).index(model.name) if built_in else None
    meanings = {name: each.about for name, each in get_parameters(model).items() if each.about}
    # `dataclass` generates a docstring from the signature if the class has none.
    doc = (model.__doc__ or "").strip()
    about = "" if doc.startswith(f"{model.__name__}(") else " ".join(doc.split("\n\n")[0].split())
    display = {"labels": labels, "flags": dict(model.flags), "about": about, "meanings": meanings}
    return json.dumps({"rank": rank, **display})


def describe_measure(measure: Measure) -> str:
    return json.dumps(
        {
            "rank": list(MEASURES).index(measure.name) if measure.built_in else None,
            "columns": list(map(dataclasses.asdict, measure.columns)),
            "curves": list(map(dataclasses.asdict, measure.curves)),
            "terms": measure.terms,
        }
    )


def define_model(point: Model) -> Definition:
    """Return the definition of the model class of `point`."""
    version = (
        BUILT_IN_MODEL_VERSION
        if point.built_in
        else f"code {compute_fingerprint(type(point), point.name)}"
    )
    return Definition(MODEL, point.name, version, "{}", describe_model(type(point), point.built_in))


def define_measure(measure: Measure) -> Definition:
    code = "" if measure.built_in else f" code {compute_fingerprint(measure.compute, measure.name)}"
    settings = json.dumps(measure.settings, sort_keys=True)
    version = f"{measure.version}{code}"
    return Definition(MEASURE, measure.name, version, settings, describe_measure(measure))
