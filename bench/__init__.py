"""Benchmarks against other libraries. Run `python -m bench --help` in a checkout."""

import os
import sys
from pathlib import Path

# The checkout itself is timed, whether or not it is installed.
ROOT = Path(__file__).parent.parent


def _get_source_paths(root: Path) -> list[str]:
    return [str(root.absolute() / directory) for directory in (".", "cli", "gpu_kernels")]


sys.path[:0] = _get_source_paths(ROOT)


def build_child_environment(root: Path = ROOT) -> dict[str, str]:
    """Return an environment in which a child process imports pgpu from the checkout at `root`."""
    paths = filter(None, [*_get_source_paths(root), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
