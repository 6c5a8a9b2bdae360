"""Select one of a model's engines. Every engine produces the same network."""

import math

from pgpu.models.base import CpuEngine, Engine, GpuEngine, Model, get_engines
from pgpu.runtime.validation import validate_choice

DEVICES = ("auto", "cpu", "cuda")
ENGINES = ("auto", "exhaustive", "indexed")
MAX_WORKERS = 4096


def _list_allowed_engines(model: Model, engine: str) -> list[Engine]:
    """Return the engines of `model` named `engine`, or else those that `auto` may select."""
    validate_choice("engine", engine, ENGINES)
    engines = get_engines(model)
    return [e for e in engines if e.name == engine] or [e for e in engines if e.automatic]


def select_cpu_engine(model: Model, engine: str) -> CpuEngine:
    """Return the fastest CPU engine of `model` that the `engine` option allows."""
    allowed = (e for e in _list_allowed_engines(model, engine) if isinstance(e, CpuEngine))
    return min(allowed, key=lambda e: e.seconds)


def select_gpu_engine(model: Model, engine: str) -> GpuEngine | None:
    """Return the fastest allowed GPU engine, or None if no kernel supports `model`."""
    allowed = (e for e in _list_allowed_engines(model, engine) if isinstance(e, GpuEngine))
    return min((e for e in allowed if e.cost < math.inf), key=lambda e: e.cost, default=None)
