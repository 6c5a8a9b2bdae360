"""The parts, in the paper's order. Each name is a file stem and a value of `--only`."""

import pkgutil
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pgpu.errors import ParameterError
from pgpu.runtime.validation import validate_choice

if TYPE_CHECKING:
    from pgpu.reproduce.study import Part

PARTS = {
    "start": "planar:START",
    "fig1": "planar:FIGURE1",
    "fig2": "planar:FIGURE2",
    "table1": "exponents:TABLE1",
    "table2": "likelihoods:TABLE2",
    "cutoff": "likelihoods:CUTOFF",
    "fig3": "structure:FIGURE3",
    "small-world": "structure:SMALL_WORLD",
    "assortativity": "structure:ASSORTATIVITY",
    "fig4": "planar:FIGURE4",
    "fig5": "relaxation:FIGURE5",
    "fig6": "relaxation:FIGURE6",
    "table3": "exponents:TABLE3",
    "fig7": "relaxation:FIGURE7",
    "fig8": "apollonian:FIGURE8",
    "table4": "exponents:TABLE4",
    "trisection": "exponents:TRISECTION",
    "fig9": "apollonian:FIGURE9",
    "deterministic": "apollonian:DETERMINISTIC",
    "negative-beta": "apollonian:NEGATIVE_BETA",
}


def load_parts(only: str | Iterable[str] | None) -> "dict[str, Part]":
    """Import the parts in `only`, a list or comma-separated string, or all if it is None."""
    names = PARTS if only is None else only.split(",") if isinstance(only, str) else only
    requested = {
        validate_choice("only", name.strip().lower(), PARTS) for name in names if name.strip()
    }
    if not requested:
        raise ParameterError("only", f"must name at least one of {', '.join(PARTS)}")
    import_paths = {
        name: f"pgpu.reproduce.{import_path}"
        for name, import_path in PARTS.items()
        if name in requested
    }
    return {name: pkgutil.resolve_name(import_path) for name, import_path in import_paths.items()}
